// Whether anything can still see the value that an array has after an action.
//
// The search follows the value's buffer through swaps, and along every path, until a kernel overwrites all of
// it. A declared field can be looked at wherever a run may pause, put something out or end. A field that a
// block declares, and a buffer that the compiler added, are seen only by kernels and `write`.
//
// In `field old like u; old, u = u, f(u)`, the zeros that `old` starts with are dead.
#pragma once

#include "core/ir/node_map.h"
#include "core/ir/program.h"

typedef struct {
    Arena *arena;
    const Program *program; // frozen
    NodeMap *reads;         // for each kernel that has been met: 1 + each array that it loads
} Liveness;

Liveness liveness_start(Arena *arena, const Program *program);
// They also say yes if the search grows long.
bool is_live_after(const Liveness *liveness, const Action *action, int array);
bool is_live_before(const Liveness *liveness, const Action *action, int array);
