// Running one simulation's fields under other code for the same program, as a search for schedules does.
#pragma once

#include "runtime/simulation.h"

// Unloads all kernels, and compiles side by side those that the routine has in these codes, which must live
// until the next call. A failure shows when that code is used. One of them must be used before running.
void simulation_offer_codes(Simulation *simulation, int routine, const ProgramCode *const *codes, int count);
// Between runs.
bool simulation_use_code(Simulation *simulation, const ProgramCode *code, Error *error);
