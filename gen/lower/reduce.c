// Reductions, piece by piece in the order that core/ir/abi.h fixes.
#include "core/ir/layout.h"
#include "gen/lower/cpu/row.h"
#include "gen/lower/lower.h"

enum { LOADS_IN_FLIGHT = 8, SHORT_BODY = 16 };

typedef struct {
    Frame *frame;
    const Kernel *kernel;
    Expr *number[MAX_AXES];
    Expr *low[MAX_AXES], *high[MAX_AXES];
    Expr *sums; // REDUCE_LANES accumulators for each reduction in turn
} Piece;

static Expr *kind_of(const Piece *piece, int reduction) {
    return tree_count(&piece->frame->builder, piece->kernel->reductions.items[reduction].kind);
}

static Expr *piece_of(const Piece *piece, int axis, Expr *index) {
    Builder *b = &piece->frame->builder;
    return tree_op(b, OP_DIV, index, tree_count(b, piece->frame->schedule->tile[axis]), NULL);
}

static void set_bounds(Piece *piece, int axis, Expr *number, Expr *low, Expr *high) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    int cells = frame->schedule->tile[axis];
    Expr *start = tree_times(b, number, cells);
    piece->number[axis] = number;
    piece->low[axis] = tree_let(b, frame_axis_name(frame, "piece_low_#", axis), tree_max(b, start, low));
    piece->high[axis] = tree_let(b, frame_axis_name(frame, "piece_high_#", axis),
                                 tree_min(b, tree_plus(b, start, cells), high));
}

static void declare_sums(Piece *piece, bool shared) {
    Builder *b = &piece->frame->builder;
    ValueType type = {.form = FORM_POINTER, .storage = STORAGE_F64, .writable = true, .shared = shared};
    piece->sums = tree_variable(b, type, "sums");
    tree_statement(b, (Statement){.kind = STATEMENT_ARRAY,
                                  .variable = piece->sums,
                                  .count = REDUCE_LANES * piece->kernel->reductions.count});
}

static void write_sum(Builder *b, Expr *pointer, Expr *offset, Expr *sum) {
    tree_do(b, TREE_CALL(b, CALL_WRITE, type_of_form(FORM_VOID), pointer, offset, sum));
}

// Among the pieces that the whole launch touches.
static Expr *piece_ordinal(const Piece *piece) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    Expr *ordinal = tree_constant(b, FORM_WIDE, 0);
    for (int axis = frame->program->grid.dims - 1; axis >= 0; axis--) {
        Expr *first = piece_of(piece, axis, frame_box(frame, 0, axis, false));
        Expr *last = piece_of(piece, axis, tree_plus(b, frame_box(frame, 0, axis, true), -1));
        Expr *before = tree_mul(b, ordinal, tree_plus(b, tree_sub(b, last, first), 1));
        ordinal = tree_add(b, before, tree_cast(b, FORM_WIDE, tree_sub(b, piece->number[axis], first)));
    }
    return tree_let(b, "piece", ordinal);
}

// To the partials, or to the target array's cell at `x`.
static void write_result(const Piece *piece, int reduction, Expr *ordinal, Expr *x, Expr *sum) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    if (!piece->kernel->kept_axes) {
        Expr *offset = tree_plus(b, tree_times(b, ordinal, piece->kernel->reductions.count), reduction);
        write_sum(b, frame_partials(frame), offset, sum);
        return;
    }
    int array = piece->kernel->reductions.items[reduction].target;
    Expr *row =
        tree_add(b, frame_span(frame, array, 2, piece->low[2]), frame_span(frame, array, 1, piece->low[1]));
    write_sum(b, frame_array(frame, array), tree_add(b, row, frame_span(frame, array, 0, x)), sum);
}

static void write_folded(const Piece *piece) {
    Builder *b = &piece->frame->builder;
    Expr *ordinal = piece_ordinal(piece);
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        write_result(piece, i, ordinal, piece->low[0],
                     TREE_CALL(b, CALL_FOLD, type_of_form(FORM_SUM), kind_of(piece, i), piece->sums,
                               tree_count(b, REDUCE_LANES * i)));
}

// ---- Accumulators that go on from one window to the next

static bool carries(const Piece *piece) {
    return piece->frame->chain->addressing.windows &&
           reduces_across_cuts(piece->frame->program, piece->kernel);
}

static Expr *carried_at(const Piece *piece, int reduction, Expr *lane) {
    Builder *b = &piece->frame->builder;
    Expr *first =
        tree_times(b, piece_ordinal(piece), (int64_t)REDUCE_LANES * piece->kernel->reductions.count);
    return tree_add(b, tree_plus(b, first, (int64_t)REDUCE_LANES * reduction), lane);
}

static Expr *read_sum(Builder *b, Expr *pointer, Expr *offset) {
    ValueType element = {.form = FORM_PACK, .storage = STORAGE_F64, .width = 1};
    return TREE_CALL(b, CALL_READ, element, pointer, offset);
}

static Expr *starting_sum(const Piece *piece, int reduction, Expr *lane) {
    Builder *b = &piece->frame->builder;
    if (!carries(piece))
        return reduction_identity(b, piece->kernel->reductions.items[reduction].kind, FORM_SUM);
    return tree_cast(b, FORM_SUM,
                     read_sum(b, frame_partials(piece->frame), carried_at(piece, reduction, lane)));
}

static void carry_on(const Piece *piece, int reduction, Expr *lane, Expr *sum) {
    write_sum(&piece->frame->builder, frame_partials(piece->frame), carried_at(piece, reduction, lane), sum);
}

// ---- Visiting cells

// Opens the loops over a piece's planes and rows, and returns the outer one.
static Scope each_row(const Piece *piece, Expr *index[MAX_AXES]) {
    Builder *b = &piece->frame->builder;
    Scope outer = {.outer = b->block};
    for (int axis = MAX_AXES - 1; axis > 0; axis--) {
        index[axis] = piece->low[axis];
        if (piece->frame->schedule->tile[axis] > 1 && axis < piece->frame->program->grid.dims)
            index[axis] = tree_for(b, frame_axis_name(piece->frame, "#", axis), piece->low[axis],
                                   piece->high[axis], tree_count(b, 1))
                              .statement->variable;
    }
    return outer;
}

static Expr *accumulator_of(Builder *b, int reduction, Expr *x) {
    Expr *lane = TREE_CALL(b, CALL_SLOT, type_of_form(FORM_COUNT), x, tree_count(b, REDUCE_LANES));
    return tree_plus(b, lane, REDUCE_LANES * reduction);
}

// ---- The CPU: a thread takes whole pieces

static void accumulate_vector(Row *row, Cell *cell, Expr **values, bool whole) {
    const Piece *piece = row->consumer;
    Builder *b = &row->frame->builder;
    Expr *counts = whole ? tree_flag(b, true)
                         : tree_let(b, "in_piece", tree_within(b, cell_lanes(cell, 0), row->low, row->high));
    for (int i = 0; i < piece->kernel->reductions.count; i++) {
        Expr *neutral = reduction_identity(b, piece->kernel->reductions.items[i].kind, FORM_REAL);
        tree_do(b, TREE_CALL(b, CALL_ACCUMULATE, type_of_form(FORM_VOID), kind_of(piece, i), piece->sums,
                             accumulator_of(b, i, cell->index[0]),
                             tree_op(b, OP_SELECT, counts, values[i], neutral)));
    }
}

static void write_columns(const Piece *piece) {
    Builder *b = &piece->frame->builder;
    Scope loop = tree_for(b, "column", piece->low[0], piece->high[0], tree_count(b, 1));
    Expr *x = loop.statement->variable;
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        write_result(piece, i, NULL, x, read_sum(b, piece->sums, accumulator_of(b, i, x)));
    tree_close(b, loop);
}

static void carry_lanes_on(const Piece *piece) {
    Builder *b = &piece->frame->builder;
    Scope loop = tree_for(b, "lane", tree_count(b, 0), tree_count(b, REDUCE_LANES), tree_count(b, 1));
    Expr *lane = loop.statement->variable;
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        carry_on(piece, i, lane, read_sum(b, piece->sums, tree_plus(b, lane, REDUCE_LANES * i)));
    tree_close(b, loop);
}

static void reduce_on_host(Piece *piece) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    Expr *one = tree_count(b, 1);
    declare_sums(piece, false);
    for (int axis = frame->program->grid.dims - 1; axis >= 0; axis--) {
        Expr *low = frame->function.low[axis], *high = frame->function.high[axis];
        Expr *end = tree_plus(b, piece_of(piece, axis, tree_plus(b, high, -1)), 1);
        Scope loop =
            tree_for(b, frame_axis_name(frame, "piece_#", axis), piece_of(piece, axis, low), end, one);
        set_bounds(piece, axis, loop.statement->variable, low, high);
        frame->function.grain[axis] = frame->schedule->tile[axis];
    }
    Scope clear = tree_for(b, "lane", tree_count(b, 0), tree_count(b, REDUCE_LANES), one);
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        write_sum(b, piece->sums, tree_plus(b, clear.statement->variable, REDUCE_LANES * i),
                  starting_sum(piece, i, clear.statement->variable));
    tree_close(b, clear);

    Expr *index[MAX_AXES];
    Scope rows = each_row(piece, index);
    row_emit(&(Row){frame, index[1], index[2], piece->low[0], piece->high[0], .consume = accumulate_vector,
                    .consumer = piece});
    tree_close(b, rows);
    if (carries(piece)) carry_lanes_on(piece);
    if (piece->kernel->kept_axes & 1)
        write_columns(piece);
    else
        write_folded(piece);
}

// ---- A GPU: a group takes one piece, and each of its threads is one accumulator

static void accumulate_cells(const Piece *piece, Expr *first_x, Expr **sums) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    Cell cell = {.frame = frame, .load = cell_load_direct};
    Scope rows = each_row(piece, cell.index);
    Statement *loop = tree_for(b, "x", first_x, piece->high[0], tree_count(b, REDUCE_LANES)).statement;
    const KernelCost *cost = &frame->chain->stages.items[0].cost;
    if (cost->guards == 0 && cost->loads + cost->instructions <= SHORT_BODY) loop->count = LOADS_IN_FLIGHT;
    cell.index[0] = loop->variable;
    cell.within_grid = true;
    Expr **values = cell_values(&cell);
    for (int i = 0; i < piece->kernel->reductions.count; i++)
        tree_assign(b, sums[i],
                    TREE_CALL(b, CALL_COMBINE, type_of_form(FORM_SUM), kind_of(piece, i), sums[i],
                              tree_cast(b, FORM_SUM, values[i])));
    tree_close(b, rows);
}

static void reduce_on_device(Piece *piece) {
    Frame *frame = piece->frame;
    Builder *b = &frame->builder;
    int count = piece->kernel->reductions.count;
    ValueType whole = type_of_form(FORM_COUNT);
    frame->function.threads = REDUCE_LANES;
    declare_sums(piece, true);
    for (int axis = 0; axis < frame->program->grid.dims; axis++) {
        Expr *number = tree_add(b, TREE_CALL(b, CALL_GROUP, whole, tree_count(b, axis)),
                                frame_count(frame, PARAMETER_FIRST_TILE, axis));
        set_bounds(piece, axis, tree_let(b, frame_axis_name(frame, "piece_#", axis), number),
                   frame_box(frame, 0, axis, false), frame_box(frame, 0, axis, true));
    }
    Expr *lane = tree_let(b, "lane", TREE_CALL(b, CALL_THREAD, whole, tree_count(b, 0)));
    Expr *first_x = tree_let(
        b, "first_x", tree_add(b, piece->low[0], accumulator_of(b, 0, tree_sub(b, lane, piece->low[0]))));
    Expr **sums = ARENA_NEW(b->arena, Expr *, count);
    for (int i = 0; i < count; i++) sums[i] = tree_var(b, "sum", starting_sum(piece, i, lane));
    accumulate_cells(piece, first_x, sums);
    for (int i = 0; carries(piece) && i < count; i++) carry_on(piece, i, lane, sums[i]);

    if (piece->kernel->kept_axes & 1) {
        tree_if(b, tree_less(b, first_x, piece->high[0]));
        for (int i = 0; i < count; i++) write_result(piece, i, NULL, first_x, sums[i]);
        return;
    }
    for (int i = 0; i < count; i++) write_sum(b, piece->sums, tree_plus(b, lane, REDUCE_LANES * i), sums[i]);
    tree_statement(b, (Statement){.kind = STATEMENT_BARRIER});
    tree_if(b, tree_op(b, OP_EQ, lane, tree_count(b, 0), NULL));
    write_folded(piece);
}

Function lower_reduction(Arena *arena, const Chain *chain, const Schedule *schedule, bool on_host) {
    Piece piece = {.frame = frame_new(arena, chain, schedule, on_host),
                   .kernel = chain->stages.items[0].kernel};
    for (int axis = 0; axis < MAX_AXES; axis++) piece.low[axis] = tree_count(&piece.frame->builder, 0);
    if (on_host)
        reduce_on_host(&piece);
    else
        reduce_on_device(&piece);
    return frame_finish(piece.frame);
}
