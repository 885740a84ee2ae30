// The cheapest way to part two vertices of a directed graph.
#pragma once

#include "core/base/arena.h"

enum { CUT_SOURCE, CUT_SINK, CUT_FIRST_FREE };
enum { NEVER_CUT = 1 << 30 };

typedef struct {
    int from, to, cost;
} CutEdge;

typedef VEC(CutEdge) CutEdges;

// For each vertex, whether it is on the source's side. Of equally cheap cuts, that side is the smallest.
const bool *min_cut(Arena *arena, int vertices, CutEdges edges);
