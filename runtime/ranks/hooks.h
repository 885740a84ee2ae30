// Where the plan's interpreter hands over to the ranks. The rest of that is in slabs.h.
#pragma once

#include "runtime/state.h"

// ---- These serve a single process too

bool slabs_set_up(Simulation *simulation, Error *error);
void slabs_close(Simulation *simulation);
bool slabs_check_grid(const Simulation *simulation, const int64_t cells[MAX_AXES], Error *error);
// Works out the windows for the present grid. No array may be allocated.
void slabs_cut(Simulation *simulation);

bool slabs_fit_pass(const Simulation *simulation, const FusedPass *pass);
// Before a pass on the CPU has swapped any buffers.
bool slabs_plan_wavefront(Simulation *simulation, const FusedPass *pass, Error *error);
bool slabs_share_launch(const Simulation *simulation, const Launcher *launcher);

// These take the place of outputs_write and input_load. The views start at this rank's part of `array`.
bool slabs_write(Simulation *simulation, Arena *arena, int array, const WriteRequest *request, Error *error);
bool slabs_load(Simulation *simulation, int array, const char *path, const Geometry *geometry,
                const ItemView *item, Error *error);
// This rank's planes of an array, along the slowest axis that it has.
Planes slabs_planes(const Simulation *simulation, int array, const Geometry *geometry);

// As non_finite_find, for searches that are of whole arrays.
bool slabs_find(Simulation *simulation, const Search *searches, int count, Marks *marks, Error *error);
// The one element that a search has been narrowed to.
bool slabs_read_found(Simulation *simulation, Search search, void *bits, Error *error);

// ---- These need Simulation.slabs

// In place of launcher_launch.
bool slabs_launch(Simulation *simulation, Launcher *launcher, Error *error);
bool slabs_launch_wavefront(Simulation *simulation, Wavefront *wavefront, Error *error);
// A reduction to slots, if the ranks share it.
bool slabs_reduce(Simulation *simulation, Launcher *launcher, Error *error);
