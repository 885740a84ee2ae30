// The few numbers about one step of a chain that default schedules go by.
#pragma once

#include "core/ir/chain.h"

typedef struct {
    int dims;
    int64_t cells[MAX_AXES]; // on the grid known when compiling; 1 along an axis that the targets lack
    // Of the stage that has the most, where no guard holds:
    int arrays; // read or written
    int loads;
    int array_loads; // of one array, at fixed offsets
    int widest;      // bytes of an element
    int radius;      // of the stencil
    int plane_bytes; // per cell of a plane: what must stay in cache for each value to be fetched once
    // Of all the step's stages that cover the grid:
    int instructions;
    double bytes;
    bool light; // a GPU thread has registers for several cells
} Traits;

Traits traits_of(const Chain *chain);

static inline bool traits_are_huge(const Traits *traits) {
    return traits->instructions > HUGE_KERNEL;
}
