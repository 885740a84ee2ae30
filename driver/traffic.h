// How much memory traffic a simulation's launches needed.
#pragma once

#include "runtime/simulation.h"

typedef struct {
    double bytes; // each array that a launch needs, read once and written once, over the launch's range
    double *kernel_bytes; // the same for each kernel
    int heaviest_kernel;  // the one with the most of them, or -1 if nothing was launched
} Traffic;

// The snapshot's `kernel_cells` stay as they are while the simulation runs on. Call both under arena_protect.
Statistics statistics_snapshot(Arena *arena, const Program *program, const Simulation *simulation);
Traffic traffic_between(Arena *arena, const Program *program, const Statistics *before,
                        const Statistics *after);
