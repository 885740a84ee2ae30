#include "runtime/series_name.h"

#include "core/base/integer.h"

int *slot_depths(const Program *program, Arena *arena) {
    int count = program->instructions.count;
    int *opened = ARENA_NEW(arena, int, count + 1), *depths = ARENA_NEW(arena, int, program->slots.count);
    opened[program->routines.items[0].last + 1]++;
    for (int at = 0; at < count; at++) {
        const Instruction *instruction = &program->instructions.items[at];
        InstructionKind kind = instruction->kind;
        bool jumps = kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_END_REPEAT;
        if (!jumps || instruction->target > at) continue;
        opened[instruction->target]++;
        opened[at + 1]--;
    }
    for (int at = 0, depth = 0; at < count; at++) {
        const Instruction *instruction = &program->instructions.items[at];
        depth += opened[at];
        VEC_EACH (assignment, instruction->assignments) raise_to(&depths[assignment->slot], depth);
        if (instruction->kind == INSTRUCTION_END_REPEAT) raise_to(&depths[instruction->ref], depth);
        if (instruction->kind != INSTRUCTION_LAUNCH) continue;
        const Kernel *kernel = &program->kernels.items[instruction->ref];
        VEC_EACH (reduction, kernel->reductions)
            if (!kernel->kept_axes) raise_to(&depths[reduction->target], depth);
    }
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
