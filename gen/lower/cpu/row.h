// One row of cells on the CPU, a vector at a time. row.c has the loops, row_loads.c and row_prefetch.c the
// reads, and row_stores.c the writes.
//
// The row's *interior* is the range of x in which no rule applies and no read wraps. A tight loop without
// guards takes its whole vectors; any other vector takes the general body. A *line* is a cache line. A
// *non-temporal* store bypasses the cache, which pays only if it fills its line, so vectors start where lines
// do and no line gets both kinds of store. With 8 lanes, 30 cells and a reach of 1, the tight loop takes x =
// 8 and 16, and the general body x = 0 and 24.
#pragma once

#include "gen/lower/common/cell.h"

// Where a row starts.
typedef struct {
    Expr *pointer, *start;
} RowPlace;
typedef VEC(RowPlace) RowPlaces;

// From `from` to below `to`, along x.
typedef struct {
    Expr *from, *to;
} RowRange;

typedef struct Row Row;
struct Row {
    Frame *frame;
    Expr *y, *z;
    Expr *low, *high; // along x
    int stage;
    Expr *nontemporal; // whether stores are non-temporal; NULL if there are none
    // Takes a vector's values. If it is `whole`, all its lanes are from `low` to below `high`.
    void (*consume)(Row *row, Cell *cell, Expr **values, bool whole);
    void *consumer;
    // In a chain: the row that is read of an earlier stage's result. If it is periodic, it goes on past its
    // ends as far as it is read.
    RowPlace (*find_result)(Row *row, int version, const AxisMap at[MAX_AXES]);
    Expr *writable_high; // for stores: `high`, or the end of the row's padding
    Expr *fills_lines;   // NULL, or what row_declare_fit returned
    RowPlaces coming;    // rows of memory that will soon be read, which this one asks for as it goes
    RowRange done;       // NULL, or what row_emit_pair has done already

    // Its own:
    int ahead;           // 1 for the second of a pair
    Memo starts;         // by layout and place
    Memo wrapped_starts; // by offset: where a guarded vector's read starts, on a periodic row
    Expr *first_line;    // the x at which the cache line of the first store starts
    RowRange lines;      // NULL, or the whole cache lines, beyond which no store is non-temporal
    Expr **held;         // NULL, or for each store the part of a cache line that waits to be flushed
    Expr **late;         // NULL, or for each store the vector before this one, which is yet to be stored
    Expr *late_from;     // the x of the first of those
};

void row_emit(Row *row);
// The interior range of this row and of the next along the slowest axis, which share most loads. It assigns
// to the variables in `done`.
void row_emit_pair(Row *row);

const Stage *row_stage(const Row *row);
int row_store_count(const Row *row);
Expr *row_lanes(Frame *frame);

// ---- Reads

// The element at which the row starts in an array, at the kernel's own y and z.
Expr *row_start(Row *row, int array);
bool row_reads_memory(const Row *row, int version);
RowPlace row_place(Row *row, int version, const AxisMap at[MAX_AXES]);
// Starts are declared on first use, so these must ask for each before any branch does.
void row_declare_starts(Row *row);
void row_declare_wrapped_starts(Row *row, Expr *x);
// How far from the row's ends the interior range stays.
int row_margin(const Row *row, bool high);
Expr *row_load(Cell *cell, int array, const AxisMap at[MAX_AXES]);
// Where the vectors from `x` on that are near no mask stop, at most at `to`. NULL unless `near_mask` is
// simply stored.
Expr *row_clear_until(Row *row, Expr *x, Expr *to);
bool row_has_many_arrays(const Row *row);
// Adds the row that is read furthest ahead in each array from memory, unless `places` has that array.
void row_add_leading(Row *row, RowPlaces *places);
void row_prefetch(Row *row, Expr *x);
void row_prefetch_far_end(Row *row);

// ---- Writes

// The lines of such an array are in cache already, so non-temporal stores would gain nothing.
bool is_read_in_place(const Frame *frame, int array);
// Sets `writable_high` and `nontemporal`, for a kernel by itself.
void row_prepare_stores(Row *row);
// Whether results are held until they fill a line. A processor can combine only a few lines' stores at once.
bool row_holds_lines(const Row *row);
// Before the loops: whether every row starts a cache line and may fill its last. NULL unless the arrays are
// caller-owned and stores may be non-temporal.
Expr *row_declare_fit(Row *row);
void row_declare_lines(Row *row);
// The place of a vector in its cache line, in cells.
Expr *row_place_in_line(Row *row, Expr *x);
// Whether a tight loop should store each vector only after the next one's loads.
bool row_stores_late(const Row *row);
// These go before and after such a loop over `x`.
void row_start_late_stores(Row *row, Expr *x);
void row_end_late_stores(Row *row, Expr *x);
// A consumer: stores those of the stage's results that go to memory.
void row_store(Row *row, Cell *cell, Expr **values, bool whole);
