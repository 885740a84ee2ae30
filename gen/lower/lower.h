// From a chain and its schedule to a statement tree.
#pragma once

#include "gen/lower/tree.h"
#include "gen/schedule/blocks.h"

// Stores on the CPU: rows of vectors.
Function lower_rows(Arena *arena, const Chain *chain, const Schedule *schedule);
// A chain on the CPU.
Function lower_blocks(Arena *arena, const Blocks *blocks);
// Stores on a GPU, in any shape.
Function lower_tiles(Arena *arena, const Routes *routes);
// Reductions on either.
Function lower_reduction(Arena *arena, const Chain *chain, const Schedule *schedule, bool on_host);
