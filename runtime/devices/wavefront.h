// Runs a fused pass on the CPU: each stage's own kernel, over skewed pieces of the grid, with no cell done
// twice.
#pragma once

#include "runtime/devices/interface.h"

// All of a pass's launches, bound and not yet run.
struct Wavefront {
    const FusedPass *pass;
    const Launch *stages;
    const Grid *grid;
    int64_t cells[MAX_AXES];
};

void wavefront_run(const Wavefront *wavefront, int threads);
