#include "runtime/series_name.h"

#include "core/base/integer.h"

static void note_depths(const Program *program, const Action *action, int depth, int *depths) {
    depth += action_is_loop(action);
    VEC_EACH (assignment, action->assignments) raise_to(&depths[assignment->slot], depth);
    const Kernel *kernel = action->kind == ACTION_STAGE ? &program->kernels.items[action->kernel] : NULL;
    for (int i = 0; kernel && !kernel->kept_axes && i < kernel->reductions.count; i++)
        raise_to(&depths[kernel->reductions.items[i].target], depth);
    if (kernel)
        VEC_EACH (target, kernel->point_targets) raise_to(&depths[*target], depth);
    for (const Action *child = action->first; child; child = child->next)
        note_depths(program, child, depth, depths);
}

int *slot_depths(const Program *program, Arena *arena) {
    int *depths = ARENA_NEW(arena, int, program->slots.count);
    VEC_EACH (routine, program->routines)
        note_depths(program, routine->body, routine->kind != ROUTINE_START, depths);
    return depths;
}

static int value_depth(const Program *program, NodeId value, const int *depths, Arena *arena) {
    int depth = 0;
    NodeList nodes = graph_reachable(&program->graph, arena, &value, 1);
    VEC_EACH (id, nodes)
        if (graph_node(&program->graph, *id)->op == OP_SLOT)
            raise_to(&depth, depths[graph_node(&program->graph, *id)->ref]);
    return depth;
}

Template template_of_series(const Program *program, const Template *path, Arena *arena) {
    const int *slots = slot_depths(program, arena);
    int *depths = ARENA_NEW(arena, int, path->count), deepest = 0;
    for (int i = 0; i < path->count; i++) {
        depths[i] = value_depth(program, path->items[i].value, slots, arena);
        raise_to(&deepest, depths[i]);
    }
    Template series = {0};
    for (int i = 0; i < path->count; i++) {
        VEC_PUSH(arena, series, path->items[i]);
        if (depths[i] == deepest) series.items[i].value = NO_NODE;
    }
    return series;
}

Template template_settled_start(const Program *program, const Template *path, const int *depths,
                                Arena *arena) {
    Template start = {0};
    VEC_EACH (part, *path) {
        VEC_PUSH(arena, start, *part);
        if (part->value == NO_NODE || value_depth(program, part->value, depths, arena) == 0) continue;
        start.items[start.count - 1].value = NO_NODE;
        break;
    }
    return start;
}
