// A rough model of a device, good enough to rank depths and march lengths without running anything.
#pragma once

#include "core/ir/plan.h"
#include "gen/schedule/routes.h"
#include "gen/schedule/traits.h"

// The most threads that a multiprocessor holds without spilling; 0 if even one needs too many registers.
int estimate_resident_threads(const Routes *routes);

// The time of one launch over the whole grid. `traits` are those of the routes' chain.
double estimate_nanoseconds(const Routes *routes, const Traits *traits, const DeviceLimits *limits);
// The same for one step with a launch for each kernel.
double estimate_unfused_nanoseconds(const Chain *step, const Traits *traits, const DeviceLimits *limits);

// ---- Ways to do one step. These count every operation by its work, and only the bytes that a pass moves.

// A kernel by itself, on any device.
double estimate_kernel_nanoseconds(const Chain *kernel, const DeviceLimits *limits);
// The time of its parts, one by one, over its own.
double estimate_parts_share(const Plan *plan, int kernel, const DeviceLimits *limits);
double estimate_merged_nanoseconds(const Routes *routes, const DeviceLimits *limits);
// On a CPU, where the chain's work is done `repeats` times over and so many bytes move for each cell.
double estimate_host_nanoseconds(const Chain *chain, double repeats, double bytes,
                                 const DeviceLimits *limits);
