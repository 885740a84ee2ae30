// Plans how each value that a stage reads reaches a GPU thread, from the offsets of the reads alone.
//
// A work-group *marches* through its tile along the slowest axis, one plane in each *turn*, and each thread
// owns a *patch* of cells in every plane. At turn m a stage works out plane m - lag; planes are counted from
// m. A value takes one of four *routes*:
//   queue   the thread's own registers, which hold its cells in the last few planes;
//   shift   another thread's queue, by a shuffle within the warp;
//   ring    the last few planes of the whole work-group, in shared memory;
//   direct  a load from memory, for rare and far reads.
// A stage's lag is the least at which all that it reads of earlier stages has been worked out. A queue or
// ring reaches from its newest plane back to the oldest that is read, so nothing is overwritten while it is
// needed.
//
// Take two steps of u = u[-1, 0] + u[0, -1] + u[0, 1], marched along y. The first has lag 0, and its queue
// holds planes -1 to 1 of u. The second needs the first's result a plane ahead, so it has lag 1, and the
// queue of that result holds planes -2 to 0. A patch's first cell gets each u[-1, 0] by a shift.
#pragma once

#include "gen/schedule/schedule.h"

typedef enum { ROUTE_DIRECT, ROUTE_QUEUE, ROUTE_SHIFT, ROUTE_RING } Route;

// A version's value in one cell, counted from the patch's first cell; 0 along the march.
typedef struct {
    int version;
    int at[MAX_AXES];
    int plane;
} PatchPlace;

// Registers that hold a row of cells along x, in the planes from `oldest` to `newest`.
typedef struct {
    int version;
    int at[MAX_AXES];
    int width;
    unsigned used; // a bit for each cell
    int oldest, newest;
    int need_low, need_high; // the planes that matter, counted from the tile's first and last
    bool leads;    // from memory: no other queue reads its planes sooner, so they are not yet in cache
    bool is_early; // fetched a turn before it is needed
} RegisterQueue;

// Planes of the whole work-group in shared memory, from `oldest` to `published`.
typedef struct {
    int version;
    unsigned rows;  // a bit for each row of a patch that other threads read
    bool is_plain;  // not only rules read it
    bool has_spare; // a plane, so that one can be written while slower warps still read the last
    int oldest, newest_read, published;
    int need_low, need_high;
    int first, plane_size; // in reals
} Ring;

typedef struct {
    Arena *arena;
    const Chain *chain;
    Schedule schedule;
    int march;             // an axis, or NO_MARCH
    bool one_cell;         // a thread has one cell, and works out only the stages whose halo holds it
    bool is_lean;          // a thread is short of registers, as with one cell or with parts on the chip
    bool *exchanged;       // for each version: threads hold only their own cells of it
    int *lags;             // for each stage
    Halo halo;             // threads around the tile, in cells
    int threads[MAX_AXES]; // with those
    VEC(RegisterQueue) queues;
    VEC(Ring) rings;
    int first_turn, last_turn; // counted from the tile's first and last plane
    bool only_neighbours_meet; // each row is a warp, and reads of the rings only the rows beside it
    int list_first, list_room; // in shared memory: the count of the deferred cells, and so many of them
    int shared_reals;
} Routes;

// Only the halos, which do not depend on the tile.
Routes routes_halos(Arena *arena, const Chain *chain, const Schedule *schedule);
Routes routes_plan(Arena *arena, const Chain *chain, const Schedule *schedule);

int routes_thread_count(const Routes *routes);
int routes_shared_bytes(const Routes *routes);
int routes_patch_cells(const Routes *routes);
// Whether threads have several cells, though they are short of registers.
bool routes_has_lean_patches(const Routes *routes);
// Whether threads have lean patches, and each row of them is a warp, which can then take branches as one.
bool routes_has_row_warps(const Routes *routes);
// The patch's cell number n.
PatchPlace routes_cell(const Routes *routes, int n, int version, int plane);

// What a stage reads in that cell.
PatchPlace routes_place(const Routes *routes, int stage, int n, const StageRead *read);
// For a stencil read. A rule's read from memory is direct unless a queue happens to hold it.
Route routes_route(const Routes *routes, PatchPlace place, bool plain);
// The same cell in the patch of the thread that owns it.
PatchPlace routes_owned(const Routes *routes, PatchPlace place);

// NULL if there is none.
RegisterQueue *routes_queue(const Routes *routes, PatchPlace place);
Ring *routes_ring(const Routes *routes, int version);

int ring_depth(const Ring *ring);
// From a thread's first cell in one of the ring's planes to a place.
int ring_offset(const Routes *routes, const Ring *ring, PatchPlace place);
// Elements that one access moves.
int pack_width(int cells, int element_bytes);

// The table, a line for each stage, queue and ring.
const char *routes_dump(const Routes *routes);
