// A region: the box of cells that one launch of a group covers, or that one rank or slab has.
#pragma once

#include "core/base/integer.h"
#include "core/ir/graph.h"

// The planes, along one axis, from `low` to below `high`.
typedef struct {
    int64_t low, high;
} Slab;

typedef struct {
    Slab along[MAX_AXES];
} Region;

static inline Slab slab_meet(Slab a, Slab b) {
    return (Slab){most(a.low, b.low), least(a.high, b.high)};
}

static inline bool slab_is_empty(Slab slab) {
    return slab.low >= slab.high;
}

static inline Region region_everywhere(void) {
    return (Region){{{0, INT32_MAX}, {0, INT32_MAX}, {0, INT32_MAX}}};
}

static inline Region region_of_slab(int axis, Slab slab) {
    Region region = region_everywhere();
    region.along[axis] = slab;
    return region;
}
