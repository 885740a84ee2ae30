// Fused steps on the CPU: the single-step kernels are run over skewed tiles, which stay in cache.
//
// A tile is a band of rows (in 2-D, of columns). It is marched along the slowest axis, each stage its skew
// behind the first, so the planes between the first stage and the last must fit a cache. A deeper group saves
// more traffic but holds more planes, and so gets a narrower tile, whose leaning sides cost more. This weighs
// the two. For heat in 3-D, 10 steps hold 12 planes of two buffers: with rows of 512 floats, 1.5 MB of cache
// fit a tile of about 27 rows.
#pragma once

#include "gen/schedule/loops.h"
#include "gen/schedule/schedule.h"

// Fills in the group's chain, skews and tile. `steps` is 0 to choose. Returns NULL, or why it would not pay.
const char *wavefront_plan(Arena *arena, const Program *program, const StepLoop *loop, const Target *target,
                           int steps, Group *group);
// The same for the kernels of one round. Returns the bytes that then move for each cell, or infinity.
double wavefront_merge(Arena *arena, const Program *program, const StepLoop *loop, const Target *target,
                       Group *group);
