#include "core/ir/program.h"

#include "core/base/text.h"
#include "core/ir/gradient.h"
#include "core/ir/node_map.h"

#include <string.h>

int storage_bytes(Storage storage) {
    static const int bytes[] = {[STORAGE_TRUTH] = 1, [STORAGE_F16] = 2, [STORAGE_F32] = 4, [STORAGE_F64] = 8};
    return bytes[storage];
}

const char *storage_name(Storage storage) {
    static const char *const names[] = {
        [STORAGE_TRUTH] = "truth", [STORAGE_F16] = "f16", [STORAGE_F32] = "f32", [STORAGE_F64] = "f64"};
    return names[storage];
}

Storage field_storage(const Program *program, const Field *field) {
    return program->arrays.items[field->first_array].storage;
}

const char *array_label(Arena *arena, const Program *program, int array) {
    const Array *described = &program->arrays.items[array];
    if (described->field < 0) return described->name;
    const Field *field = &program->fields.items[described->field];
    Text label = {.arena = arena};
    text_add(&label, field->name);
    int component = array - field->first_array, span = field->components;
    for (int i = 0; i < field->rank; i++) {
        span /= field->shape[i];
        text_format(&label, "%s%d", i ? ", " : "(", component / span % field->shape[i]);
    }
    text_add(&label, field->rank ? ")" : "");
    return text_string(&label);
}

Action *program_add_action(Program *program, Action *parent, Action *before, Action action) {
    Action *added = ARENA_NEW(program->graph.arena, Action, 1);
    *added = action;
    added->number = program->action_count++;
    added->parent = added->previous = added->next = added->first = added->last = NULL;
    if (added->exits) ((Action *)added->exits)->is_exited = true;
    if (parent) action_link(parent, before, added);
    return added;
}

void program_add_routine(Program *program, const char *name, RoutineKind kind, Action *body) {
    if (!program->root)
        program->root = program_add_action(program, NULL, NULL, (Action){.kind = ACTION_BLOCK});
    action_link(program->root, NULL, body);
    VEC_PUSH(program->graph.arena, program->routines, (Routine){name, kind, body});
}

bool action_stores(const Program *program, const Action *action, int array) {
    if (action->kind == ACTION_DEPOSIT || action->kind == ACTION_COPY_FROM) return action->array == array;
    if (action->tape)
        return action->tape->step != TAPE_FORGET && numbers_have(action->tape->to.arrays, array);
    if (action->kind == ACTION_COPY_TO)
        VEC_EACH (choice, action->choices)
            if (*choice == array) return true;
    if (action->kind != ACTION_STAGE) return false;
    VEC_EACH (store, program->kernels.items[action->kernel].stores)
        if (store->array == array) return true;
    return false;
}

int program_find_routine(const Program *program, RoutineKind kind, const char *name) {
    for (int i = 0; i < program->routines.count; i++) {
        const Routine *routine = &program->routines.items[i];
        if (routine->kind == kind && (!name || strcmp(routine->name, name) == 0)) return i;
    }
    return -1;
}

int program_find_field(const Program *program, const char *name) {
    for (int i = 0; i < program->fields.count; i++) {
        const Field *field = &program->fields.items[i];
        if (field->role == FIELD_DECLARED && strcmp(field->name, name) == 0) return i;
    }
    return -1;
}

static void add_root(Arena *arena, NodeList *roots, NodeId id) {
    if (id != NO_NODE) VEC_PUSH(arena, *roots, id);
}

NodeList kernel_roots(const Kernel *kernel, Arena *arena) {
    NodeList roots = {0};
    add_root(arena, &roots, kernel->where);
    add_root(arena, &roots, kernel->near_mask);
    VEC_EACH (store, kernel->stores) {
        add_root(arena, &roots, store->value);
        add_root(arena, &roots, store->kept);
    }
    VEC_EACH (reduction, kernel->reductions) add_root(arena, &roots, reduction->value);
    return roots;
}

NodeList kernel_scalars(const Program *program, const Kernel *kernel, Arena *arena) {
    NodeList roots = {0};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        add_root(arena, &roots, kernel->low[axis]);
        add_root(arena, &roots, kernel->high[axis]);
    }
    VEC_EACH (argument, kernel->arguments) add_root(arena, &roots, argument->scalar);
    VEC_EACH (coordinate, kernel->points) add_root(arena, &roots, *coordinate);
    return graph_reachable(&program->graph, arena, roots.items, roots.count);
}

NodeList kernel_nodes(const Graph *graph, const Kernel *kernel, Arena *arena) {
    NodeList roots = kernel_roots(kernel, arena);
    return graph_reachable(graph, arena, roots.items, roots.count);
}

const bool *kernel_compared_arguments(const Graph *graph, const Kernel *kernel, Arena *arena) {
    bool *compared = ARENA_NEW(arena, bool, kernel->arguments.count);
    NodeMap is_compared = {.arena = arena};
    NodeList nodes = kernel_nodes(graph, kernel, arena);
    for (int n = nodes.count - 1; n >= 0; n--) {
        const Node *node = graph_node(graph, nodes.items[n]);
        bool compares = node->op == OP_LT || node->op == OP_LE;
        // A choice may never fall on it.
        if (node->op == OP_SELECT || node->op == OP_GUARD ||
            !(compares || node_map_get(&is_compared, nodes.items[n])))
            continue;
        if (node->op == OP_ARGUMENT) compared[node->ref] = true;
        for (int i = 0; i < op_table[node->op].operands; i++)
            node_map_set(&is_compared, node->operands[i], 1);
    }
    return compared;
}

static bool ends_with(KernelList kernels, int kernel) {
    return kernels.count && kernels.items[kernels.count - 1] == kernel;
}

int kernel_completed_by(const Program *program, int kernel) {
    int whole = program->kernels.items[kernel].part_of - 1;
    if (whole < 0) return kernel;
    const Kernel *of = &program->kernels.items[whole];
    bool is_last = ends_with(of->parts, kernel) || ends_with(of->host_parts, kernel) ||
                   ends_with(of->lone_parts, kernel);
    return is_last ? whole : -1;
}

bool kernel_stays_on_chip(const Program *program, const Kernel *kernel) {
    return kernel->part_of && program->kernels.items[kernel->part_of - 1].parts_stay_on_chip;
}

static void add_stages(Arena *arena, const Action *parent, bool is_repeated, StageList *stages) {
    for (Action *action = parent->first; action; action = action->next) {
        if (action->kind == ACTION_STAGE && is_repeated) VEC_PUSH(arena, *stages, action);
        add_stages(arena, action, is_repeated || action_is_loop(action), stages);
    }
}

StageList repeated_stages(Arena *arena, const Program *program) {
    StageList stages = {0};
    VEC_EACH (routine, program->routines)
        add_stages(arena, routine->body, routine->kind == ROUTINE_KERNEL || routine->kind == ROUTINE_PROC,
                   &stages);
    return stages;
}

bool *kernels_repeated(Arena *arena, const Program *program) {
    bool *is_repeated = ARENA_NEW(arena, bool, program->kernels.count);
    StageList stages = repeated_stages(arena, program);
    VEC_EACH (stage, stages) is_repeated[(*stage)->kernel] = true;
    return is_repeated;
}

bool *kernels_named(Arena *arena, const Program *program, const Action *root) {
    bool *is_named = ARENA_NEW(arena, bool, program->kernels.count);
    ACTION_EACH (action, root)
        if (action->kind == ACTION_STAGE) is_named[action->kernel] = true;
    return is_named;
}

bool level_is_list(const Program *program, int level) {
    return program->levels.items[level].count > 0;
}

bool level_is_periodic(const Program *program, int level, int axis) {
    return program->grid.periodic[axis] && !level_is_list(program, level);
}

int cells_behind(const Kernel *kernel, const Node *node) {
    if (node->op != OP_LOAD) return 0;
    VEC_EACH (store, kernel->stores)
        if (store->array == node->ref)
            return (int)most(-kernel->sweep.direction * node->at[kernel->sweep.axis].offset, 0);
    return 0;
}

int axis_of_faces(const Graph *graph, NodeId condition) {
    const Node *node = graph_node(graph, condition);
    if (node->op != OP_OR) return node->op == OP_AT_FACE ? node->axis : -1;
    int axis = axis_of_faces(graph, node->operands[1]);
    return axis >= 0 && axis == axis_of_faces(graph, node->operands[0]) ? axis : -1;
}

bool is_stencil_load(const Program *program, const Node *node) {
    if (node->op != OP_LOAD) return false;
    unsigned axes = program->arrays.items[node->ref].axes;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes >> axis & 1 && (node->at[axis].scale != 1 || node->at[axis].divisor != 1)) return false;
    return true;
}

bool is_centre_load(const Program *program, const Node *node) {
    return is_stencil_load(program, node) && !node->at[0].offset && !node->at[1].offset &&
           !node->at[2].offset;
}
