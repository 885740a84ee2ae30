// What a row reads: where its neighbours start, and vectors of them.
#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "gen/lower/cpu/row.h"

#include <stdlib.h>

// A vector this far beyond a row still lies within an array's margin.
enum { SAFE_OVERHANG = HOST_MARGIN_BYTES / sizeof(double) - 2 * ROW_MULTIPLE };

static Expr *span_to(Row *row, int array, int axis, AxisMap map) {
    Frame *frame = row->frame;
    int level = frame->arrays[array].level;
    Expr *index = frame_map(frame, axis == 1 ? row->y : row->z, map);
    if (map.offset != 0 || level != frame->level) index = frame_inside(frame, index, level, axis);
    return frame_span(frame, array, axis, index);
}

static Expr *start_at(Row *row, int array, const AxisMap from_cell[MAX_AXES]) {
    Builder *b = &row->frame->builder;
    AxisMap at[MAX_AXES] = {from_cell[0], from_cell[1], from_cell[2]};
    at[cut_axis(row->frame->program)].offset += row->ahead * at[cut_axis(row->frame->program)].scale;
    const Array *of = &row->frame->arrays[array];
    MemoKey key = {{of->level, (int)of->axes, at[1].scale, at[1].offset, at[1].divisor, at[2].scale,
                    at[2].offset, at[2].divisor}};
    if (memo_find(&row->starts, key)) return memo_find(&row->starts, key);
    Expr *offset = tree_let(b, frame_offset_name(row->frame, "row", (int[]){0, at[1].offset, at[2].offset}),
                            tree_add(span_to(row, array, 2, at[2]), span_to(row, array, 1, at[1])));
    return memo_add(&row->starts, key, offset);
}

Expr *row_start(Row *row, int array) {
    AxisMap at[MAX_AXES];
    centre_of(row->frame->program, array, at);
    return start_at(row, array, at);
}

// From an array's first cell to just past its last.
static Expr *elements_of(Frame *frame, int array) {
    Expr *elements = NULL;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        Expr *cells = frame_cells(frame, frame->arrays[array].level, axis);
        Expr *last = frame_span(frame, array, axis, tree_plus(cells, -1));
        elements = axis == 0 ? tree_plus(last, 1) : tree_add(elements, last);
    }
    return elements;
}

// Consecutive cells of a row, from `x` on. Unless they are `within` it, they may lie beyond its ends.
static Expr *load_run(Frame *frame, int array, RowPlace row, Expr *x, bool within) {
    ValueType type = lanes_type(frame->arrays[array].storage);
    Expr *offset = tree_add(row.start, frame_from_window(frame, array, 0, x));
    return frame->schedule->caller_owned && !within
               ? TREE_CALL(CALL_LOAD_BOUNDED, type, row.pointer, offset, elements_of(frame, array))
               : TREE_CALL(CALL_LOAD, type, row.pointer, offset);
}

static Expr *wrapped_start(Frame *frame, int array, Expr *x) {
    return TREE_CALL(CALL_WRAP, x->type, frame_from_window(frame, array, 0, x),
                     frame_cells(frame, frame->arrays[array].level, 0));
}

// Those of a periodic row, from a wrapped_start on.
static Expr *load_around(Frame *frame, int array, RowPlace row, Expr *x) {
    const Array *of = &frame->arrays[array];
    Expr *cells = frame_cells(frame, of->level, 0);
    return frame->schedule->caller_owned
               ? TREE_CALL(CALL_LOAD_WRAPPED_BOUNDED, lanes_type(of->storage), row.pointer, row.start, x,
                           cells, elements_of(frame, array))
               : TREE_CALL(CALL_LOAD_WRAPPED, lanes_type(of->storage), row.pointer, row.start, x, cells);
}

static Expr *load_anywhere(Frame *frame, int array, RowPlace row, Expr *x, bool may_wrap) {
    return may_wrap && frame->grid->periodic[0]
               ? load_around(frame, array, row, wrapped_start(frame, array, x))
               : load_run(frame, array, row, x, false);
}

// From the next level up or down, lanes are picked out of whole vectors. Any other read is a gather.
static Expr *load_mapped(Cell *cell, int array, RowPlace row, AxisMap map) {
    Frame *frame = cell->frame;
    const Array *of = &frame->arrays[array];
    if (map.scale * map.divisor != 2 || abs(map.offset) > ROW_MULTIPLE || of->storage == STORAGE_TRUTH) {
        Expr *indices = frame_inside(frame, frame_map(frame, cell_lanes(cell, 0), map), of->level, 0);
        return TREE_CALL(CALL_GATHER, lanes_type(of->storage), row.pointer, row.start,
                         tree_lanes(frame_in_window(frame, array, 0, indices)));
    }
    Expr *x = frame_map(frame, cell->index[0], map);
    bool may_wrap = map.offset < 0 || map.offset >= map.scale || map.divisor == 2;
    Expr *first = load_anywhere(frame, array, row, x, may_wrap);
    if (map.divisor == 2)
        return TREE_CALL(CALL_DOUBLED_LANES, lanes_type(of->storage), first,
                         tree_plus(cell->index[0], map.offset));
    Expr *second = load_anywhere(frame, array, row, tree_add(x, row_lanes(frame)), may_wrap);
    return TREE_CALL(CALL_EVEN_LANES, lanes_type(of->storage), first, second);
}

bool row_reads_memory(const Row *row, int version) {
    return row->frame->chain->versions.items[version].producer == FROM_MEMORY;
}

RowPlace row_place(Row *row, int version, const AxisMap at[MAX_AXES]) {
    if (!row_reads_memory(row, version)) return row->find_result(row, version, at);
    int array = row->frame->chain->versions.items[version].array;
    return (RowPlace){frame_array(row->frame, array), start_at(row, array, at)};
}

void row_declare_starts(Row *row) {
    const Stage *stage = row_stage(row);
    VEC_EACH (read, stage->reads) row_place(row, read->version, read->at);
    VEC_EACH (store, stage->kernel->stores) row_start(row, store->into);
}

static Expr *known_wrapped_start(const Row *row, int offset) {
    return memo_find(&row->wrapped_starts, (MemoKey){{offset}});
}

void row_declare_wrapped_starts(Row *row, Expr *x) {
    Builder *b = &row->frame->builder;
    VEC_EACH (read, row_stage(row)->reads) {
        int offset = read->at[0].offset, array = row->frame->chain->versions.items[read->version].array;
        if (!row->frame->grid->periodic[0] || !read->stencil || known_wrapped_start(row, offset)) continue;
        Expr *start = tree_let(b, "wrapped_x", wrapped_start(row->frame, array, tree_plus(x, offset)));
        memo_add(&row->wrapped_starts, (MemoKey){{offset}}, start);
    }
}

int row_margin(const Row *row, bool high) {
    const Stage *stage = row_stage(row);
    int margin = (high ? stage->faces.high : stage->faces.low)[0];
    VEC_EACH (read, stage->reads)
        if (read->stencil && read->plain && row_reads_memory(row, read->version))
            raise_to(&margin, high ? read->at[0].offset : -read->at[0].offset);
    return margin;
}

Expr *row_load(Cell *cell, int array, const AxisMap at[MAX_AXES]) {
    Row *row = cell->visitor;
    Frame *frame = cell->frame;
    int version = stage_version(row_stage(row), array), offset = at[0].offset;
    RowPlace place = row_place(row, version, at);
    if (at[0].scale != 1 || at[0].divisor != 1) return load_mapped(cell, array, place, at[0]);
    Expr *x = tree_plus(cell->index[0], offset);
    bool is_stencil = is_stencil_read(frame->chain, array, at);
    bool within =
        cell->interior[0] && (offset == 0 || (is_stencil && abs(offset) <= row_margin(row, offset > 0)));
    if (within || !row_reads_memory(row, version)) return load_run(frame, array, place, x, true);
    if (is_stencil && offset != 0 && known_wrapped_start(row, offset))
        return load_around(frame, array, place, known_wrapped_start(row, offset));
    bool is_checked = frame->schedule->caller_owned || frame->grid->periodic[0];
    if (!is_checked && abs(offset) > SAFE_OVERHANG)
        x = tree_min(tree_max(x, tree_count(&frame->builder, -ROW_MULTIPLE)),
                     frame_cells(frame, frame->arrays[array].level, 0));
    return load_anywhere(frame, array, place, x, offset != 0);
}

Expr *row_clear_until(Row *row, Expr *x, Expr *to) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    NodeId id = row_stage(row)->kernel->near_mask;
    const Node *near_mask = id == NO_NODE ? NULL : graph_node(&frame->program->graph, id);
    if (!near_mask || near_mask->op != OP_LOAD ||
        !is_stencil_read(frame->chain, near_mask->ref, near_mask->at) || near_mask->at[0].offset != 0)
        return NULL;
    RowPlace place = row_place(row, stage_version(row_stage(row), near_mask->ref), near_mask->at);
    Expr *start = tree_add(place.start, frame_from_window(frame, near_mask->ref, 0, tree_count(b, 0)));
    return tree_let(b, "clear_to", TREE_CALL(CALL_FIRST_TRUE, x->type, place.pointer, start, x, to));
}
