#include "gen/schedule/loops.h"

#include "gen/schedule/chain.h"

#include <string.h>

enum { MOST_LAUNCHES_IN_STEP = 32 };

static const char *instruction_obstacle(InstructionKind kind) {
    switch (kind) {
    case INSTRUCTION_ASSIGN:
    case INSTRUCTION_LAUNCH:
    case INSTRUCTION_STEP: return NULL;
    case INSTRUCTION_JUMP:
    case INSTRUCTION_BRANCH: return "it branches";
    case INSTRUCTION_REPEAT:
    case INSTRUCTION_END_REPEAT: return "it holds another loop";
    case INSTRUCTION_EXPECT: return "it checks an `expect` in every step";
    default: return "it prints, reads or writes a file in every step";
    }
}

static bool writes(const Program *program, const Loop *loop, int array) {
    VEC_EACH (launch, loop->launches) {
        const Kernel *kernel = &program->kernels.items[*launch];
        VEC_EACH (store, kernel->stores)
            if (store->array == array) return true;
        VEC_EACH (swap, kernel->swaps)
            if (swap->a == array || swap->b == array) return true;
    }
    return false;
}

static const char *kernel_obstacle(Arena *arena, const Program *program, const Loop *loop,
                                   const Kernel *kernel) {
    const Kernel *first = &program->kernels.items[loop->launches.items[0]];
    if (kernel->reductions.count) return "it reduces or samples a field in every step";
    if (kernel->level != first->level) return "it changes level";
    VEC_EACH (store, kernel->stores) {
        const Array *target = &program->arrays.items[store->array];
        if (target->storage == STORAGE_TRUTH) return "it writes a mask";
        if (target->axes != (1U << program->grid.dims) - 1) return "it writes a field that lacks an axis";
    }
    Chain chain = chain_of_kernel(arena, program, kernel);
    VEC_EACH (read, chain.stages.items[0].reads)
        if (!read->stencil && writes(program, loop, chain.versions.items[read->version].array))
            return "it reads a field that it writes by way of another level";
    return NULL;
}

static bool reads_changing_slot(Arena *arena, const Program *program, const Loop *loop, int end,
                                const Kernel *kernel) {
    NodeList nodes = kernel_scalars(program, kernel, arena);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        if (node->op == OP_SLOT && node->ref == loop->counter) return true;
        for (int at = loop->first; node->op == OP_SLOT && at < end; at++)
            VEC_EACH (assignment, program->instructions.items[at].assignments)
                if (assignment->slot == node->ref) return true;
    }
    return false;
}

static void add_loop(Arena *arena, const Program *program, Loops *loops, Loop loop, int end) {
    bool stores = false;
    for (int at = loop.first; at < end; at++) {
        const Instruction *instruction = &program->instructions.items[at];
        if (instruction->kind == INSTRUCTION_REPEAT) return;
        if (!loop.obstacle) loop.obstacle = instruction_obstacle(instruction->kind);
        if (instruction->kind != INSTRUCTION_LAUNCH) continue;
        VEC_PUSH(arena, loop.launches, instruction->ref);
        stores |= program->kernels.items[instruction->ref].stores.count > 0;
    }
    if (!stores) return;
    if (loop.launches.count > MOST_LAUNCHES_IN_STEP) loop.obstacle = "a step has too many kernels";
    for (int i = 0; i < loop.launches.count && !loop.obstacle; i++) {
        const Kernel *kernel = &program->kernels.items[loop.launches.items[i]];
        loop.obstacle = kernel_obstacle(arena, program, &loop, kernel);
        loop.changing_launches |= (uint32_t)reads_changing_slot(arena, program, &loop, end, kernel) << i;
    }
    VEC_PUSH(arena, *loops, loop);
}

Loops loops_find(Arena *arena, const Program *program) {
    Loops loops = {0};
    VEC_EACH (instruction, program->instructions) {
        if (instruction->kind != INSTRUCTION_REPEAT) continue;
        const Node *count = graph_node(&program->graph, instruction->value);
        Loop loop = {
            (int)(instruction - program->instructions.items) + 1, instruction->ref, instruction->site,
            .most_steps = count->op == OP_CONST && count->number.value < 0x1p62 ? (int64_t)count->number.value
                                                                                : INT64_MAX};
        add_loop(arena, program, &loops, loop, instruction->target - 1);
    }
    VEC_EACH (routine, program->routines) {
        if (routine->kind != ROUTINE_KERNEL && routine->kind != ROUTINE_PROC) continue;
        Loop loop = {routine->first, -1, program->instructions.items[routine->first].site,
                     .most_steps = INT64_MAX};
        add_loop(arena, program, &loops, loop, routine->last);
    }
    return loops;
}

bool loops_are_alike(const Loop *a, const Loop *b) {
    return !a->obstacle && !b->obstacle && a->most_steps == b->most_steps &&
           a->launches.count == b->launches.count && a->changing_launches == b->changing_launches &&
           memcmp(a->launches.items, b->launches.items, (size_t)a->launches.count * sizeof(int)) == 0;
}

bool is_spare_for(const Program *program, int spare, int array) {
    const Array *a = &program->arrays.items[spare], *b = &program->arrays.items[array];
    return a->field < 0 && a->storage == b->storage && a->level == b->level && a->axes == b->axes;
}

static void reserve_for(Program *program, const Loop *loop, Arena *arena) {
    int count = program->arrays.count;
    bool *taken = ARENA_NEW(arena, bool, count);
    for (int array = 0; array < count; array++) {
        if (program->arrays.items[array].field < 0 || !writes(program, loop, array)) continue;
        int spare = 0;
        while (spare < count && (taken[spare] || !is_spare_for(program, spare, array))) spare++;
        if (spare < count) {
            taken[spare] = true;
            continue;
        }
        Array added = program->arrays.items[array];
        added.name = arena_format(arena, "%s_next", added.name);
        added.field = -1;
        added.only_for_fusing = true;
        VEC_PUSH(arena, program->arrays, added);
    }
}

void loops_reserve_buffers(Program *program) {
    Arena *arena = program->graph.arena;
    Loops loops = loops_find(arena, program);
    VEC_EACH (loop, loops)
        if (!loop->obstacle) reserve_for(program, loop, arena);
}
