// Runs a fused group on the CPU: each stage's own kernel, over skewed pieces of the grid, with no cell done
// twice.
#pragma once

#include "runtime/devices/interface.h"

// For a launch whose range is one rank's planes. Towards a neighbour the earlier stages go on into the halo,
// as far as they are ahead of the last.
typedef struct WavefrontPart {
    bool has_neighbour[2];
    int64_t inner_low, inner_high; // only these may be touched until `await` returns
    void (*await)(void *context);  // called once, by the thread that runs the wavefront
    void *context;
} WavefrontPart;

void wavefront_run(const Launch *launch, int threads);
