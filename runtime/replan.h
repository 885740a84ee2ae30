// Running one simulation's fields under other plans for the same program, as a search for schedules does.
#pragma once

#include "runtime/simulation.h"

// Unloads all kernels, and compiles side by side those that the routine has in these plans, which must live
// until the next call. A failure shows when that plan is used. One of them must be used before running.
void simulation_offer_plans(Simulation *simulation, int routine, const Plan *const *plans, int count);
// Between runs.
bool simulation_use_plan(Simulation *simulation, const Plan *plan, Error *error);
