// Stores on the CPU: blocks of rows, each marched along z so that its planes stay in cache.
#include "core/layout.h"
#include "gen/lower/lower.h"
#include "gen/lower/row.h"

typedef struct {
    Expr *writable_high; // along x: `high`, or the end of the row's padding
} Storing;

static bool is_read(const Frame *frame, int array) {
    VEC_EACH (stream, frame->chain->streams)
        if (stream->in_place && stream->array == array) return true;
    return false;
}

// The line at a bare row's end is only partly stored, so it cannot be streamed and has to be fetched.
static void prefetch_next_end(Row *row, int array) {
    Builder *b = &row->frame->builder;
    Expr *next_row = tree_add(b, row_start(row, array), frame_span(row->frame, array, 1, tree_count(b, 1)));
    tree_do(b, TREE_CALL(b, CALL_PREFETCH_PART, type_of_form(FORM_VOID), frame_array(row->frame, array),
                         tree_add(b, next_row, tree_plus(b, row->high, -1))));
}

// A line that was just read is in cache already, so streaming it out would gain nothing.
static void store_all(Row *row, Cell *cell, Expr **values, Call call) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    const Kernel *kernel = frame->chain->stages.items[0].kernel;
    Expr *x = cell->index[0];
    for (int i = 0; i < kernel->stores.count; i++) {
        int into = kernel->stores.items[i].into;
        Expr *offset = tree_add(b, row_start(row, into),
                                frame->chain->axes & 1 ? frame_from_window(frame, into, 0, x)
                                                       : tree_sub(b, x, row->low));
        Expr *arguments[] = {frame_array(frame, into), offset, values[i], tree_sub(b, row->low, x),
                             tree_sub(b, row->high, x)};
        if (call == CALL_STORE && !is_read(frame, into))
            tree_do(b, tree_call(b, CALL_PREFETCH_TO_WRITE, type_of_form(FORM_VOID), 2, arguments));
        if (call == CALL_STORE_PART && frame->schedule->bare_arrays) prefetch_next_end(row, into);
        Call chosen = call == CALL_STREAM && is_read(frame, into) ? CALL_STORE : call;
        if (chosen == CALL_STREAM && frame->schedule->bare_arrays) chosen = CALL_STREAM_BARE;
        tree_do(b, tree_call(b, chosen, type_of_form(FORM_VOID), call == CALL_STORE_PART ? 5 : 3, arguments));
    }
}

static void store_vector(Row *row, Cell *cell, Expr **values, bool whole) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    const Storing *storing = row->consumer;
    Expr *x = cell->index[0];
    Expr *fits = tree_and(b, tree_at_most(b, row->low, x),
                          tree_at_most(b, tree_add(b, x, row_lanes(frame)), storing->writable_high));
    Scope full = tree_if(b, !(frame->chain->axes & 1) ? tree_flag(b, false)
                            : whole                   ? tree_flag(b, true)
                                                      : fits);
    Scope streaming = tree_if(b, row->streaming);
    store_all(row, cell, values, CALL_STREAM);
    tree_else(b, streaming);
    store_all(row, cell, values, CALL_STORE);
    tree_close(b, streaming);
    tree_else(b, full);
    store_all(row, cell, values, CALL_STORE_PART);
    tree_close(b, full);
}

Function lower_rows(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Frame *frame = frame_new(arena, chain, schedule, true);
    Builder *b = &frame->builder;
    Expr **low = frame->function.low, **high = frame->function.high, *one = tree_count(b, 1);
    frame->function.grain[0] = 4 * ROW_MULTIPLE; // a cache line even of truths

    Expr *ends_row = tree_op(b, OP_EQ, high[0], frame_cells(frame, chain->level, 0), NULL);
    Expr *padded = tree_plus(b, high[0], schedule->bare_arrays ? 0 : ROW_MULTIPLE);
    Storing storing = {tree_let(b, "writable_high", tree_op(b, OP_SELECT, ends_row, padded, high[0]))};
    Row row = {frame,   tree_count(b, 0),        tree_count(b, 0),    low[0],
               high[0], .consume = store_vector, .consumer = &storing};

    row.streaming = frame_count(frame, PARAMETER_STREAMING, 0);

    Expr *first_y = low[1], *end_y = high[1];
    if (chain->program->grid.dims == 3) {
        Expr *rows = frame_count(frame, PARAMETER_TILE, 1);
        first_y = tree_for(b, "block_y", low[1], high[1], rows).statement->variable;
        end_y =
            tree_let(b, "block_end", tree_add(b, first_y, tree_min(b, rows, tree_sub(b, high[1], first_y))));
        row.z = tree_for(b, "z", low[2], high[2], one).statement->variable;
    }
    if (chain->program->grid.dims >= 2) row.y = tree_for(b, "y", first_y, end_y, one).statement->variable;
    row_emit(&row);
    return frame_finish(frame);
}
