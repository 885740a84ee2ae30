// A piece of a wavefront along the slowest axis. Tiles that lean back across the next axis are marched
// through it one after another, each stage its skew behind the first.
#pragma once

#include "runtime/devices/wavefront.h"

// A stage's part of an axis is from low + low_lean * skew to below high + high_lean * skew. On a periodic
// axis it may run past either end.
typedef struct {
    int64_t low, high;
    int low_lean, high_lean;
} Span;

static inline int64_t last_skew(const Wavefront *wavefront, int axis) {
    return wavefront->group->skews[wavefront->group->chain->stages.count - 1][axis];
}

// The cells along the axis that tiles divide; in 1-D the one tile counts as a cell.
static inline int64_t slab_width(const Wavefront *wavefront) {
    return wavefront->grid->dims > 1 ? wavefront->cells[wavefront->grid->dims - 2] : 1;
}

// Returns where the next tile starts.
int64_t slab_run_tile(const Wavefront *wavefront, Span slab, int64_t low);
void slab_run(const Wavefront *wavefront, Span slab);
