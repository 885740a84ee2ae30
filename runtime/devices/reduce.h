// The order of a reduction's arithmetic, which core/ir/abi.h lays down, as far as the runtime takes part.
#pragma once

#include "core/ir/abi.h"
#include "templates/reduce_rules.h"

_Static_assert((int)SC_SUM == REDUCE_SUM && (int)SC_MIN == REDUCE_MIN && (int)SC_MAX == REDUCE_MAX,
               "the rules take a ReduceKind");

typedef sc_pieces Pieces;

// Those of a reduction that keeps no axes. The range must not be empty.
Pieces reduction_pieces(int dims, const int32_t low[MAX_AXES], const int32_t high[MAX_AXES]);
// Combines the partials of each of a kernel's reductions, and puts the results in their slots.
void reduce_into_slots(const Kernel *kernel, double *partials, const Pieces *pieces, double *slots);
