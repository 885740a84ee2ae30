#include "core/ir/program.h"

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
    return graph_reachable(&program->graph, arena, roots.items, roots.count);
}
