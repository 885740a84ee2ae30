#include "gen/schedule/loops.h"

#include <string.h>

enum { MOST_LAUNCHES_IN_STEP = 32 };

static const char *action_obstacle(ActionKind kind) {
    switch (kind) {
    case ACTION_STAGE:
    case ACTION_ASSIGN:
    case ACTION_STEP:
    case ACTION_BLOCK:
    case ACTION_CALL: return NULL;
    case ACTION_IF:
    case ACTION_LOOP:
    case ACTION_BREAK: return "it branches";
    case ACTION_EXPECT: return "it checks an `expect` in every step";
    default: return "it prints, reads or writes a file in every step";
    }
}

static bool writes(const Program *program, const StepLoop *loop, int array) {
    VEC_EACH (launch, loop->round.kernels) {
        const Kernel *kernel = &program->kernels.items[*launch];
        VEC_EACH (store, kernel->stores)
            if (store->array == array) return true;
        VEC_EACH (swap, kernel->swaps)
            if (swap->a == array || swap->b == array) return true;
    }
    return false;
}

static const char *kernel_obstacle(Arena *arena, const Program *program, const StepLoop *loop,
                                   const Kernel *kernel) {
    const Kernel *first = &program->kernels.items[loop->round.kernels.items[0]];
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

static bool reads_changing_slot(Arena *arena, const Program *program, const StepLoop *loop,
                                const Kernel *kernel) {
    NodeList nodes = kernel_scalars(program, kernel, arena);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        for (int i = 0; node->op == OP_SLOT && i < loop->leaves.count; i++)
            VEC_EACH (assignment, loop->leaves.items[i]->assignments)
                if (assignment->slot == node->ref) return true;
    }
    return false;
}

static void add_loop(Arena *arena, const Program *program, StepLoops *loops, StepLoop loop) {
    bool stores = false;
    for (const Action *action = loop.action->first; action; action = action_after(action, loop.action)) {
        if (action->kind == ACTION_REPEAT) return;
        if (!loop.obstacle) loop.obstacle = action_obstacle(action->kind);
        if (action->kind < ACTION_BLOCK) VEC_PUSH(arena, loop.leaves, action);
        if (action->kind != ACTION_STAGE) continue;
        VEC_PUSH(arena, loop.round.kernels, action->kernel);
        stores |= program->kernels.items[action->kernel].stores.count > 0;
    }
    if (!stores) return;
    if (loop.round.kernels.count > MOST_LAUNCHES_IN_STEP) loop.obstacle = "a step has too many kernels";
    for (int i = 0; i < loop.round.kernels.count && !loop.obstacle; i++) {
        const Kernel *kernel = &program->kernels.items[loop.round.kernels.items[i]];
        loop.obstacle = kernel_obstacle(arena, program, &loop, kernel);
        loop.round.changing |= (uint32_t)reads_changing_slot(arena, program, &loop, kernel) << i;
    }
    VEC_PUSH(arena, *loops, loop);
}

StepLoops loops_find(Arena *arena, const Program *program) {
    StepLoops loops = {0};
    ACTION_EACH (action, program->root) {
        if (action->kind != ACTION_REPEAT) continue;
        const Node *count = graph_node(&program->graph, action->value);
        bool is_known = count->op == OP_CONST && count->number.value < 0x1p62;
        add_loop(arena, program, &loops,
                 (StepLoop){action, .most_steps = is_known ? (int64_t)count->number.value : INT64_MAX});
    }
    VEC_EACH (routine, program->routines)
        if (routine->kind == ROUTINE_KERNEL || routine->kind == ROUTINE_PROC)
            add_loop(arena, program, &loops, (StepLoop){routine->body, .most_steps = INT64_MAX});
    return loops;
}

bool loops_are_alike(const StepLoop *a, const StepLoop *b) {
    const Round *first = &a->round, *second = &b->round;
    return !a->obstacle && !b->obstacle && a->most_steps == b->most_steps &&
           first->kernels.count == second->kernels.count && first->changing == second->changing &&
           memcmp(first->kernels.items, second->kernels.items, (size_t)first->kernels.count * sizeof(int)) ==
               0;
}

static void reserve_for(Program *program, const StepLoop *loop, Arena *arena) {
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
    StepLoops loops = loops_find(arena, program);
    VEC_EACH (loop, loops)
        if (!loop->obstacle) reserve_for(program, loop, arena);
}
