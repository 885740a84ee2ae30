// A simulation whose grid is cut among ranks, in slabs along its slowest axis.
//
// Every rank interprets the whole plan and has the same scalars. Launches keep the ranges of the whole grid,
// and each rank does the planes that are its share. A level that is too thin to cut, and an array that lacks
// that axis, are whole on every rank. All that is decided here is decided alike on every rank.
#pragma once

#include "runtime/ranks/hooks.h"
#include "runtime/ranks/staging.h"

// The planes from `low` to below `high`.
typedef struct {
    int64_t low, high;
} Slab;

static inline Slab slab_meet(Slab a, Slab b) {
    return (Slab){most(a.low, b.low), least(a.high, b.high)};
}

static inline bool slab_is_empty(Slab slab) {
    return slab.low >= slab.high;
}

// The planes of an array, beyond a rank's own, that a launch reads.
typedef struct {
    int array;
    PlaneHalo halo;
} Need;

// How the ranks share a kernel or a fused pass.
typedef struct {
    bool is_shared; // else each does all of it
    bool fits;      // a pass: its halos are no deeper than the slabs
    VEC(Need) needs;
    PlaneHalo margin; // a rank's planes that need those, or that a pass must not touch while they travel
    int halo;         // a pass on the CPU: the planes of a neighbour's that it works out too
    VEC(int) changed; // arrays
} Sharing;

// The halos that are on their way.
typedef struct {
    VEC(Message) messages;
    VEC(Buffer) planes; // for each message
    bool is_due;        // on any rank
    Staging *staging;
} Exchange;

struct Slabs {
    Ranks *ranks;
    int rank, size, axis;
    bool periodic;
    int cut_halvings;  // levels that are halved at most so often along the axis are cut; -1 if none is
    int64_t *cuts;     // on the grid itself: where each rank's slab starts, and then the end
    int64_t *starts;   // room for ranks_gather's
    Sharing *sharings; // for each launcher
    Exchange exchange;
};

// ---- slabs.c

bool level_is_cut(const Simulation *simulation, int level);
bool array_is_cut(const Simulation *simulation, int array);
// The planes of a level that are a rank's to work out. On a level that is not cut there may be none.
Slab level_share(const Simulation *simulation, int level, int rank);
int plane_owner(const Simulation *simulation, int level, int64_t plane);
int64_t plane_bytes(const Simulation *simulation, int array);
// Planes that this rank holds, which must not cross the grid's ends.
Buffer planes_view(const Simulation *simulation, int array, Slab planes);

// ---- sharing.c

// Fills in the sharings for the present cuts, and gives each level the deepest halo that any of them needs.
void sharings_work_out(Simulation *simulation, PlaneHalo *deepest);

// ---- halos.c

// Lists the messages that bring these halos up to date, for the buffers that the arrays hold now.
bool halos_plan(Simulation *simulation, const Sharing *sharing, Error *error);
// If the first succeeds, the second must follow. In between, kernels may work on planes that no message has.
bool halos_send(Simulation *simulation, Error *error);
bool halos_receive(Simulation *simulation, Error *error);
// The three in one, for a launch over `range`, unless that lies deep in one rank's slab.
bool halos_fetch(Simulation *simulation, const Sharing *sharing, int level, Slab range, Error *error);
// A rank's share without the margins at which it has a neighbour.
Slab share_inside(const Simulation *simulation, const Sharing *sharing, int level, int rank);
bool range_needs_halos(const Simulation *simulation, const Sharing *sharing, int level, Slab range);

// ---- launches.c

Sharing *sharing_of(const Simulation *simulation, const Launcher *launcher);
Slab launch_range(const Simulation *simulation, const Launch *launch);
// For launch_planes, which sets the parameters. The planes must be some of the range's.
void launch_narrow(Launch *launch, int axis, Slab planes);
// Launches only where the range meets these planes.
bool launch_planes(Simulation *simulation, Launcher *launcher, Slab planes, Error *error);
// Gives every rank the whole of an array that is not cut: from one rank, or if that is -1 from all shares.
bool array_gather(Simulation *simulation, int array, int from, Error *error);

// ---- pictures.c

// In place of outputs_write, for a picture of arrays that are cut as this one is.
bool slabs_draw(Simulation *simulation, Arena *arena, int array, const WriteRequest *request, Error *error);

// ---- reductions.c

// A reduction with `over` that runs along the cut axis.
bool reduce_across_cuts(Simulation *simulation, Launcher *launcher, Error *error);
