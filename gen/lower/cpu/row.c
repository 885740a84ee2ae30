#include "gen/lower/cpu/row.h"

#include "core/ir/layout.h"

enum { SHORT_LOOP = 16 }; // instructions

Expr *row_lanes(Frame *frame) {
    return tree_call(frame->builder.arena, CALL_LANES, COUNT_TYPE, 0, NULL);
}

const Stage *row_stage(const Row *row) {
    return &row->frame->stages[row->stage];
}

int row_store_count(const Row *row) {
    return row_stage(row)->kernel->stores.count;
}

static Expr *index_along(Row *row, int axis) {
    return tree_plus(axis == 1 ? row->y : row->z, axis == cut_axis(row->frame->program) ? row->ahead : 0);
}

// Whether the row is clear of the faces and inside the box.
static Expr *is_interior(Row *row) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    const Stage *stage = row_stage(row);
    Expr *interior = tree_flag(b, true);
    for (int axis = 1; axis < MAX_AXES; axis++) {
        Expr *index = index_along(row, axis), *cells = frame_cells(frame, frame->level, axis);
        if (stage->faces.low[axis] + stage->faces.high[axis] > 0)
            interior = tree_and(interior, tree_within(index, tree_count(b, stage->faces.low[axis]),
                                                      tree_plus(cells, -stage->faces.high[axis])));
        if (stage->box != BOX_RANGE)
            interior =
                tree_and(interior, frame_box_holds(frame, row->stage, axis, index, tree_plus(index, 1)));
    }
    return interior;
}

// The cells along x that need no guard, no wrapping and no box; none unless the row is `interior`.
static RowRange interior_range(Row *row, Expr *interior) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    const Stage *stage = row_stage(row);
    Expr *from = tree_max(row->low, tree_count(b, row_margin(row, false)));
    Expr *to = tree_min(row->high, tree_plus(frame_cells(frame, frame->level, 0), -row_margin(row, true)));
    if (stage->box != BOX_RANGE && kernel_has_box(stage->kernel, 0)) {
        from = tree_max(from, frame_box(frame, row->stage, 0, false));
        to = tree_min(to, frame_box(frame, row->stage, 0, true));
    }
    if (row->lines.from) {
        from = tree_max(from, row->lines.from);
        to = tree_min(to, row->lines.to);
    }
    from = tree_let(b, "interior_from", from);
    return (RowRange){from, tree_let(b, "interior_to", tree_select(interior, to, tree_count(b, 0)))};
}

static void break_if(Builder *b, Expr *condition) {
    TREE_IF (b, condition) tree_keyword(b, STATEMENT_BREAK);
}

static Cell cell_at(Row *row, Expr *x, bool interior) {
    return (Cell){.frame = row->frame,
                  .stage = row->stage,
                  .index = {x, index_along(row, 1), index_along(row, 2)},
                  .interior = {interior, interior, interior},
                  .load = row_load,
                  .visitor = row};
}

// All of the rows' loads come before any of their stores, so that the compiler may share them.
static void emit_interior_loop(Row *rows, int count, Expr *x, Expr *to) {
    Builder *b = &rows->frame->builder;
    Expr *next = tree_add(x, row_lanes(rows->frame)), *clear_to = NULL, **values[2];
    Cell cells[2];
    for (int i = 0; i < count; i++) clear_to = row_clear_until(&rows[i], x, clear_to ? clear_to : to);
    Scope loop = tree_while(b, clear_to ? tree_less(x, clear_to) : tree_at_most(next, to));
    for (int i = 0; i < count; i++) {
        cells[i] = cell_at(&rows[i], x, true);
        if (!clear_to) break_if(b, cell_near_mask(&cells[i]));
        cells[i].is_clear = true;
        row_prefetch(&rows[i], x);
    }
    for (int i = 0; i < count; i++) values[i] = cell_values(&cells[i]);
    for (int i = 0; i < count; i++) rows->consume(&rows[i], &cells[i], values[i], true);
    tree_assign(b, x, next);
    tree_close(b, loop);
}

// A branch on the kind of store would be much of a short loop. A long one would hold all its results until
// then, and run out of registers.
static bool needs_loop_for_each_store(const Row *row) {
    if (!row->nontemporal || row->nontemporal->kind == EXPR_CONSTANT) return false;
    return row_holds_lines(row) || row_stores_late(row) || row_stage(row)->cost.instructions <= SHORT_LOOP;
}

static void emit_interior_loops(Row *row, Expr *x, Expr *to) {
    Builder *b = &row->frame->builder;
    Expr *nontemporal = row->nontemporal;
    if (!needs_loop_for_each_store(row)) {
        emit_interior_loop(row, 1, x, to);
        return;
    }
    Scope bypasses = tree_if(b, nontemporal);
    row->nontemporal = tree_flag(b, true);
    if (row_stores_late(row)) row_start_late_stores(row, x);
    emit_interior_loop(row, 1, x, to);
    if (row->late) row_end_late_stores(row, x);
    tree_else(b, bypasses);
    row->nontemporal = tree_flag(b, false);
    emit_interior_loop(row, 1, x, to);
    tree_close(b, bypasses);
    row->nontemporal = nontemporal;
}

// A second, plain copy of the body pays only if the first has work that it can leave out.
static bool has_interior_version(const Frame *frame, const Stage *stage) {
    const Program *program = frame->program;
    const Kernel *kernel = stage->kernel;
    if (kernel->near_mask != NO_NODE && graph_node(&program->graph, kernel->near_mask)->op == OP_CONST)
        return false;
    return stage->cost.guards > 0 || stage->box != BOX_RANGE || kernel->near_mask_covers_where ||
           stage->reach.low[0] + stage->reach.high[0] > 0 ||
           (frame->schedule->caller_owned && stage->reads.count > 0);
}

// Vectors start where stores are aligned. This is the one that holds `x`, which is at least `low`.
static Expr *vector_of(Row *row, Expr *x) {
    Expr *within = tree_div(tree_sub(x, row->first_line), row_lanes(row->frame));
    return tree_add(row->first_line, tree_mul(within, row_lanes(row->frame)));
}

static void emit_guarded_vector(Row *row, Expr *x) {
    Cell cell = cell_at(row, x, false);
    row_declare_wrapped_starts(row, x);
    row_prefetch(row, x);
    row->consume(row, &cell, cell_values(&cell), false);
    tree_assign(&row->frame->builder, x, tree_add(x, row_lanes(row->frame)));
}

static void emit_interior_part(Row *row, Expr *x, RowRange interior) {
    Builder *b = &row->frame->builder;
    TREE_IF (b, tree_at_most(interior.from, x)) {
        if (row->done.from) {
            Expr *stop = tree_min(interior.to, row->done.from);
            interior.to = tree_let(b, "stop", tree_select(tree_less(x, row->done.to), stop, interior.to));
        }
        emit_interior_loops(row, x, interior.to);
        break_if(b, tree_at_most(row->high, x));
    }
}

void row_emit(Row *row) {
    Builder *b = &row->frame->builder;
    row_declare_starts(row);
    row_declare_lines(row);
    row_prefetch_far_end(row);
    RowRange interior = interior_range(row, is_interior(row));
    Expr *x = tree_var(b, "x", vector_of(row, row->low));
    Scope loop = tree_while(b, tree_less(x, row->high));
    if (has_interior_version(row->frame, row_stage(row))) emit_interior_part(row, x, interior);
    Scope is_done =
        tree_if(b, row->done.from ? tree_within(x, row->done.from, row->done.to) : tree_flag(b, false));
    if (row->done.from) tree_assign(b, x, row->done.to);
    tree_else(b, is_done);
    emit_guarded_vector(row, x);
    tree_close(b, loop);
}

void row_emit_pair(Row *row) {
    Builder *b = &row->frame->builder;
    row_declare_starts(row);
    row_declare_lines(row);
    Row pair[2] = {*row, *row};
    pair[1].ahead = 1;
    row_declare_starts(&pair[1]); // it reuses those that it shares with the first
    RowRange interior = interior_range(row, tree_and(is_interior(&pair[0]), is_interior(&pair[1])));
    tree_assign(b, row->done.from,
                vector_of(row, tree_plus(tree_add(interior.from, row_lanes(row->frame)), -1)));
    tree_assign(b, row->done.to, row->done.from);
    emit_interior_loop(pair, 2, row->done.to, interior.to);
}
