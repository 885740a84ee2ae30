// Default GPU schedules. Their numbers come from sweeps on the devices in docs/reference/performance.md.
#pragma once

#include "gen/schedule/routes.h"

// As many threads as this leave each 80 registers.
enum { CROWDED_THREADS = 768 };

// The routes of the chain under what was requested, with defaults for the rest. The group shrinks until it
// fits the device; if it cannot, this is the last one tried.
Routes tiling_choose(Arena *arena, const Chain *chain, const Target *target);
bool tiling_fits(const Routes *routes, const DeviceLimits *limits);
// Whether no periodic axis is shorter than what the chain reads beyond its ends. A march of parts needs that.
bool tiling_wraps_once(const Chain *chain, const Target *target);
