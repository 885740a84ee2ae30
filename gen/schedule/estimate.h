// A rough model of a GPU, good enough to rank depths and march lengths without running anything.
#pragma once

#include "gen/schedule/routes.h"
#include "gen/schedule/traits.h"

// The most threads that a multiprocessor holds without spilling; 0 if even one needs too many registers.
int estimate_resident_threads(const Routes *routes);

// The time of one launch over the whole grid. `traits` are those of the routes' chain.
double estimate_nanoseconds(const Routes *routes, const Traits *traits, const DeviceLimits *limits);
// The same for one step with a launch for each kernel.
double estimate_unfused_nanoseconds(const Chain *step, const Traits *traits, const DeviceLimits *limits);
