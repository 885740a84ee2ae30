// From a schedule to a statement tree for a GPU: stores in any shape, a reduction or a sweep.
#pragma once

#include "gen/lower/common/tree.h"
#include "gen/schedule/routes.h"

// `whole` is the chain that was scheduled, of which the routes may have the parts.
Function lower_tiles(Arena *arena, const Routes *routes, const Chain *whole);
Function lower_gpu_reduction(Arena *arena, const Chain *chain, const Schedule *schedule, bool by_table);
Function lower_gpu_sweep(Arena *arena, const Chain *chain, const Schedule *schedule, int *shared_bytes);
Function lower_gpu_list(Arena *arena, const Chain *chain, const Schedule *schedule);
