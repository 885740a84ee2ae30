// Runs a fused group on the CPU: each stage's own kernel, over skewed pieces of the grid, with no cell done
// twice.
#pragma once

#include "runtime/devices/interface.h"

// One rank's planes along the slowest axis. Towards a neighbour the earlier stages go on into the halo, as
// far as they are ahead of the last.
typedef struct {
    int64_t low, high;
    bool has_neighbour[2];
    int64_t inner_low, inner_high; // only these may be touched until `await` returns
    void (*await)(void *context);  // called once, by the thread that runs the wavefront
    void *context;
} WavefrontPart;

// All of a group's launches, bound and not yet run.
struct Wavefront {
    const Group *group;
    const Launch *stages;
    const Grid *grid;
    int64_t cells[MAX_AXES];
    const WavefrontPart *part; // NULL for the whole grid
};

void wavefront_run(const Wavefront *wavefront, int threads);
