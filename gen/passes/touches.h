// Which arrays a kernel reads and stores, for the passes that move work from one kernel to another.
#pragma once

#include "gen/passes/pass.h"

enum { IS_READ = 1, IS_READ_OFF_CENTRE = 2, IS_STORED = 4 };

typedef struct {
    NodeMap uses; // by 1 + an array
    VEC(int) arrays;
    int nodes;
} Touches;

Touches touches_of(Passes *passes, const Kernel *kernel);

// 0 if the kernel leaves the array alone.
static inline int use_of(const Touches *touches, int array) {
    return node_map_get(&touches->uses, array + 1);
}
