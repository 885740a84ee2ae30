// Fused steps on the CPU: the single-step kernels are run over skewed tiles, which stay in cache.
#pragma once

#include "gen/schedule/loops.h"
#include "gen/schedule/schedule.h"

// Fills in the pass's steps, stages and tile. `steps` is 0 to choose. Returns NULL, or why it would not pay.
const char *wavefront_plan(Arena *arena, const Program *program, const Loop *loop, const Target *target,
                           int steps, FusedPass *pass);
