// Reductions on the CPU: a thread takes whole pieces.
#include "gen/lower/common/reduce.h"

#include "gen/lower/cpu/cpu.h"
#include "gen/lower/cpu/row.h"

static void accumulate_vector(Row *row, Cell *cell, Expr **values, bool whole) {
    const ReducePiece *piece = row->consumer;
    Builder *b = &row->frame->builder;
    if (row_store_count(row)) row_store(row, cell, values, whole);
    values += row_store_count(row);
    Expr *counts = whole ? tree_flag(b, true)
                         : tree_let(b, "in_piece", tree_within(cell_lanes(cell, 0), row->low, row->high));
    for (int i = 0; i < piece->kernel->reductions.count; i++) {
        Expr *neutral = reduction_identity(b, piece->kernel->reductions.items[i].kind, FORM_REAL);
        TREE_DO(b, CALL_ACCUMULATE, piece_kind(piece, i), piece->sums, sum_place(i, cell->index[0]),
                tree_select(counts, values[i], neutral));
    }
}

static void write_columns(const ReducePiece *piece) {
    Builder *b = &piece->frame->builder;
    Scope loop = tree_for(b, "column", piece->low[0], piece->high[0], tree_count(b, 1));
    Expr *x = loop.statement->variable;
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        piece_write(piece, i, NULL, x, tree_read(piece->sums, sum_place(i, x), 1));
    tree_close(b, loop);
}

static void carry_lanes_on(const ReducePiece *piece) {
    Builder *b = &piece->frame->builder;
    Scope loop = tree_for(b, "lane", tree_count(b, 0), tree_count(b, REDUCE_LANES), tree_count(b, 1));
    Expr *lane = loop.statement->variable;
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        piece_carry_on(piece, i, lane, tree_read(piece->sums, tree_plus(lane, REDUCE_LANES * i), 1));
    tree_close(b, loop);
}

Function lower_cpu_reduction(Arena *arena, const Chain *chain, const Schedule *schedule) {
    ReducePiece made = piece_new(arena, chain, schedule, true), *piece = &made;
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    Expr *one = tree_count(b, 1);
    for (int axis = frame->grid->dims - 1; axis >= 0; axis--) {
        Expr *low = frame->function.low[axis], *high = frame->function.high[axis];
        Expr *end = tree_plus(piece_number(piece, axis, tree_plus(high, -1)), 1);
        Scope loop =
            tree_for(b, frame_axis_name(frame, "piece_#", axis), piece_number(piece, axis, low), end, one);
        piece_place(piece, axis, loop.statement->variable, low, high);
        frame->function.grain[axis] = frame->schedule->tile[axis];
    }
    Scope clear = tree_for(b, "lane", tree_count(b, 0), tree_count(b, REDUCE_LANES), one);
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        TREE_DO(b, CALL_WRITE, piece->sums, tree_plus(clear.statement->variable, REDUCE_LANES * i),
                piece_starting_sum(piece, i, clear.statement->variable));
    tree_close(b, clear);

    Expr *index[MAX_AXES];
    Scope rows = piece_each_row(piece, index);
    Row row = {frame,
               index[1],
               index[2],
               piece->low[0],
               piece->high[0],
               .consume = accumulate_vector,
               .consumer = piece};
    if (piece->kernel->stores.count) row_prepare_stores(&row);
    row_emit(&row);
    tree_close(b, rows);
    if (piece_carries(piece)) carry_lanes_on(piece);
    if (piece->kernel->kept_axes & 1)
        write_columns(piece);
    else
        piece_write_folded(piece);
    return frame_finish(frame);
}
