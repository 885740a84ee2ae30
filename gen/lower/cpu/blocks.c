// A chain on the CPU: one block of rows, marched along z, with its stages joined by rings of rows.
#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "gen/lower/cpu/cpu.h"
#include "gen/lower/cpu/row.h"
#include "gen/schedule/traits.h"

enum { Y = 1, Z = 2 };

// One row of one stage. Its y and z run on past a periodic seam.
typedef struct {
    const Blocks *blocks;
    int stage;
    Expr *number, *y, *z;
    Expr *is_own; // the row is the block's, not its halo's
    RowPlaces coming;
    Memo starts; // in the rings, by bank and distance
} BlockRow;

// Declared on first use, so the row's own block must ask for each before any branch does.
static Expr *ring_row(Frame *frame, BlockRow *at, int number, int distance) {
    MemoKey key = {{number, distance}};
    if (memo_find(&at->starts, key)) return memo_find(&at->starts, key);
    const Bank *bank = &at->blocks->banks.items[number];
    Expr *slot = tree_cast(FORM_OFFSET, tree_slot(tree_plus(at->number, distance), bank->depth));
    Expr *start = tree_times(slot, (int64_t)bank->versions * at->blocks->pitch);
    return memo_add(&at->starts, key, tree_let(&frame->builder, "ring_row", start));
}

static RowPlace place_in_ring(Row *row, int version, const AxisMap at[MAX_AXES]) {
    BlockRow *block_row = row->consumer;
    const Blocks *blocks = block_row->blocks;
    BankSlot bank_slot = blocks->bank_slots[version];
    const Bank *bank = &blocks->banks.items[bank_slot.bank];
    Expr *start = ring_row(row->frame, block_row, bank_slot.bank, blocks_distance(blocks, at));
    return (RowPlace){frame_rings(row->frame, bank->producer, bank->storage),
                      tree_plus(start, bank->first + bank_slot.number * (int64_t)blocks->pitch)};
}

// Its pointer is NULL if no later stage reads the store's result.
static RowPlace place_of_store(Row *row, int store) {
    int version = row_stage(row)->first_result + store;
    const BlockRow *at = row->consumer;
    return at->blocks->bank_slots[version].bank < 0 ? (RowPlace){0}
                                                    : place_in_ring(row, version, (AxisMap[MAX_AXES]){0});
}

// Rows are whole, so a last vector only runs into their padding.
static void store_vector(Row *row, Cell *cell, Expr **values, bool whole) {
    (void)whole;
    Builder *b = &row->frame->builder;
    const BlockRow *at = row->consumer;
    for (int i = 0; i < row_store_count(row); i++) {
        RowPlace place = place_of_store(row, i);
        if (place.pointer)
            TREE_DO(b, CALL_STORE, place.pointer, tree_add(place.start, cell->index[0]), values[i]);
    }
    TREE_IF (b, at->is_own) row_store(row, cell, values, true);
}

static void fill_halos(Row *row) {
    Builder *b = &row->frame->builder;
    const BlockRow *at = row->consumer;
    for (int i = 0; i < row_store_count(row); i++) {
        const int *halo = at->blocks->bank_slots[row_stage(row)->first_result + i].halo;
        if (halo[0] + halo[1] == 0) continue;
        RowPlace place = place_of_store(row, i);
        TREE_DO(b, CALL_FILL_HALOS, place.pointer, place.start,
                tree_count(b, traits_of(row->frame->chain).cells[0]), tree_count(b, halo[0]),
                tree_count(b, halo[1]));
    }
}

// What a stage works out along an axis: the block and its halo, but nothing beyond a face.
static Expr *lies_in_stage(Frame *frame, const Halo *halo, int axis, Expr *index) {
    Expr *from = tree_plus(frame->function.low[axis], -halo->low[axis]);
    Expr *to = tree_plus(frame->function.high[axis], halo->high[axis]);
    if (frame->grid->periodic[axis]) return tree_within(index, from, to);
    return tree_within(index, tree_max(from, tree_count(&frame->builder, 0)),
                       tree_min(to, frame_cells(frame, frame->level, axis)));
}

static Expr *lies_in_block(Frame *frame, const Halo *halo, int axis, Expr *index) {
    if (halo->low[axis] + halo->high[axis] == 0) return tree_flag(&frame->builder, true);
    return tree_within(index, frame->function.low[axis], frame->function.high[axis]);
}

static Expr *in_grid(Frame *frame, int axis, Expr *index) {
    if (frame->grid->periodic[axis]) index = frame_inside(frame, index, frame->level, axis);
    return frame_let(frame, "i#", axis, index);
}

static void emit_row(Frame *frame, BlockRow *at) {
    Builder *b = &frame->builder;
    const Halo *halo = &frame->stages[at->stage].halo;
    at->is_own = tree_let(
        b, "is_own", tree_and(lies_in_block(frame, halo, Y, at->y), lies_in_block(frame, halo, Z, at->z)));
    Expr *cells = frame_cells(frame, frame->level, 0);
    Row row = {frame,
               in_grid(frame, Y, at->y),
               in_grid(frame, Z, at->z),
               tree_count(b, 0),
               cells,
               .stage = at->stage,
               .nontemporal = tree_flag(b, true),
               .consume = store_vector,
               .consumer = at,
               .coming = at->coming,
               .find_result = place_in_ring,
               .writable_high = tree_plus(cells, ROW_MULTIPLE - 1)};
    for (int i = 0; i < row_stage(&row)->kernel->stores.count; i++) place_of_store(&row, i);
    row_emit(&row);
    fill_halos(&row);
}

static Expr *index_at(Frame *frame, const Blocks *blocks, int axis, Expr *steps) {
    return frame_let(frame, "#", axis,
                     tree_add(tree_plus(frame->function.low[axis], -blocks->halo.low[axis]), steps));
}

static BlockRow row_of_stage(Frame *frame, const Blocks *blocks, int stage, Expr *front) {
    Builder *b = &frame->builder;
    BlockRow at = {blocks, stage, .number = tree_let(b, "number", tree_plus(front, -blocks->lags[stage]))};
    Expr *plane = tree_let(b, "plane", tree_over(at.number, blocks->rows));
    at.z = index_at(frame, blocks, Z, plane);
    at.y = index_at(frame, blocks, Y, tree_sub(at.number, tree_times(plane, blocks->rows)));
    return at;
}

// What the next front will read from memory. Nearly all of it is the first stage's, so the stages share the
// asking, or memory would idle while the others work.
static RowPlaces coming_rows(Frame *frame, const Blocks *blocks, Expr *front) {
    RowPlaces places = {0};
    Expr *next = tree_let(&frame->builder, "next_front", tree_plus(front, 1));
    for (int stage = 0; stage < blocks->chain->stages.count; stage++) {
        if (!kernel_covers_grid(frame->stages[stage].kernel)) continue;
        BlockRow at = row_of_stage(frame, blocks, stage, next);
        Row row = {frame, frame_let(frame, "next_#", Y, frame_inside(frame, at.y, frame->level, Y)),
                   frame_let(frame, "next_#", Z, frame_inside(frame, at.z, frame->level, Z)), .stage = stage};
        row_add_leading(&row, &places);
    }
    return places;
}

static void emit_stage(Frame *frame, const Blocks *blocks, int stage, Expr *front, RowPlaces coming) {
    Builder *b = &frame->builder;
    const Halo *halo = &frame->stages[stage].halo;
    frame_comment_stage(frame, stage);
    BlockRow at = row_of_stage(frame, blocks, stage, front);
    for (int i = stage; i < coming.count; i += blocks->chain->stages.count)
        VEC_PUSH(b->arena, at.coming, coming.items[i]);
    Expr *needed = tree_and(lies_in_stage(frame, halo, Y, at.y), lies_in_stage(frame, halo, Z, at.z));
    TREE_IF (b, needed) emit_row(frame, &at);
}

Function lower_blocks(Arena *arena, const Blocks *blocks) {
    Frame *frame = frame_new(arena, blocks->chain, &blocks->schedule, true);
    Builder *b = &frame->builder;
    int last_lag = 0;
    for (int stage = 0; stage < blocks->chain->stages.count; stage++)
        raise_to(&last_lag, blocks->lags[stage]);
    Expr *planes = tree_plus(tree_sub(frame->function.high[Z], frame->function.low[Z]),
                             blocks->halo.low[Z] + blocks->halo.high[Z]);
    // The range along x counts turns, a plane each: see HostKernel.
    Expr *turns = tree_min(frame->function.high[0], tree_plus(planes, ceil_div(last_lag, blocks->rows)));
    Scope march = tree_for(b, "front", tree_times(frame->function.low[0], blocks->rows),
                           tree_times(turns, blocks->rows), tree_count(b, 1));
    RowPlaces coming = coming_rows(frame, blocks, march.statement->variable);
    for (int stage = 0; stage < blocks->chain->stages.count; stage++)
        emit_stage(frame, blocks, stage, march.statement->variable, coming);
    return frame_finish(frame);
}
