// The fields that a formula reads around its own cell: all that it names, but for those under a reduction.
#pragma once

#include "gen/evaluate/values/formula.h"

// Those of the formula's parts that are worked out around the cell, in rising order.
NodeList formula_local_parts(Evaluator *ev, NodeId formula);

// The formula with each of those loads taken `offset` cells away where `condition` gives a truth that holds.
typedef NodeId LoadCondition(Evaluator *ev, int array, const void *data);
NodeId formula_shift_loads(Evaluator *ev, NodeId formula, const int offset[MAX_AXES],
                           LoadCondition *condition, const void *data);
