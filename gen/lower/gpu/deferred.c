// A costly rule, such as a curved wall's, would hold a whole warp up for the sake of a lane or two, and take
// the registers of the march. So the march of a kernel's parts leaves such rules out, and only lists the
// cells in which they may hold. The work-group then shares those *deferred* cells out, and does each anew by
// the whole kernel, which has the same bits.
#include "gen/lower/gpu/thread.h"

static Expr *is_deferred(Cell cell) {
    Builder *b = &cell.frame->builder;
    const Kernel *kernel = cell.frame->stages[cell.stage].kernel;
    unsigned rules = cell.frame->schedule->deferred;
    cell.omitted_rules = ALL_RULES & ~rules;
    cell.is_clear = !(rules & MASK_RULES);
    Expr *is_near = tree_var(b, "is_deferred", cell_may_have_rules(&cell));
    // The march itself keeps what is inside a solid.
    cell.omitted_rules = 0;
    if (kernel->near_mask_covers_where)
        TREE_IF (b, is_near) {
            NodeId where = kernel->where;
            tree_assign(b, is_near, tree_any(*cell_nodes(&cell, (NodeList){&where, 1, 1})));
        }
    return is_near;
}

static Expr *list_word(const Thread *thread, Expr *place) {
    return TREE_CALL(CALL_READ_WORD, COUNT_TYPE, thread->shared,
                     tree_plus(place, thread->routes->list_first));
}

void deferred_start(Thread *thread) {
    Builder *b = thread->builder;
    Expr *zero = tree_count(b, 0), *nothing = tree_constant(b, FORM_REAL, 0);
    TREE_IF (b, tree_equal(TREE_CALL(CALL_THREAD, COUNT_TYPE, zero), zero))
        write_packs(thread, thread->shared, tree_count(b, thread->routes->list_first), &nothing, 1, 1);
    tree_keyword(b, STATEMENT_BARRIER);
}

// Indices are not wrapped, since a halo that wraps round into its own tile must not list a cell twice.
static void enlist(Thread *thread, int stage, int n) {
    Builder *b = thread->builder;
    const ThreadPosition *tile = &thread->position;
    Expr *is_own = tree_flag(b, true), *number = tree_count(b, 0);
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        Expr *index = stage_index(thread, stage, n, axis), *low = tile->low[axis], *high = tile->high[axis];
        if (routes_has_row_warps(thread->routes) && axis != thread->routes->march)
            index = frame_let(thread->frame, "listed_#", axis, TREE_CALL(CALL_HERE, index->type, index));
        is_own = tree_and(is_own, tree_within(index, low, high));
        number = tree_add(tree_mul(number, tree_sub(high, low)), tree_sub(index, low));
    }
    TREE_IF (b, is_own)
        TREE_DO(b, CALL_ENLIST, thread->shared, tree_count(b, thread->routes->list_first),
                tree_count(b, thread->routes->list_room), number);
}

static bool overwrites_input(const Chain *chain, const Store *store) {
    VEC_EACH (version, chain->versions)
        if (version->array == store->array && version->in_place) return true;
    return false;
}

// What is stored in place must still be there to be read again.
static void note_cell(Thread *thread, Cell cell, int n, Expr **const *values) {
    Builder *b = thread->builder;
    const Chain *chain = cell.frame->chain;
    const Kernel *kernel = chain->stages.items[cell.stage].kernel;
    for (int i = 0; i < kernel->stores.count; i++)
        if (overwrites_input(chain, &kernel->stores.items[i]))
            values[i][n] = tree_var(b, "result", values[i][n]);
    TREE_IF (b, is_deferred(cell)) {
        enlist(thread, cell.stage, n);
        VEC_EACH (store, kernel->stores)
            if (overwrites_input(chain, store))
                tree_assign(b, values[store - kernel->stores.items][n], cell_load_kept(&cell, store));
    }
}

void deferred_note(Thread *thread, Expr **const *values) {
    for (int n = 0; n < routes_patch_cells(thread->routes); n++)
        note_cell(thread, stage_cell(thread, thread->frame->chain->stages.count - 1, n), n, values);
}

// If the list has overflowed, deferred cells are so common that the threads may as well go through the tile.
void deferred_finish(Thread *thread) {
    Builder *b = thread->builder;
    Frame *frame = thread->frame;
    frame->chain = thread->whole;
    frame->stages = thread->whole->stages.items;
    tree_comment(b, "the cells with costly rules");
    tree_barrier_for_arrays(b);
    SharedCells tile = shared_cells(frame, 0, &thread->position);
    Expr *count = tree_let(b, "deferred_cells", list_word(thread, tree_count(b, 0)));
    Expr *are_listed =
        tree_let(b, "are_listed", tree_at_most(count, tree_count(b, thread->routes->list_room)));
    Scope loop = share_out(frame, tree_select(are_listed, count, tile.count));
    Expr *place = loop.statement->variable;
    Expr *number =
        tree_let(b, "number", tree_select(are_listed, list_word(thread, tree_plus(place, 1)), place));
    Cell cell = shared_cell(frame, 0, &tile, number);
    tree_if(b, is_deferred(cell));
    cell.faces_start_afresh = frame->schedule->table->has_shuffles;
    cell_store_direct(&cell, cell_values(&cell));
    tree_close(b, loop);
}
