// One GPU thread of a tile, as its code is being written. Shared by the files of this folder that
// write a march.
#pragma once

#include "gen/lower/common/cell.h"
#include "gen/schedule/routes.h"

// Where the thread is. The same in every version of the kernel's body.
typedef struct {
    Expr *across[MAX_AXES]; // its patch's place in the work-group; NULL along z if all share a plane
    Expr *first[MAX_AXES];  // its first cell, which may lie beyond the grid
    Expr *start[MAX_AXES];  // the tile's
    Expr *low[MAX_AXES], *high[MAX_AXES]; // the tile, cut to the launch's range
    Expr **stores_row;                    // for each row of the patch
    Expr *stores_any;
    bool within_grid; // threads that store nothing have returned
} ThreadPosition;

// A queue's registers.
typedef struct {
    Expr **cells;   // plane by plane from the oldest, `width` each
    Expr **ahead;   // from memory: the next plane as it is stored, fetched a turn early
    Expr **offsets; // from memory: where each cell lies in its plane
    bool wide;      // one access fetches them all
    Expr *word;     // NULL, or what holds all those bytes in place of `ahead`
} Registers;

// Those that can hold in any of a warp's cells.
typedef enum { ANY_RULES, RULES_ALONG_X, NO_RULES } RulesMet;

typedef struct {
    Frame *frame;
    Builder *builder;
    const Routes *routes;
    ThreadPosition position;
    Expr *shared;
    const Chain *whole; // what was scheduled, of which the stages may be the parts

    // Of this version of the body:
    bool interior[MAX_AXES];
    bool beside_sparse_boxes;
    RulesMet rules;
    Expr ***results; // NULL, or the variables that take the last stage's results in place of memory
    Expr *plane;     // the march's m
    Expr *turn;      // from 0 or 1
    Registers *registers;
    Memo spans;     // by axis, offset and width
    Memo exchanged; // by place, for the stage being written
} Thread;

// ---- place.c
void thread_place(Thread *thread);
// Whether the whole work-group is clear of the faces and dense boxes' edges along an axis; true for the
// march's.
Expr *thread_is_interior(Thread *thread, int axis);
// Opens a loop over the parts of the march before, in and after its interior range, if the tile is
// `*interior` otherwise. That then says whether the part is.
Scope thread_split_march(Thread *thread, Expr **interior);
Expr *thread_is_beside_sparse_boxes(Thread *thread);
// For lean patches, whether the stage's halo holds any of their rows; else true. A whole warp agrees on it.
Expr *thread_has_rows_of(Thread *thread, int stage);
// Whether a later stage or a store needs this stage in the current plane and, with one cell, in that cell.
Expr *thread_needs_stage(Thread *thread, int stage);

// ---- stages.c
// The patch's cell number n, in any version of the body.
Cell stage_cell(Thread *thread, int stage, int n);
// Its index, before any wrapping.
Expr *stage_index(const Thread *thread, int stage, int n, int axis);
// Works out the stages from `first` to below `end`, and publishes each.
void stages_emit(Thread *thread, int first, int end, bool *has_waited);
// The same for a *run*, which has no barrier within it. What it hands on within itself holds no registers in
// the threads that skip it.
void stages_emit_run(Thread *thread, int first, int end);

// ---- riders.c
// Cells that a work-group shares out among its threads, which are numbered along x first.
typedef struct {
    Expr *from[MAX_AXES], *cells[MAX_AXES], *count;
} SharedCells;

// Those of the tile that lie in the stage's box.
SharedCells shared_cells(Frame *frame, int stage, const ThreadPosition *tile);
// Opens a loop in which the threads take the numbers below `count` between them.
Scope share_out(Frame *frame, Expr *count);
// The cell reads from memory.
Cell shared_cell(Frame *frame, int stage, const SharedCells *cells, Expr *number);
void rider_emit(Frame *frame, int stage, const ThreadPosition *tile);

// ---- deferred.c
void deferred_start(Thread *thread);
// Lists those of the patch's cells that the last stage has left undone. It may change their `values`.
void deferred_note(Thread *thread, Expr **const *values);
void deferred_finish(Thread *thread);

// ---- queues.c
void queues_declare(Thread *thread);
// Starts loading what some of the queues from memory will hold at a turn.
typedef enum { EARLY_QUEUES, OTHER_QUEUES, INTO_CACHE } Fetching;
void queues_fetch(Thread *thread, Expr *plane, Fetching fetching);
// Moves the queues of a producer on by a plane.
void queues_advance(Thread *thread, int producer);
// For a thread with one cell and no march; see Schedule.pins_loads.
void queues_pin(Thread *thread);
// The register for a place, or NULL.
Expr *queue_register(const Thread *thread, PatchPlace place);
// Writes those of a stage's results that go to memory. `values` has a patch for each of its stores.
void stage_store(Thread *thread, int stage, Expr **const *values);
void write_packs(Thread *thread, Expr *pointer, Expr *offset, Expr *const *values, int cells, int width);
Expr *as_stored(Storage storage, Expr *value);
Expr *pack_element(Builder *b, Expr *pack, int number);

// ---- exchange.c
void exchange_declare(Thread *thread);
// A barrier for all the threads that exchange values with this one.
void exchange_wait(Thread *thread);
void exchange_publish(Thread *thread, int producer, bool *has_waited);
// Whether the stage reads a plane of shared memory in the turn that the producer wrote it.
bool exchange_is_fresh(const Thread *thread, int stage, int producer);
// Brings a stage's values from other threads, where all threads take part.
void exchange_gather(Thread *thread, int stage);
Expr *exchange_value(Thread *thread, PatchPlace place);
