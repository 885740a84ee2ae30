// Finds rivals for the stages of a step: other ways to do their work, which the runtime races against them.
#pragma once

#include "gen/schedule/loops.h"
#include "gen/schedule/schedule.h"

// Whether a rival for a kernel of this level would be raced. Coarser levels have too little of the work to
// repay more code.
bool rivals_can_race(const Program *program, const Target *target, int level);
// `slab` is the program with the part of its grid that one rank has. The plan has all its other groups.
void rivals_add(Arena *arena, Plan *plan, const Program *slab, const Target *target);
