// The cell averages of a field on coarser levels: a pyramid of arrays that the compiler keeps up to date.
//
// Averages are *stale* once their source is written. A launch that refreshes them goes before each reader
// that may find them so, and before a loop that leaves the source alone. A multigrid cycle that reads a
// conductivity on its coarse levels thus averages it once for a solve, and not once for each sweep.
#pragma once

#include "gen/evaluate/declarations/fields.h"

// The array that holds this one's averages on a coarser level; for a mask, the share of true cells.
int averages_on(Evaluator *ev, int array, int level);

// Tells whether the averages take their source's rule on their own level in the ghost cell at this depth.
// If not, that ghost is the average of the source's ghosts. `wall` is NULL for a face without a rule.
bool averages_take_rule(Evaluator *ev, int averages, const Wall *wall, int depth);

// Adds to the finished plan the launches that work out averages, where they are needed and may be stale.
void averages_refresh(Evaluator *ev);
