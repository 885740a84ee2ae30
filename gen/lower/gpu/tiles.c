// Stores on a GPU, by the routes of gen/schedule/routes.h, which defines the terms. Each turn of the march
// fetches a plane, moves the queues on, and then runs each stage and publishes its result to the rings. A
// barrier stands between every write of a ring and its reads, and between those and the next write. All three
// shapes are this one march: `column` exchanges nothing, and `global` has a single turn.
#include "core/base/integer.h"
#include "gen/lower/gpu/gpu.h"
#include "gen/lower/gpu/thread.h"

#include <string.h>

enum { MOST_UNROLLED_INSTRUCTIONS = 4096 };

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

static Expr *cell_index(Thread *thread, int stage, int axis, int in_patch) {
    Frame *frame = thread->frame;
    bool marched = axis == thread->routes->march;
    Expr *index = marched ? tree_plus(thread->plane, -thread->routes->lags[stage])
                          : tree_plus(thread->position.first[axis], in_patch);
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

static Cell cell_in_patch(Thread *thread, int stage, int n) {
    const Schedule *schedule = thread->frame->schedule;
    PatchPlace own = routes_cell(thread->routes, n, NO_VERSION, 0);
    Cell cell = {.frame = thread->frame,
                 .stage = stage,
                 .load = load_in_patch,
                 .visitor = ARENA_MAKE(thread->builder->arena, PatchCell, thread, n)};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        cell.index[axis] = cell_index(thread, stage, axis, own.at[axis]);
        cell.interior[axis] = thread->interior[axis] || thread->is_clear;
    }
    cell.is_clear = thread->is_clear;
    cell.within_grid = thread->routes->one_cell && thread->frame->chain->stages.count == 1;
    cell.beside_sparse_box = thread->beside_sparse_boxes;
    cell.settles_loads = schedule->settles_loads && rules_read_memory(thread, stage);
    cell.confines_rules = routes_has_row_warps(thread->routes);
    cell.x_phase = own.at[0];
    cell.x_period = schedule->patch[0];
    cell.period_divides_row = schedule->whole_packs;
    return cell;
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

static void emit_stage(Thread *thread, int stage) {
    Builder *b = thread->builder;
    const Chain *chain = thread->frame->chain;
    const Kernel *kernel = chain->stages.items[stage].kernel;
    int cells = routes_patch_cells(thread->routes);
    frame_comment_stage(thread->frame, stage);
    queues_advance(thread, stage);
    // Only patches shift lanes, in which all threads must take part.
    if (!thread->routes->one_cell) exchange_gather(thread, stage);
    TREE_IF (b, thread_needs_stage(thread, stage)) {
        // A huge kernel has no registers to hold its neighbours in, so it reads each where it needs it.
        if (thread->routes->one_cell && chain->stages.items[stage].cost.instructions <= HUGE_KERNEL)
            exchange_gather(thread, stage);
        Expr ***patches = ARENA_NEW(b->arena, Expr **, kernel->stores.count);
        for (int i = 0; i < kernel->stores.count; i++) patches[i] = ARENA_NEW(b->arena, Expr *, cells);
        for (int n = 0; n < cells; n++) {
            Cell cell = cell_in_patch(thread, stage, n);
            Expr **values = cell_values(&cell);
            hand_on(thread, stage, n, values);
            for (int i = 0; i < kernel->stores.count; i++) patches[i][n] = values[i];
        }
        if (!thread->results || stage < chain->stages.count - 1)
            stage_store(thread, stage, patches);
        else
            for (int i = 0; i < kernel->stores.count * cells; i++)
                tree_assign(b, thread->results[i / cells][i % cells], patches[i / cells][i % cells]);
    }
}

static void fetch_ahead(Thread *thread) {
    const Schedule *schedule = thread->frame->schedule;
    int ahead = (schedule->fetch != FETCH_WHEN_NEEDED) + schedule->planes_ahead;
    queues_fetch(thread, tree_plus(thread->plane, 1), EARLY_QUEUES);
    if (schedule->planes_ahead) queues_fetch(thread, tree_plus(thread->plane, ahead), INTO_CACHE);
}

// For each stage, whether a barrier stands before it, since it reads what was published in the same turn.
static const bool *find_barriers(const Thread *thread) {
    int count = thread->frame->chain->stages.count;
    bool *waits = ARENA_NEW(thread->builder->arena, bool, count);
    int unseen = FROM_MEMORY; // the first producer whose writes no barrier has followed
    for (int stage = 0; stage < count; stage++) {
        for (int producer = unseen; producer < stage; producer++)
            waits[stage] |= exchange_is_fresh(thread, stage, producer);
        if (waits[stage]) unseen = stage;
    }
    return waits;
}

// Whether those barriers also keep each ring from being overwritten while it is read, so that a turn needs no
// other.
static bool rings_are_fenced(const Routes *routes, const bool *waits) {
    const Chain *chain = routes->chain;
    bool ever_waits = false;
    for (int stage = 0; stage < chain->stages.count; stage++) ever_waits |= waits[stage];
    VEC_EACH (ring, routes->rings) {
        if (ring->has_spare && ever_waits) continue;
        bool is_fenced = false;
        for (int stage = 0; stage < chain->stages.count; stage++) {
            is_fenced |= waits[stage];
            VEC_EACH (read, chain->stages.items[stage].reads) is_fenced &= read->version != ring->version;
        }
        for (int stage = 0; stage <= chain->versions.items[ring->version].producer; stage++)
            is_fenced |= waits[stage];
        if (!is_fenced) return false;
    }
    return true;
}

// The stages from this one on that no barrier parts, and that work out the same rows.
static int end_of_run(const Thread *thread, int stage, const bool *waits) {
    const Stage *stages = thread->frame->stages;
    int end = stage + 1;
    while (end < thread->frame->chain->stages.count && !waits[end] &&
           stages[end].halo.low[1] == stages[stage].halo.low[1] &&
           stages[end].halo.high[1] == stages[stage].halo.high[1])
        end++;
    return end;
}

static void emit_stages(Thread *thread, int first, int end, bool *has_waited) {
    for (int stage = first; stage < end; stage++) {
        emit_stage(thread, stage);
        exchange_publish(thread, stage, has_waited);
    }
}

static Expr *may_have_rules(Thread *thread, int first, int end) {
    Expr *any = tree_flag(thread->builder, !routes_has_row_warps(thread->routes));
    for (int stage = first; stage < end; stage++)
        for (int n = 0; n < routes_patch_cells(thread->routes) && !is_constant(any, 1); n++) {
            Cell cell = cell_in_patch(thread, stage, n);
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

// A warp that is clear of all rules takes a version with no branches, in which its cells' work overlaps. The
// stores come after both, or the compiler would move every queue on twice.
static void emit_both_versions(Thread *thread, int first, int end, Expr *has_rules) {
    Builder *b = thread->builder;
    if (end == thread->frame->chain->stages.count) thread->results = declare_results(thread, end - 1);
    Scope ruled = tree_if(b, TREE_CALL(CALL_ANY_IN_WARP, has_rules->type, has_rules));
    ruled.statement->warps_agree = true;
    emit_stages(thread, first, end, &(bool){true});
    tree_else(b, ruled);
    tree_comment(b, "no rule holds in this warp");
    thread->is_clear = true;
    emit_stages(thread, first, end, &(bool){true});
    tree_close(b, ruled);
    if (thread->results) stage_store(thread, end - 1, thread->results);
    thread->is_clear = false;
    thread->results = NULL;
}

// What a run hands on within itself holds no registers in the threads that skip it.
static void emit_run(Thread *thread, int first, int end) {
    Scope needed = tree_if(thread->builder, thread_has_rows_of(thread, first));
    needed.statement->warps_agree = routes_has_row_warps(thread->routes);
    Expr *has_rules = may_have_rules(thread, first, end);
    if (has_rules->kind == EXPR_CONSTANT)
        emit_stages(thread, first, end, &(bool){true});
    else
        emit_both_versions(thread, first, end, has_rules);
    tree_close(thread->builder, needed);
}

static void emit_turn(Thread *thread) {
    Fetch fetch = thread->frame->schedule->fetch;
    queues_fetch(thread, thread->plane, OTHER_QUEUES);
    queues_advance(thread, FROM_MEMORY);
    if (fetch != FETCH_AFTER_FIRST_STAGE) fetch_ahead(thread);
    const bool *waits = find_barriers(thread);
    bool has_waited = rings_are_fenced(thread->routes, waits);
    exchange_publish(thread, FROM_MEMORY, &has_waited);
    for (int stage = 0, end; stage < thread->frame->chain->stages.count; stage = end) {
        if (waits[stage]) tree_keyword(thread->builder, STATEMENT_BARRIER);
        end = has_waited && stage > 0 ? end_of_run(thread, stage, waits) : stage + 1;
        if (has_waited) // so that no barrier is still to come before a write
            emit_run(thread, stage, end);
        else
            emit_stages(thread, stage, end, &has_waited);
        if (stage == 0 && fetch == FETCH_AFTER_FIRST_STAGE) fetch_ahead(thread);
    }
}

static int turns_unrolled(const Routes *routes) {
    int longest = 1, instructions = 0;
    VEC_EACH (queue, routes->queues) raise_to(&longest, queue->newest - queue->oldest + 1);
    VEC_EACH (stage, routes->chain->stages)
        instructions += stage->cost.instructions * routes_patch_cells(routes);
    return routes->schedule.unrolls && longest * instructions <= MOST_UNROLLED_INSTRUCTIONS ? longest : 1;
}

static void emit_version(Thread *thread, bool interior_x, bool interior_yz) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    thread->interior[0] = interior_x;
    thread->interior[1] = thread->interior[2] = thread->beside_sparse_boxes = interior_yz;
    queues_declare(thread);
    if (routes->march == NO_MARCH) {
        queues_fetch(thread, NULL, OTHER_QUEUES);
        queues_advance(thread, FROM_MEMORY);
        if (routes->schedule.pins_loads) queues_pin(thread);
        emit_stage(thread, 0);
        return;
    }
    Expr *first =
        tree_let(b, "first_plane", tree_plus(thread->position.low[routes->march], routes->first_turn));
    Expr *turns = tree_sub(tree_plus(thread->position.high[routes->march], routes->last_turn), first);
    queues_fetch(thread, first, EARLY_QUEUES);
    // PoCL 5 may confuse a counter from 0 with a thread's own value, and lose that value at a barrier.
    int from = routes->schedule.shape == SHAPE_SHARED && !routes->schedule.table->barriers_may_branch;
    Scope march = tree_for(b, "turn", tree_count(b, from), tree_plus(tree_let(b, "turns", turns), from),
                           tree_count(b, 1));
    bool is_common = interior_yz || !routes->schedule.interior_tiles;
    march.statement->count = is_common ? turns_unrolled(routes) : 1;
    thread->turn = march.statement->variable;
    thread->plane =
        frame_let(thread->frame, "#", routes->march, tree_add(tree_plus(first, -from), thread->turn));
    emit_turn(thread);
    tree_close(b, march);
}

// A march stays beside a face along x all the way, so that gets a version of its own.
static void emit_versions(Thread *thread) {
    Builder *b = thread->builder;
    Expr *interior_x = thread_is_interior(thread, 0);
    Expr *interior_y = thread_is_interior(thread, 1);
    Expr *interior_yz = tree_and(interior_y, thread_is_interior(thread, 2));
    interior_yz = tree_let(b, "interior_yz", tree_and(interior_yz, thread_is_beside_sparse_boxes(thread)));
    int march = thread->routes->march;
    bool splits = march != NO_MARCH && march < thread->frame->grid->dims;
    Scope parts = splits ? thread_split_march(thread, &interior_yz) : tree_if(b, tree_flag(b, true));
    Scope interior = tree_if(b, tree_and(interior_x, interior_yz));
    tree_comment(b, "no face is near");
    emit_version(thread, true, true);
    tree_else(b, interior);
    if (splits) {
        Scope sides = tree_if(b, interior_yz);
        tree_comment(b, "only the faces along x are near");
        emit_version(thread, false, true);
        tree_else(b, sides);
    }
    emit_version(thread, false, false);
    tree_close(b, parts);
}

Function lower_tiles(Arena *arena, const Routes *routes) {
    Frame *frame = frame_new(arena, routes->chain, &routes->schedule, false);
    Thread thread = {.frame = frame, .builder = &frame->builder, .routes = routes};
    frame->function.threads = routes_thread_count(routes);
    frame->function.resident = routes->schedule.resident;
    exchange_declare(&thread);
    thread_place(&thread);
    ThreadPosition tile = thread.position;
    if (routes->schedule.interior_tiles)
        emit_versions(&thread);
    else
        emit_version(&thread, false, false);
    frame->builder.block = &frame->body;
    for (int i = 0; i < routes->schedule.riders; i++)
        rider_emit(frame, routes->chain->stages.count + i, &tile);
    return frame_finish(frame);
}
