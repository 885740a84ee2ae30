// The order of a reduction's arithmetic, which core/ir/abi.h lays down, as far as the runtime takes part.
#pragma once

#include "core/ir/abi.h"

// The pieces that a range touches.
typedef struct {
    int64_t size[MAX_AXES];  // in cells
    int64_t first[MAX_AXES]; // counted in the whole grid
    int64_t count[MAX_AXES];
} Pieces;

// The range must not be empty.
Pieces pieces_of_size(const int64_t size[MAX_AXES], const int32_t low[MAX_AXES],
                      const int32_t high[MAX_AXES]);
// Those of a reduction that keeps no axes.
Pieces reduction_pieces(int dims, const int32_t low[MAX_AXES], const int32_t high[MAX_AXES]);
int64_t pieces_total(const Pieces *pieces);

double reduce_identity(ReduceKind kind);

static inline double reduce_pair(ReduceKind kind, double a, double b) {
    if (kind == REDUCE_SUM) return a + b;
    return a != a || (kind == REDUCE_MIN ? a < b : a > b) ? a : b;
}

// Combines partials[piece * stride], and overwrites them: along x, then y, then z, each time in the binary
// tree that pairs the pieces 2i and 2i + 1 of the whole grid.
double reduce_partials(ReduceKind kind, double *partials, int64_t stride, const Pieces *pieces);
// The same for each of a kernel's reductions, whose results go to their slots.
void reduce_into_slots(const Kernel *kernel, double *partials, const Pieces *pieces, double *slots);
