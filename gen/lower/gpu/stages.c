// What a GPU thread works out for its patch in one turn of the march, stage by stage.
#include "gen/lower/gpu/thread.h"

#include <string.h>

enum { MOST_REDONE_INSTRUCTIONS = 128 };

typedef struct {
    Thread *thread;
    int number;
} PatchCell;

static Expr *load_in_patch(Cell *cell, int array, const AxisMap at[MAX_AXES]) {
    const PatchCell *visitor = cell->visitor;
    Thread *thread = visitor->thread;
    const Stage *stage = &cell->frame->stages[cell->stage];
    VEC_EACH (read, stage->reads) {
        if (read->version != stage_version(stage, array) || !read->stencil ||
            memcmp(read->at, at, sizeof read->at) != 0)
            continue;
        PatchPlace place = routes_place(thread->routes, cell->stage, visitor->number, read);
        Route route = routes_route(thread->routes, place, read->plain);
        if (route == ROUTE_QUEUE) return queue_register(thread, place);
        if (route != ROUTE_DIRECT) return exchange_value(thread, place);
    }
    // After a rename such as `old = u`, the values still lie in the other array.
    return cell_load_direct(cell, cell->frame->chain->versions.items[stage_version(stage, array)].array, at);
}

Expr *stage_index(const Thread *thread, int stage, int n, int axis) {
    if (axis == thread->routes->march) return tree_plus(thread->plane, -thread->routes->lags[stage]);
    return tree_plus(thread->position.first[axis], routes_cell(thread->routes, n, NO_VERSION, 0).at[axis]);
}

static Expr *cell_index(Thread *thread, int stage, int n, int axis) {
    Frame *frame = thread->frame;
    Expr *index = stage_index(thread, stage, n, axis);
    // With one stage, a cell beyond the grid is never stored, so it need not know where it would wrap to.
    if (frame->grid->periodic[axis] && !thread->interior[axis] && frame->chain->stages.count > 1)
        index = frame_let(frame, "i#", axis, frame_beside(frame, index, axis, 1));
    return index;
}

static bool rules_read_memory(const Thread *thread, int stage) {
    const Routes *routes = thread->routes;
    VEC_EACH (read, routes->chain->stages.items[stage].reads) {
        if (read->plain || !read->stencil || version_storage(routes->chain, read->version) == STORAGE_TRUTH)
            continue;
        if (routes_route(routes, routes_place(routes, stage, 0, read), false) == ROUTE_DIRECT) return true;
    }
    return false;
}

Cell stage_cell(Thread *thread, int stage, int n) {
    const Schedule *schedule = thread->frame->schedule;
    PatchPlace own = routes_cell(thread->routes, n, NO_VERSION, 0);
    Cell cell = {.frame = thread->frame,
                 .stage = stage,
                 .load = load_in_patch,
                 .visitor = ARENA_MAKE(thread->builder->arena, PatchCell, thread, n)};
    for (int axis = 0; axis < MAX_AXES; axis++) cell.index[axis] = cell_index(thread, stage, n, axis);
    cell.within_grid = thread->routes->one_cell && thread->frame->chain->stages.count == 1;
    cell.beside_sparse_box = thread->beside_sparse_boxes;
    cell.settles_loads = schedule->settles_loads && rules_read_memory(thread, stage);
    cell.confines_rules = routes_has_row_warps(thread->routes);
    cell.x_phase = own.at[0];
    cell.x_period = schedule->patch[0];
    cell.period_divides_row = schedule->whole_packs;
    return cell;
}

// The same with only the rules of this version. Of the masks, the last stage must still see its solids.
static Cell cell_in_patch(Thread *thread, int stage, int n) {
    Cell cell = stage_cell(thread, stage, n);
    for (int axis = 0; axis < MAX_AXES; axis++)
        cell.interior[axis] = thread->interior[axis] || thread->rules >= (axis ? RULES_ALONG_X : NO_RULES);
    cell.omitted_rules = thread->frame->schedule->deferred;
    cell.is_clear = thread->rules != ANY_RULES || (cell.omitted_rules & MASK_RULES &&
                                                   thread->frame->stages[stage].kernel->where == NO_NODE);
    return cell;
}

static void store_results(Thread *thread, int stage, Expr **const *values) {
    if (thread->frame->schedule->deferred && stage == thread->frame->chain->stages.count - 1)
        deferred_note(thread, values);
    stage_store(thread, stage, values);
}

static void hand_on(Thread *thread, int stage, int n, Expr *const *values) {
    const Stage *of = &thread->frame->stages[stage];
    for (int i = 0; i < of->kernel->stores.count; i++) {
        PatchPlace place = routes_cell(thread->routes, n, of->first_result + i, -thread->routes->lags[stage]);
        Expr *held = queue_register(thread, place);
        Storage storage = version_storage(thread->frame->chain, place.version);
        if (held) tree_assign(thread->builder, held, as_loaded(as_stored(storage, values[i])));
    }
}

static void emit_cells(Thread *thread, int stage, Expr *are_sure) {
    Builder *b = thread->builder;
    const Chain *chain = thread->frame->chain;
    int stores = chain->stages.items[stage].kernel->stores.count, cells = routes_patch_cells(thread->routes);
    Expr ***patches = ARENA_NEW(b->arena, Expr **, stores);
    for (int i = 0; i < stores; i++) patches[i] = ARENA_NEW(b->arena, Expr *, cells);
    Cell *patch = ARENA_NEW(b->arena, Cell, cells);
    for (int n = 0; n < cells; n++) patch[n] = cell_in_patch(thread, stage, n);
    // A branch between two cells would hold all of the first one's results in registers.
    if (routes_has_lean_patches(thread->routes) && thread->routes->rings.count && !are_sure)
        cells_divide_together(patch, cells);
    for (int n = 0; n < cells; n++) {
        patch[n].are_sure = are_sure;
        Expr **values = cell_values(&patch[n]);
        hand_on(thread, stage, n, values);
        for (int i = 0; i < stores; i++) patches[i][n] = values[i];
    }
    if (!thread->results || stage < chain->stages.count - 1)
        store_results(thread, stage, patches);
    else
        for (int i = 0; i < stores * cells; i++)
            tree_assign(b, thread->results[i / cells][i % cells], patches[i / cells][i % cells]);
}

// A division's branch would keep the cells' work apart. So a short stage guesses its reciprocal, and is done
// again if that may be wrong. Only a fused march has too few warps to cover the wait.
static bool guesses_reciprocal(const Thread *thread, int stage) {
    const KernelCost *cost = &thread->frame->stages[stage].cost;
    return thread->rules == NO_RULES && thread->frame->chain->steps > 1 && cost->divisions == 1 &&
           cost->instructions <= MOST_REDONE_INSTRUCTIONS;
}

static void emit_cells_by_guess(Thread *thread, int stage) {
    Expr *are_sure = tree_var(thread->builder, "are_sure", tree_flag(thread->builder, true));
    emit_cells(thread, stage, are_sure);
    TREE_IF (thread->builder, tree_not(are_sure)) emit_cells(thread, stage, NULL);
}

static void emit_stage(Thread *thread, int stage) {
    Builder *b = thread->builder;
    const Chain *chain = thread->frame->chain;
    frame_comment_stage(thread->frame, stage);
    queues_advance(thread, stage);
    // Only patches shift lanes, in which all threads must take part.
    if (!thread->routes->one_cell) exchange_gather(thread, stage);
    TREE_IF (b, thread_needs_stage(thread, stage)) {
        // A huge kernel has no registers to hold its neighbours in, so it reads each where it needs it.
        if (thread->routes->one_cell && chain->stages.items[stage].cost.instructions <= HUGE_KERNEL)
            exchange_gather(thread, stage);
        if (guesses_reciprocal(thread, stage))
            emit_cells_by_guess(thread, stage);
        else
            emit_cells(thread, stage, NULL);
    }
}

void stages_emit(Thread *thread, int first, int end, bool *has_waited) {
    for (int stage = first; stage < end; stage++) {
        emit_stage(thread, stage);
        exchange_publish(thread, stage, has_waited);
    }
}

// Whether the thread meets rules that the next version would leave out.
static Expr *needs_version(Thread *thread, int first, int end) {
    if (thread->rules == NO_RULES) return tree_flag(thread->builder, true);
    Expr *any = tree_flag(thread->builder, !routes_has_row_warps(thread->routes));
    for (int stage = first; stage < end; stage++)
        for (int n = 0; n < routes_patch_cells(thread->routes) && !is_constant(any, 1); n++) {
            Cell cell = cell_in_patch(thread, stage, n);
            cell.interior[0] |= thread->rules == ANY_RULES;
            any = tree_or(any, cell_may_have_rules(&cell));
        }
    return any;
}

static Expr ***declare_results(Thread *thread, int stage) {
    Builder *b = thread->builder;
    int stores = thread->frame->stages[stage].kernel->stores.count,
        cells = routes_patch_cells(thread->routes);
    Expr ***results = ARENA_NEW(b->arena, Expr **, stores);
    for (int i = 0; i < stores; i++) {
        Storage storage =
            version_storage(thread->frame->chain, thread->frame->stages[stage].first_result + i);
        results[i] = ARENA_NEW(b->arena, Expr *, cells);
        for (int n = 0; n < cells; n++)
            results[i][n] = tree_var(b, "result", tree_constant(b, lanes_type(storage).form, 0));
    }
    return results;
}

// A warp takes the version with the fewest rules that will do. In the last it has no branches, and its cells'
// work overlaps. A march stays beside a face along x all the way, so that has a version too.
static void emit_versions(Thread *thread, int first, int end, RulesMet rules) {
    Builder *b = thread->builder;
    thread->rules = rules;
    Expr *is_needed = needs_version(thread, first, end);
    if (is_constant(is_needed, 0)) {
        emit_versions(thread, first, end, rules + 1);
        return;
    }
    bool is_last = is_constant(is_needed, 1);
    if (!is_last && !thread->results && end == thread->frame->chain->stages.count)
        thread->results = declare_results(thread, end - 1);
    Scope version = tree_if(b, is_last ? is_needed : TREE_CALL(CALL_ANY_IN_WARP, is_needed->type, is_needed));
    version.statement->warps_agree = true;
    if (rules == RULES_ALONG_X) tree_comment(b, "only the faces along x are near");
    if (rules == NO_RULES) tree_comment(b, "no rule holds in this warp");
    stages_emit(thread, first, end, &(bool){true});
    tree_else(b, version);
    if (!is_last) emit_versions(thread, first, end, rules + 1);
    tree_close(b, version);
}

void stages_emit_run(Thread *thread, int first, int end) {
    Scope needed = tree_if(thread->builder, thread_has_rows_of(thread, first));
    needed.statement->warps_agree = routes_has_row_warps(thread->routes);
    emit_versions(thread, first, end, ANY_RULES);
    // With stores in each version, the compiler would move every queue on twice.
    if (thread->results) store_results(thread, end - 1, thread->results);
    thread->rules = ANY_RULES;
    thread->results = NULL;
    tree_close(thread->builder, needed);
}
