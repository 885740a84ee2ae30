// Counts that do not halve evenly.
//
// A level has half the cells of the one before, rounded down, over the same extent. A halving is *even* if
// it and all before it along that axis meet even counts on the grid known when compiling; every grid that
// the program runs on must then allow that. Any other halving is *uneven*, and serves an odd or an even
// count, whichever it meets when it runs. Halvings are numbered from 0, so the count that halving h meets is
// odd just if bit h of the grid's count is set.
#pragma once

#include "gen/evaluate/evaluator.h"

// A bit for each uneven halving that lies between two levels, which are halved so often along the axis.
int uneven_halvings(const Evaluator *ev, int axis, int a, int b);
// Refuses to run on a grid that leaves this level fewer cells along the axis.
void level_require_cells(Evaluator *ev, int level, int axis, int64_t cells);
