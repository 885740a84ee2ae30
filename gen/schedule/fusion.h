// How many steps of a loop share a pass through memory.
#pragma once

#include "gen/schedule/schedule.h"

typedef struct {
    FusedPass pass;
    const Chain *chain; // GPU: to be lowered into the pass's code
    Schedule schedule;
    const char *table;
} PassPlan;

typedef struct {
    VEC(PassPlan) plans; // the deepest first; the others take steps that are left over
    const char *remark;  // why there are none, or why they are not as deep as was asked; else NULL
} Fusion;

Fusion fusion_choose(Arena *arena, const Program *program, const Loop *loop, const Target *target);
