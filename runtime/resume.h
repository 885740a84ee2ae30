// What a checkpoint needs of a simulation besides its slots and arrays.
#pragma once

#include "io/output.h"
#include "runtime/simulation.h"

// How many rounds the INSTRUCTION_REPEAT at `repeat` last started with.
double simulation_rounds(const Simulation *simulation, int repeat);
Outputs *simulation_outputs(const Simulation *simulation);
bool simulation_allows_non_finite(const Simulation *simulation);
// Whether a NaN or an infinity in this array of a declared field stops the run.
bool simulation_watches(const Simulation *simulation, int array);

// After simulation_begin, these move a run to where another had got to.
void simulation_set_rounds(Simulation *simulation, int repeat, double left, double rounds);
void simulation_go_to(Simulation *simulation, int instruction, int64_t steps);
