// What one round of a loop costs under a plan, and the least that it could.
#pragma once

#include "core/ir/plan.h"

// A rival, and what it would change.
typedef struct {
    const Group *group;
    double bytes_saved;
} RivalCost;

// For each cell of the grid, with a launch for each kernel. Work under an `if` is left out.
typedef struct {
    int passes;         // launches that cover most of a level
    int small_launches; // the others, such as those of sources and samples; their cost is left out
    double bytes, operations;
    // If each field that a round hands to the next were read once, and written once if it changes.
    double ideal_bytes;
    VEC(RivalCost) rivals;
} StepCost;

StepCost step_cost(Arena *arena, const Plan *plan, const Action *loop);
