#include "gen/lower/common/cell.h"

#include "gen/lower/common/emitter.h"

#include <math.h>

Expr *cell_lanes(Cell *cell, int axis) {
    if (axis > 0 || !cell->frame->on_host || cell->entry) return cell->index[axis];
    return TREE_CALL(CALL_LANE_INDICES, type_of_form(FORM_INT), cell->index[0]);
}

Expr *reduction_identity(Builder *builder, ReduceKind kind, Form form) {
    return tree_constant(builder, form, kind == REDUCE_SUM ? 0 : kind == REDUCE_MIN ? INFINITY : -INFINITY);
}

Expr *cell_load_direct(Cell *cell, int array, const AxisMap at[MAX_AXES]) {
    Frame *frame = cell->frame;
    const Array *of = &frame->arrays[array];
    Expr *offset = tree_count(&frame->builder, 0);
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        if (!(of->axes >> axis & 1)) continue;
        Expr *index = frame_map(frame, cell->index[axis], at[axis]);
        if (!cell->within_grid || at[axis].offset != 0 || at[axis].divisor != 1)
            index = is_stencil_read(frame->chain, array, at) ? frame_beside(frame, index, axis, 1)
                                                             : frame_inside(frame, index, of->level, axis);
        offset = tree_add(offset, frame_span(frame, array, axis, index));
    }
    return as_loaded(tree_read(frame_array(frame, array), offset, 1));
}

void cell_store_direct(Cell *cell, Expr *const *values) {
    Frame *frame = cell->frame;
    const Stage *stage = &frame->stages[cell->stage];
    VEC_EACH (store, stage->kernel->stores) {
        Expr *offset = tree_count(&frame->builder, 0);
        for (int axis = MAX_AXES - 1; axis >= 0; axis--)
            offset = tree_add(offset, frame_span(frame, store->into, axis, cell->index[axis]));
        TREE_DO(&frame->builder, CALL_WRITE,
                frame_array(frame, stage_buffer(frame->chain, stage, store->into)), offset,
                TREE_CALL(CALL_ENCODE, pack_type(frame->arrays[store->into].storage, 1), *values++));
    }
}

static Expr *emit_near_mask(CellEmitter *emitter) {
    NodeId near_mask = emitter->stage->kernel->near_mask;
    if (near_mask != NO_NODE && emitter->cell->entry) return tree_flag(emitter->builder, true); // most are
    return near_mask == NO_NODE || emitter->cell->is_clear ? tree_flag(emitter->builder, false)
                                                           : emit(emitter, near_mask);
}

Expr *cell_near_mask(Cell *cell) {
    CellEmitter emitter = emitter_new(cell);
    return emit_near_mask(&emitter);
}

Expr *cell_may_have_rules(Cell *cell) {
    CellEmitter emitter = emitter_new(cell);
    const Kernel *kernel = emitter.stage->kernel;
    if (kernel_has_any_box(kernel)) return tree_flag(emitter.builder, true);
    emitter.near_mask = emit_near_mask(&emitter);
    return rules_may_hold(&emitter);
}

Expr **cell_nodes(Cell *cell, NodeList nodes) {
    CellEmitter emitter = emitter_new(cell);
    cell->is_clear |= emitter.stage->kernel->near_mask == NO_NODE;
    emitter.near_mask = emit_near_mask(&emitter);
    emit_all(&emitter, nodes.items, nodes.count);
    Expr **values = ARENA_NEW(emitter.builder->arena, Expr *, nodes.count);
    for (int i = 0; i < nodes.count; i++) values[i] = tree_lanes(emit(&emitter, nodes.items[i]));
    return values;
}

Expr *cell_load_kept(Cell *cell, const Store *store) {
    AxisMap at[MAX_AXES];
    centre_of(cell->frame->program, store->array, at);
    return cell->load(cell, store->array, at);
}

static Expr *outside_box(Cell *cell, const Stage *stage) {
    Expr *inside = tree_flag(&cell->frame->builder, true);
    for (int axis = 0; stage->box != BOX_RANGE && axis < MAX_AXES; axis++) {
        bool settled =
            (stage->box == BOX_DENSE && cell->interior[axis]) || !(cell->frame->chain->axes >> axis & 1);
        if (settled || !kernel_has_box(stage->kernel, axis)) continue;
        inside = tree_and(inside, tree_within(cell_lanes(cell, axis),
                                              frame_box(cell->frame, cell->stage, axis, false),
                                              frame_box(cell->frame, cell->stage, axis, true)));
    }
    return tree_not(inside);
}

static void keep_where(CellEmitter *emitter, Expr *left_out, Expr **values) {
    Builder *b = emitter->builder;
    const Kernel *kernel = emitter->stage->kernel;
    if (is_constant(left_out, 0)) return;
    left_out = tree_let(b, "left_out", left_out);
    TREE_IF (b, left_out) {
        for (int i = 0; i < kernel->stores.count; i++) {
            Expr *kept = cell_load_kept(emitter->cell, &kernel->stores.items[i]);
            if (emitter->cell->frame->on_host) kept = tree_select(left_out, kept, values[i]);
            tree_assign(b, values[i], kept);
        }
        for (int i = 0; i < kernel->stores.count; i++) emitter_settle(emitter, values[i]);
    }
}

static void emit_stores(CellEmitter *emitter, Expr **values) {
    Builder *b = emitter->builder;
    const Kernel *kernel = emitter->stage->kernel;
    NodeId *roots = ARENA_NEW(b->arena, NodeId, kernel->stores.count);
    for (int i = 0; i < kernel->stores.count; i++) roots[i] = kernel->stores.items[i].value;
    emit_all(emitter, roots, kernel->stores.count);

    Expr *outside = outside_box(emitter->cell, emitter->stage);
    Expr *where_matters = kernel->where == NO_NODE         ? tree_flag(b, false)
                          : kernel->near_mask_covers_where ? emitter->near_mask
                                                           : tree_flag(b, true);
    bool may_keep = !is_constant(outside, 0) || !is_constant(where_matters, 0);
    for (int i = 0; i < kernel->stores.count; i++) {
        const char *array = emitter->cell->frame->arrays[kernel->stores.items[i].array].name;
        const char *name = name_from_spec(b->arena, arena_format(b->arena, "new_%s", array));
        values[i] = (may_keep ? tree_var : tree_let)(b, name, tree_lanes(emit(emitter, roots[i])));
    }
    keep_where(emitter, outside, values);
    if (is_constant(where_matters, 0)) return;
    Branch branch = emitter_branch(emitter, where_matters);
    keep_where(emitter, tree_not(emit(emitter, kernel->where)), values);
    emitter_close(emitter, branch);
}

static void emit_summands(CellEmitter *emitter, Expr **values) {
    Builder *b = emitter->builder;
    const Kernel *kernel = emitter->stage->kernel;
    NodeId *roots = ARENA_NEW(b->arena, NodeId, kernel->reductions.count);
    for (int i = 0; i < kernel->reductions.count; i++) roots[i] = kernel->reductions.items[i].value;
    emit_all(emitter, roots, kernel->reductions.count);
    Expr *counts =
        kernel->where == NO_NODE ? tree_flag(b, true) : tree_let(b, "counts", emit(emitter, kernel->where));
    for (int i = 0; i < kernel->reductions.count; i++)
        values[i] = tree_select(counts, emit(emitter, roots[i]),
                                reduction_identity(b, kernel->reductions.items[i].kind, FORM_REAL));
}

// Cells inside a solid skip its rules, so that the force on it costs as its surface does.
static void emit_reductions(CellEmitter *emitter, Expr **values) {
    Builder *b = emitter->builder;
    const Kernel *kernel = emitter->stage->kernel;
    if (kernel->where == NO_NODE || emitter->cell->is_clear) {
        emit_summands(emitter, values);
        return;
    }
    for (int i = 0; i < kernel->reductions.count; i++)
        values[i] =
            tree_var(b, "summand", reduction_identity(b, kernel->reductions.items[i].kind, FORM_REAL));
    Expr **summands = ARENA_NEW(b->arena, Expr *, kernel->reductions.count);
    Branch counts = emitter_branch(emitter, tree_any(emit(emitter, kernel->where)));
    emit_summands(emitter, summands);
    for (int i = 0; i < kernel->reductions.count; i++) tree_assign(b, values[i], summands[i]);
    emitter_close(emitter, counts);
}

// On the CPU, a vector inside a solid skips the rules and the arithmetic. On any device, a point that is left
// out skips its fetches.
static void emit_stores_unless_left_out(CellEmitter *emitter, Expr **values) {
    Builder *b = emitter->builder;
    const Kernel *kernel = emitter->stage->kernel;
    Expr *is_wanted = tree_var(b, "is_wanted", tree_flag(b, true));
    Branch may_be_left_out =
        emitter_branch(emitter, kernel->near_mask_covers_where ? emitter->near_mask : tree_flag(b, true));
    tree_assign(b, is_wanted, tree_any(emit(emitter, kernel->where)));
    emitter_close(emitter, may_be_left_out);
    Expr **results = ARENA_NEW(b->arena, Expr *, kernel->stores.count);
    for (int i = 0; i < kernel->stores.count; i++)
        values[i] = tree_var(b, "result", tree_constant(b, FORM_REAL, 0));
    Branch wanted = emitter_branch(emitter, is_wanted);
    emit_stores(emitter, results);
    for (int i = 0; i < kernel->stores.count; i++) tree_assign(b, values[i], results[i]);
    tree_else(b, wanted.scope);
    for (int i = 0; i < kernel->stores.count; i++)
        tree_assign(b, values[i], cell_load_kept(emitter->cell, &kernel->stores.items[i]));
    emitter_close(emitter, wanted);
}

static bool may_skip_cell(const CellEmitter *emitter) {
    const Kernel *kernel = emitter->stage->kernel;
    const Frame *frame = emitter->cell->frame;
    bool stores_reals = true, fetches = false;
    VEC_EACH (store, kernel->stores)
        stores_reals &= graph_node(emitter->graph, store->value)->type == TYPE_REAL;
    VEC_EACH (footprint, emitter->stage->cost.footprints)
        VEC_EACH (read, footprint->reads) fetches |= read->is_by_data;
    if (kernel->where == NO_NODE || !stores_reals) return false;
    if (level_is_list(frame->program, kernel->level))
        return fetches && !kernel->sweep.direction && !kernel->reductions.count;
    return frame->on_host && !emitter->cell->is_clear && !emitter->cell->entry &&
           kernel->near_mask_covers_where && emitter->stage->cost.guards > 0;
}

Expr **cell_values(Cell *cell) {
    CellEmitter emitter = cell->begun ? *cell->begun : emitter_new(cell);
    const Kernel *kernel = emitter.stage->kernel;
    Expr **values =
        ARENA_NEW(emitter.builder->arena, Expr *, kernel->stores.count + kernel->reductions.count);
    if (emitter.stage->box == BOX_SPARSE && cell->beside_sparse_box) {
        for (int i = 0; i < kernel->stores.count; i++)
            values[i] = cell_load_kept(cell, &kernel->stores.items[i]);
        return values;
    }
    cell->is_clear |= kernel->near_mask == NO_NODE;
    emitter.near_mask = emit_near_mask(&emitter);
    if (kernel->stores.count)
        (may_skip_cell(&emitter) ? emit_stores_unless_left_out : emit_stores)(&emitter, values);
    if (kernel->reductions.count) emit_reductions(&emitter, values + kernel->stores.count);
    return values;
}
