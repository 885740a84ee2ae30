// How much memory traffic a simulation's launches needed.
#pragma once

#include "runtime/simulation.h"

typedef struct {
    double bytes; // each array that a launch needs, read once and written once, over the launch's range
    int heaviest_kernel; // the one with the most of them, or -1 if nothing was launched
} Traffic;

// A copy that stays as it is while the simulation runs on. Call both under arena_protect.
Statistics statistics_snapshot(Arena *arena, const Program *program, const Simulation *simulation);
Traffic traffic_between(Arena *arena, const Program *program, const Statistics *before,
                        const Statistics *after);
