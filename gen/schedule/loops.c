#include "gen/schedule/loops.h"

#include "gen/schedule/schedule.h"

#include <string.h>

static const char *action_obstacle(ActionKind kind) {
    switch (kind) {
    case ACTION_STAGE:
    case ACTION_ASSIGN:
    case ACTION_STEP:
    case ACTION_BLOCK:
    case ACTION_CALL: return NULL;
    case ACTION_IF:
    case ACTION_REPEAT:
    case ACTION_LOOP:
    case ACTION_BREAK: return "it branches";
    case ACTION_COPY_FROM:
    case ACTION_COPY_TO: return "it picks a component by a scalar";
    case ACTION_DEPOSIT: return "it deposits";
    case ACTION_TAPE: return "it keeps values for a gradient";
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

static const char *kernel_obstacle(const Program *program, const Kernel *kernel) {
    if (kernel->reductions.count) return "it reduces or samples a field in every step";
    if (kernel->sweep.direction) return "it sweeps";
    if (level_is_list(program, kernel->level)) return "it has values on points";
    VEC_EACH (store, kernel->stores) {
        const Array *target = &program->arrays.items[store->array];
        if (target->storage == STORAGE_TRUTH) return "it writes a mask";
        if (target->axes != (1U << program->grid.dims) - 1) return "it writes a field that lacks an axis";
    }
    return NULL;
}

static const char *obstacle_in_round(Arena *arena, const Program *program, const StepLoop *loop,
                                     const Kernel *kernel) {
    const Kernel *first = &program->kernels.items[loop->round.kernels.items[0]];
    if (kernel_obstacle(program, kernel)) return kernel_obstacle(program, kernel);
    if (kernel->level != first->level) return "it changes level";
    NodeList nodes = kernel_nodes(&program->graph, kernel, arena);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        if (node->op == OP_FETCH && writes(program, loop, node->ref))
            return "it reads by data what it writes";
        if (node->op == OP_LOAD &&
            !is_stencil_read(&(Chain){program, .level = kernel->level}, node->ref, node->at) &&
            writes(program, loop, node->ref))
            return "it reads a field that it writes by way of another level";
    }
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

// NULL if none is.
static const bool *dead_locals(const Liveness *liveness, const StepLoop *loop) {
    const Program *program = liveness->program;
    bool *is_dead = NULL;
    VEC_EACH (field, program->fields)
        for (int array = field->first_array;
             field->is_local && array < field->first_array + field->components; array++) {
            if (!writes(program, loop, array) ||
                is_live_after(liveness, loop->leaves.items[loop->leaves.count - 1], array))
                continue;
            if (!is_dead) is_dead = ARENA_NEW(liveness->arena, bool, program->arrays.count);
            is_dead[array] = true;
        }
    return is_dead;
}

// The loop or routine that does a leaf in each of its rounds, or NULL.
static const Action *loop_around(const Program *program, const Action *leaf) {
    const Action *around = leaf->parent;
    while ((around->kind == ACTION_BLOCK || around->kind == ACTION_CALL) && around->parent != program->root)
        around = around->parent;
    return around->kind == ACTION_REPEAT || around->parent == program->root ? around : NULL;
}

// Whether a round goes on to its end past the action, with no field shown to anyone.
static bool looks_at_no_field(Arena *arena, const Program *program, const Action *action) {
    NodeList scalars = action_scalars(action, arena);
    scalars = action->kind == ACTION_STAGE
                  ? kernel_scalars(program, &program->kernels.items[action->kernel], arena)
                  : graph_reachable(&program->graph, arena, scalars.items, scalars.count);
    VEC_EACH (id, scalars)
        if (op_can_stop_run(graph_node(&program->graph, *id)->op)) return false;
    return !action_obstacle(action->kind);
}

static void find_private_arrays(Arena *arena, const Program *program, StepLoop *loop) {
    const Action *around = loop_around(program, loop->leaves.items[0]);
    if (!around) return;
    bool *is_private = ARENA_NEW(arena, bool, program->arrays.count);
    memset(is_private, true, (size_t)program->arrays.count);
    int own = 0;
    for (const Action *action = around->first; action; action = action_after(action, around)) {
        if (!looks_at_no_field(arena, program, action)) return;
        bool is_own = own < loop->leaves.count && action == loop->leaves.items[own];
        own += is_own;
        if (is_own || action->kind != ACTION_STAGE) continue;
        const Kernel *kernel = &program->kernels.items[action->kernel];
        NodeList nodes = kernel_nodes(&program->graph, kernel, arena);
        VEC_EACH (id, nodes)
            if (node_reads_array(graph_node(&program->graph, *id)))
                is_private[graph_node(&program->graph, *id)->ref] = false;
        VEC_EACH (swap, kernel->swaps) is_private[swap->a] = is_private[swap->b] = false;
    }
    loop->round.repeated_by = around;
    loop->round.is_private = is_private;
}

void loop_find_round(const Liveness *liveness, const KernelList *parts, StepLoop *loop) {
    Arena *arena = liveness->arena;
    const Program *program = liveness->program;
    loop->round = (Round){0};
    VEC_EACH (leaf, loop->leaves) {
        int kernel = (*leaf)->kernel;
        if ((*leaf)->kind != ACTION_STAGE) continue;
        KernelList launches = parts ? parts[kernel] : (KernelList){0};
        if (launches.count == 0) VEC_PUSH(arena, loop->round.kernels, kernel);
        VEC_EACH (part, launches) VEC_PUSH(arena, loop->round.kernels, *part);
    }
    if (loop->round.kernels.count > MOST_KERNELS_IN_ROUND) loop->obstacle = "a step has too many kernels";
    for (int i = 0; i < loop->round.kernels.count && !loop->obstacle; i++) {
        const Kernel *kernel = &program->kernels.items[loop->round.kernels.items[i]];
        loop->obstacle = obstacle_in_round(arena, program, loop, kernel);
        loop->round.changing |= (uint32_t)reads_changing_slot(arena, program, loop, kernel) << i;
    }
    if (loop->obstacle) return;
    loop->round.is_dead = dead_locals(liveness, loop);
    find_private_arrays(arena, program, loop);
}

KernelList *kernels_in_parts(Arena *arena, const Plan *plan) {
    KernelList *parts = ARENA_NEW(arena, KernelList, plan->program->kernels.count);
    for (int k = 0; k < plan->program->kernels.count; k++) {
        const Group *group = &plan->groups.items[k];
        if (group->is_split || (group->schedule && group->schedule->parts))
            parts[k] = kernel_parts(&plan->program->kernels.items[k], plan->dialect == DIALECT_OMP);
    }
    return parts;
}

// ---- Loops

static void add_loop(const Liveness *liveness, StepLoops *loops, StepLoop loop) {
    bool stores = false;
    for (const Action *action = action_first_repeated(loop.action); action;
         action = action_after(action, loop.action)) {
        if (action->kind == ACTION_REPEAT) return;
        if (!loop.obstacle) loop.obstacle = action_obstacle(action->kind);
        if (action->kind < ACTION_BLOCK) VEC_PUSH(liveness->arena, loop.leaves, action);
        stores |=
            action->kind == ACTION_STAGE && liveness->program->kernels.items[action->kernel].stores.count > 0;
    }
    if (!stores) return;
    loop_find_round(liveness, NULL, &loop);
    VEC_PUSH(liveness->arena, *loops, loop);
}

StepLoops loops_find(Arena *arena, const Program *program) {
    StepLoops loops = {0};
    Liveness liveness = liveness_start(arena, program);
    ACTION_EACH (action, program->root) {
        if (action->kind != ACTION_REPEAT) continue;
        const Node *count = graph_node(&program->graph, action->value);
        bool is_known = count->op == OP_CONST && count->number.value < 0x1p62;
        add_loop(&liveness, &loops,
                 (StepLoop){action, .most_steps = is_known ? (int64_t)count->number.value : INT64_MAX});
    }
    VEC_EACH (routine, program->routines)
        if (routine->kind == ROUTINE_KERNEL || routine->kind == ROUTINE_PROC)
            add_loop(&liveness, &loops, (StepLoop){routine->body, .most_steps = INT64_MAX});
    return loops;
}

bool loops_are_alike(const Program *program, const StepLoop *a, const StepLoop *b) {
    const Round *first = &a->round, *second = &b->round;
    return !a->obstacle && !b->obstacle && a->most_steps == b->most_steps &&
           first->kernels.count == second->kernels.count && first->changing == second->changing &&
           !first->is_private == !second->is_private &&
           memcmp(first->kernels.items, second->kernels.items, (size_t)first->kernels.count * sizeof(int)) ==
               0 &&
           (first->is_dead && second->is_dead
                ? memcmp(first->is_dead, second->is_dead, (size_t)program->arrays.count) == 0
                : first->is_dead == second->is_dead);
}

// ---- Stretches

// A temporary is stored for a file, and has no memory otherwise.
static bool can_be_in_stretch(const Program *program, const Kernel *kernel) {
    VEC_EACH (store, kernel->stores) {
        int field = program->arrays.items[store->array].field;
        if (field >= 0 && program->fields.items[field].role == FIELD_TEMPORARY) return false;
    }
    return !kernel_obstacle(program, kernel);
}

static bool goes_on(const Program *program, const Action *leaf, int level) {
    if (leaf->kind != ACTION_STAGE) return !action_obstacle(leaf->kind);
    const Kernel *kernel = &program->kernels.items[leaf->kernel];
    return kernel->level == level && can_be_in_stretch(program, kernel);
}

Stretches stretches_find(Arena *arena, const Program *program) {
    Stretches found = {0};
    StageList stages = repeated_stages(arena, program);
    for (int next = 0; next < stages.count;) {
        ActionList stretch = {0};
        int level = program->kernels.items[stages.items[next]->kernel].level;
        for (const Action *leaf = stages.items[next]; leaf && goes_on(program, leaf, level);
             leaf = action_next_in_line(leaf)) {
            VEC_PUSH(arena, stretch, leaf);
            next += leaf->kind == ACTION_STAGE;
        }
        if (stretch.count) VEC_PUSH(arena, found, stretch);
        next += stretch.count == 0;
    }
    return found;
}

// ---- Second buffers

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
    Stretches stretches = stretches_find(arena, program);
    VEC_EACH (stretch, stretches) {
        StepLoop loop = {0};
        VEC_EACH (leaf, *stretch)
            if ((*leaf)->kind == ACTION_STAGE) VEC_PUSH(arena, loop.round.kernels, (*leaf)->kernel);
        reserve_for(program, &loop, arena);
    }
}
