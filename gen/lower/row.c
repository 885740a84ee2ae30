#include "gen/lower/row.h"

#include "core/layout.h"

#include <stdlib.h>
#include <string.h>

// A vector this far beyond a row still lies within an array's margin.
enum { SAFE_OVERHANG = HOST_MARGIN_BYTES / sizeof(double) - 2 * ROW_MULTIPLE };

enum { FEW_STORES = 6, FEW_STREAMS = 4, FURTHER_BYTES = 3072 };

Expr *row_lanes(Frame *frame) {
    return tree_call(&frame->builder, CALL_LANES, type_of_form(FORM_COUNT), 0, NULL);
}

static Expr *span_to(Row *row, int array, int axis, AxisMap map) {
    Frame *frame = row->frame;
    int level = frame->program->arrays.items[array].level;
    Expr *index = frame_map(frame, axis == 1 ? row->y : row->z, map);
    if (map.offset != 0 || level != frame->chain->level) index = frame_inside(frame, index, level, axis);
    return frame_span(frame, array, axis, index);
}

// Declared on first use, so the row's own block must ask for each before any branch does.
static Expr *start_at(Row *row, int array, const AxisMap at[MAX_AXES]) {
    const Array *arrays = row->frame->program->arrays.items;
    Builder *b = &row->frame->builder;
    VEC_EACH (start, row->starts)
        if (arrays[start->array].level == arrays[array].level &&
            arrays[start->array].axes == arrays[array].axes && memcmp(&start->y, &at[1], sizeof *at) == 0 &&
            memcmp(&start->z, &at[2], sizeof *at) == 0)
            return start->offset;
    Expr *offset =
        tree_let(b, "row", tree_add(b, span_to(row, array, 2, at[2]), span_to(row, array, 1, at[1])));
    VEC_PUSH(b->arena, row->starts, (RowStart){array, at[1], at[2], offset});
    return offset;
}

Expr *row_start(Row *row, int array) {
    AxisMap at[MAX_AXES];
    centre_of(row->frame->program, array, at);
    return start_at(row, array, at);
}

// From an array's first cell to just past its last.
static Expr *elements_of(Frame *frame, int array) {
    Builder *b = &frame->builder;
    Expr *elements = tree_count(b, 1);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        Expr *cells = frame_cells(frame, frame->program->arrays.items[array].level, axis);
        elements = tree_add(b, elements, frame_span(frame, array, axis, tree_plus(b, cells, -1)));
    }
    return elements;
}

static ValueType lanes_of(const Array *array) {
    return type_of_form(array->storage == STORAGE_TRUTH ? FORM_TRUTH : FORM_REAL);
}

// Consecutive cells of a row, from `x` on. Unless they are `within` it, they may lie beyond its ends.
static Expr *load_run(Frame *frame, int array, RowPlace row, Expr *x, bool within, bool may_wrap) {
    Builder *b = &frame->builder;
    const Array *of = &frame->program->arrays.items[array];
    Expr *pointer = row.pointer, *start = row.start, *cells = frame_cells(frame, of->level, 0);
    bool wraps = !within && may_wrap && frame->program->grid.periodic[0];
    x = frame_from_window(frame, array, 0, x);
    if (frame->schedule->bare_arrays && !within) {
        Expr *elements = elements_of(frame, array);
        return wraps ? TREE_CALL(b, CALL_LOAD_WRAPPED_BARE, lanes_of(of), pointer, start, x, cells, elements)
                     : TREE_CALL(b, CALL_LOAD_BARE, lanes_of(of), pointer, tree_add(b, start, x), elements);
    }
    if (wraps) return TREE_CALL(b, CALL_LOAD_WRAPPED, lanes_of(of), pointer, start, x, cells);
    return TREE_CALL(b, CALL_LOAD, lanes_of(of), pointer, tree_add(b, start, x));
}

// From the next level up or down, lanes are picked out of whole vectors. Any other read is a gather.
static Expr *load_mapped(Cell *cell, int array, RowPlace row, AxisMap map) {
    Frame *frame = cell->frame;
    Builder *b = &frame->builder;
    const Array *of = &frame->program->arrays.items[array];
    if (map.scale * map.divisor != 2 || abs(map.offset) > ROW_MULTIPLE || of->storage == STORAGE_TRUTH) {
        Expr *indices = frame_inside(frame, frame_map(frame, cell_lanes(cell, 0), map), of->level, 0);
        return TREE_CALL(b, CALL_GATHER, lanes_of(of), row.pointer, row.start,
                         tree_lanes(b, frame_in_window(frame, array, 0, indices)));
    }
    Expr *x = frame_map(frame, cell->index[0], map);
    bool may_wrap = map.offset < 0 || map.offset >= map.scale;
    Expr *first = load_run(frame, array, row, x, false, may_wrap);
    if (map.divisor == 2)
        return TREE_CALL(b, CALL_DOUBLED_LANES, lanes_of(of), first,
                         tree_plus(b, cell->index[0], map.offset));
    Expr *second = load_run(frame, array, row, tree_add(b, x, row_lanes(frame)), false, may_wrap);
    return TREE_CALL(b, CALL_EVEN_LANES, lanes_of(of), first, second);
}

static const Stage *stage_of(const Row *row) {
    return &row->frame->chain->stages.items[row->stage];
}

static bool is_in_memory(const Row *row, int stream) {
    return row->frame->chain->streams.items[stream].producer == FROM_MEMORY;
}

static RowPlace place_of(Row *row, int stream, const AxisMap at[MAX_AXES]) {
    if (!is_in_memory(row, stream)) return row->find_result(row, stream, at);
    int array = row->frame->chain->streams.items[stream].array;
    return (RowPlace){frame_array(row->frame, array), start_at(row, array, at)};
}

static Expr *load_vector(Cell *cell, int array, const AxisMap at[MAX_AXES]) {
    Frame *frame = cell->frame;
    Builder *b = &frame->builder;
    RowPlace row = place_of(cell->visitor, stage_of(cell->visitor)->stream_of[array], at);
    if (at[0].scale != 1 || at[0].divisor != 1) return load_mapped(cell, array, row, at[0]);
    Expr *x = tree_plus(b, cell->index[0], at[0].offset);
    bool is_checked = frame->schedule->bare_arrays || frame->program->grid.periodic[0];
    // The calm stretch keeps only the stencil's reads inside the row.
    bool within = cell->calm[0] && (at[0].offset == 0 || is_stencil_read(frame->chain, array, at));
    if (!within && !is_checked && abs(at[0].offset) > SAFE_OVERHANG)
        x = tree_min(b, tree_max(b, x, tree_count(b, -ROW_MULTIPLE)),
                     frame_cells(frame, frame->program->arrays.items[array].level, 0));
    return load_run(frame, array, row, x, within, at[0].offset != 0);
}

static void declare_starts(Row *row, const Stage *stage) {
    VEC_EACH (read, stage->reads) place_of(row, read->stream, read->at);
    VEC_EACH (store, stage->kernel->stores) row_start(row, store->into);
}

// With few arrays coming from memory, each must be asked for further ahead to keep enough lines on their way.
static Expr *further_ahead(Row *row, const Stage *stage, int array) {
    Builder *b = &row->frame->builder;
    if (!row->streaming || stage->cost.footprints.count > FEW_STREAMS) return tree_count(b, 0);
    int elements = FURTHER_BYTES / storage_bytes(row->frame->program->arrays.items[array].storage);
    return tree_op(b, OP_SELECT, row->streaming, tree_count(b, elements), tree_count(b, 0));
}

// Of each array, only the read that is furthest ahead misses the cache.
static void prefetch(Row *row, const Stage *stage, Expr *x) {
    Builder *b = &row->frame->builder;
    VEC_EACH (footprint, stage->cost.footprints) {
        const Read *first = NULL;
        VEC_EACH (read, footprint->reads) {
            int ahead = first ? read->at[2].offset - first->at[2].offset : 1;
            if (read->plain && (ahead > 0 || (ahead == 0 && read->at[1].offset > first->at[1].offset)))
                first = read;
        }
        if (!first || !is_stencil_read(row->frame->chain, footprint->array, first->at)) continue;
        int stream = stage->stream_of[footprint->array];
        if (!is_in_memory(row, stream)) continue;
        int array = row->frame->chain->streams.items[stream].array;
        tree_do(
            b, TREE_CALL(
                   b, CALL_PREFETCH, type_of_form(FORM_VOID), frame_array(row->frame, array),
                   tree_add(b, tree_add(b, start_at(row, array, first->at), further_ahead(row, stage, array)),
                            frame_from_window(row->frame, array, 0, x))));
    }
}

// The cells along x that need no guard, no wrapping and no box; none if the row itself is near a face.
static void calm_stretch(Row *row, const Stage *stage, Expr **from, Expr **to) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    bool boxed = stage->box != BOX_RANGE;
    Expr *calm = tree_flag(b, true);
    for (int axis = 1; axis < MAX_AXES; axis++) {
        Expr *index = axis == 1 ? row->y : row->z, *cells = frame_cells(frame, frame->chain->level, axis);
        if (stage->faces.low[axis] + stage->faces.high[axis] > 0)
            calm = tree_and(b, calm,
                            tree_within(b, index, tree_count(b, stage->faces.low[axis]),
                                        tree_plus(b, cells, -stage->faces.high[axis])));
        if (boxed)
            calm = tree_and(b, calm, frame_box_holds(frame, row->stage, axis, index, tree_plus(b, index, 1)));
    }
    *from = tree_max(b, row->low, tree_count(b, stage->reach.low[0]));
    *to = tree_min(b, row->high,
                   tree_plus(b, frame_cells(frame, frame->chain->level, 0), -stage->reach.high[0]));
    if (boxed && kernel_has_box(stage->kernel, 0)) {
        *from = tree_max(b, *from, frame_box(frame, row->stage, 0, false));
        *to = tree_min(b, *to, frame_box(frame, row->stage, 0, true));
    }
    *from = tree_let(b, "calm_from", *from);
    *to = tree_let(b, "calm_to", tree_op(b, OP_SELECT, calm, *to, tree_count(b, 0)));
}

static void break_if(Builder *b, Expr *condition) {
    Scope scope = tree_if(b, condition);
    tree_statement(b, (Statement){.kind = STATEMENT_BREAK});
    tree_close(b, scope);
}

static Cell cell_at(Row *row, Expr *x) {
    return (Cell){.frame = row->frame,
                  .stage = row->stage,
                  .index = {x, row->y, row->z},
                  .load = load_vector,
                  .visitor = row};
}

static void emit_calm_loop(Row *row, const Stage *stage, Expr *x, Expr *to) {
    Builder *b = &row->frame->builder;
    Expr *next = tree_add(b, x, row_lanes(row->frame));
    Scope loop = tree_while(b, tree_at_most(b, next, to));
    Cell cell = cell_at(row, x);
    cell.calm[0] = cell.calm[1] = cell.calm[2] = true;
    break_if(b, cell_rough(&cell));
    cell.smooth = true;
    prefetch(row, stage, x);
    row->consume(row, &cell, cell_values(&cell), true);
    tree_assign(b, x, next);
    tree_close(b, loop);
}

// With a branch before its stores, a loop would hold all its results at once, and run out of registers.
static void emit_calm_loops(Row *row, const Stage *stage, Expr *x, Expr *from, Expr *to) {
    Builder *b = &row->frame->builder;
    Expr *streaming = row->streaming;
    Scope started = tree_if(b, tree_at_most(b, from, x));
    if (streaming && stage->kernel->stores.count > FEW_STORES) {
        Scope streams = tree_if(b, streaming);
        row->streaming = tree_flag(b, true);
        emit_calm_loop(row, stage, x, to);
        tree_else(b, streams);
        row->streaming = tree_flag(b, false);
        emit_calm_loop(row, stage, x, to);
        tree_close(b, streams);
        row->streaming = streaming;
    } else {
        emit_calm_loop(row, stage, x, to);
    }
    break_if(b, tree_at_most(b, row->high, x));
    tree_close(b, started);
}

// A second, plain copy of the body pays only if the first has work that it can leave out.
static bool has_calm_version(const Frame *frame, const Stage *stage) {
    const Program *program = frame->program;
    const Kernel *kernel = stage->kernel;
    if (kernel->rough != NO_NODE && graph_node(&program->graph, kernel->rough)->op == OP_CONST) return false;
    return stage->cost.guards > 0 || stage->box != BOX_RANGE || kernel->rough_covers_where ||
           stage->reach.low[0] + stage->reach.high[0] > 0 || frame->schedule->bare_arrays;
}

// Vectors start where stores are aligned.
static Expr *first_x(Row *row, const Kernel *kernel) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    if (!frame->schedule->bare_arrays || !kernel->stores.count || !(frame->chain->axes & 1))
        return tree_mul(b, tree_op(b, OP_DIV, row->low, row_lanes(frame), NULL), row_lanes(frame));
    int into = kernel->stores.items[0].into;
    return TREE_CALL(b, CALL_FIRST_ALIGNED, type_of_form(FORM_COUNT), frame_array(frame, into),
                     row_start(row, into), row->low, row->high);
}

void row_emit(Row *row) {
    Builder *b = &row->frame->builder;
    const Stage *stage = stage_of(row);
    declare_starts(row, stage);
    Expr *from, *to, *lanes = row_lanes(row->frame);
    calm_stretch(row, stage, &from, &to);
    Expr *x = tree_var(b, "x", first_x(row, stage->kernel));
    Scope loop = tree_while(b, tree_less(b, x, row->high));
    if (has_calm_version(row->frame, stage)) emit_calm_loops(row, stage, x, from, to);
    Cell cell = cell_at(row, x);
    prefetch(row, stage, x);
    row->consume(row, &cell, cell_values(&cell), false);
    tree_assign(b, x, tree_add(b, x, lanes));
    tree_close(b, loop);
}
