// A chain on the CPU: one block of rows, marched along z, with its stages joined by rings of planes.
#include "core/integer.h"
#include "gen/lower/lower.h"
#include "gen/lower/row.h"

enum { Y = 1, Z = 2 };

typedef struct {
    int bank, plane;
    Expr *start;
} RingRow;

// One row of one stage. Its y and z run on past a periodic seam.
typedef struct {
    const Blocks *blocks;
    int stage;
    Expr *y, *z;
    Expr *is_own; // the row is the block's, not its rim's
    VEC(RingRow) starts;
} BlockRow;

static Expr *offset_of(Builder *b, Expr *count, int64_t factor) {
    return tree_mul(b, tree_cast(b, FORM_OFFSET, count), tree_count(b, factor));
}

// Declared on first use, so the row's own block must ask for each before any branch does.
static Expr *ring_row(Frame *frame, BlockRow *at, int number, int plane) {
    VEC_EACH (known, at->starts)
        if (known->bank == number && known->plane == plane) return known->start;
    Builder *b = &frame->builder;
    const Blocks *blocks = at->blocks;
    const Bank *bank = &blocks->banks.items[number];
    const Rim *rim = &blocks->stages[bank->producer].rim;
    Expr *turn = tree_plus(b, tree_sub(b, at->z, frame->function.low[Z]), plane + rim->low[Z]);
    Expr *slot = TREE_CALL(b, CALL_SLOT, type_of_form(FORM_COUNT), turn, tree_count(b, bank->depth));
    Expr *row = tree_add(b, tree_times(b, slot, blocks_rows(blocks, bank->producer)),
                         tree_plus(b, tree_sub(b, at->y, frame->function.low[Y]), rim->low[Y]));
    Expr *start = tree_let(b, "ring_row", offset_of(b, row, (int64_t)bank->streams * blocks->pitch));
    VEC_PUSH(b->arena, at->starts, (RingRow){number, plane, start});
    return start;
}

static RowPlace place_in_ring(Row *row, int stream, const AxisMap at[MAX_AXES]) {
    BlockRow *block_row = row->consumer;
    const Blocks *blocks = block_row->blocks;
    Berth berth = blocks->berths[stream];
    const Bank *bank = &blocks->banks.items[berth.bank];
    int64_t within = bank->first + (at[Y].offset * bank->streams + berth.number) * (int64_t)blocks->pitch;
    Expr *start = ring_row(row->frame, block_row, berth.bank, at[Z].offset);
    return (RowPlace){frame_rings(row->frame, bank->storage), tree_plus(&row->frame->builder, start, within)};
}

static void put(Builder *b, Call call, RowPlace place, Expr *x, Expr *value) {
    tree_do(b,
            TREE_CALL(b, call, type_of_form(FORM_VOID), place.pointer, tree_add(b, place.start, x), value));
}

// Rows are whole, so a last vector only runs into their padding.
static void store_vector(Row *row, Cell *cell, Expr **values, bool whole) {
    (void)whole;
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    const BlockRow *at = row->consumer;
    const Stage *stage = &frame->chain->stages.items[row->stage];
    for (int i = 0, stream = stage->first_result; i < stage->kernel->stores.count; i++, stream++)
        if (at->blocks->berths[stream].bank >= 0)
            put(b, CALL_STORE, place_in_ring(row, stream, (AxisMap[MAX_AXES]){0}), cell->index[0], values[i]);
    Scope own = tree_if(b, at->is_own);
    for (int i = 0; i < stage->kernel->stores.count; i++) {
        int into = frame->chain->streams.items[stage->first_result + i].into;
        if (into != NOT_STORED)
            put(b, CALL_STREAM, (RowPlace){frame_array(frame, into), row_start(row, into)}, cell->index[0],
                values[i]);
    }
    tree_close(b, own);
}

// What a stage works out along an axis: the block and its rim, but nothing beyond a face.
static void stage_range(Frame *frame, const Rim *rim, int axis, Expr **from, Expr **to) {
    Builder *b = &frame->builder;
    *from = tree_plus(b, frame->function.low[axis], -rim->low[axis]);
    *to = tree_plus(b, frame->function.high[axis], rim->high[axis]);
    if (frame->program->grid.periodic[axis]) return;
    *from = tree_max(b, *from, tree_count(b, 0));
    *to = tree_min(b, *to, frame_cells(frame, frame->chain->level, axis));
}

static Expr *lies_in_block(Frame *frame, const Rim *rim, int axis, Expr *index) {
    if (rim->low[axis] + rim->high[axis] == 0) return tree_flag(&frame->builder, true);
    return tree_within(&frame->builder, index, frame->function.low[axis], frame->function.high[axis]);
}

static Expr *in_grid(Frame *frame, int axis, Expr *index) {
    if (frame->program->grid.periodic[axis]) index = frame_inside(frame, index, frame->chain->level, axis);
    return tree_let(&frame->builder, frame_axis_name(frame, "i#", axis), index);
}

static void emit_row(Frame *frame, BlockRow *at) {
    Builder *b = &frame->builder;
    const Stage *stage = &frame->chain->stages.items[at->stage];
    const Rim *rim = &at->blocks->stages[at->stage].rim;
    at->is_own = tree_let(
        b, "is_own", tree_and(b, lies_in_block(frame, rim, Y, at->y), lies_in_block(frame, rim, Z, at->z)));
    for (int i = 0; i < stage->kernel->stores.count; i++) {
        int bank = at->blocks->berths[stage->first_result + i].bank;
        if (bank >= 0) ring_row(frame, at, bank, 0);
    }
    Row row = {frame,
               in_grid(frame, Y, at->y),
               in_grid(frame, Z, at->z),
               tree_count(b, 0),
               frame_cells(frame, frame->chain->level, 0),
               .stage = at->stage,
               .consume = store_vector,
               .consumer = at,
               .find_result = place_in_ring};
    row_emit(&row);
}

static void emit_stage(Frame *frame, const Blocks *blocks, int stage, Expr *front) {
    Builder *b = &frame->builder;
    const StageTiming *timing = &blocks->stages[stage];
    tree_comment(
        b, arena_format(b->arena, "stage %d: %s", stage + 1, frame->chain->stages.items[stage].kernel->name));
    BlockRow at = {
        .blocks = blocks, .stage = stage, .z = tree_let(b, "z", tree_plus(b, front, -timing->lag))};
    Expr *from, *to;
    stage_range(frame, &timing->rim, Z, &from, &to);
    Scope needed = tree_if(b, tree_within(b, at.z, from, to));
    stage_range(frame, &timing->rim, Y, &from, &to);
    at.y = tree_for(b, "y", from, to, tree_count(b, 1)).statement->variable;
    emit_row(frame, &at);
    tree_close(b, needed);
}

Function lower_blocks(Arena *arena, const Blocks *blocks) {
    Frame *frame = frame_new(arena, blocks->chain, &blocks->schedule, true);
    Builder *b = &frame->builder;
    int first = 0, last = 0;
    for (const StageTiming *stage = blocks->stages; stage < blocks->stages + blocks->chain->stages.count;
         stage++) {
        lower_to(&first, stage->lag - stage->rim.low[Z]);
        raise_to(&last, stage->lag + stage->rim.high[Z]);
    }
    Scope march = tree_for(b, "front", tree_plus(b, frame->function.low[Z], first),
                           tree_plus(b, frame->function.high[Z], last), tree_count(b, 1));
    for (int stage = 0; stage < blocks->chain->stages.count; stage++)
        emit_stage(frame, blocks, stage, march.statement->variable);
    return frame_finish(frame);
}
