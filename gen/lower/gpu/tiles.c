// Stores on a GPU, by the routes of gen/schedule/routes.h, which defines the terms. Each turn of the march
// fetches a plane, moves the queues on, and then runs each stage and publishes its result to the rings. A
// barrier stands between every write of a ring and its reads, and between those and the next write. All three
// shapes are this one march: `column` exchanges nothing, and `global` has a single turn.
#include "core/base/integer.h"
#include "gen/lower/gpu/gpu.h"
#include "gen/lower/gpu/thread.h"

enum { MOST_UNROLLED_INSTRUCTIONS = 4096 };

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

// Deferring leaves the first stage no branch. The compiler would move the next plane's loads up into it, and
// spill what they bring. So they get a branch of their own, which only the last turn skips.
static Expr *fetch_fence(const Thread *thread) {
    const Routes *routes = thread->routes;
    if (!routes->schedule.deferred) return tree_flag(thread->builder, true);
    return tree_less(thread->plane, tree_plus(thread->position.high[routes->march], routes->last_turn - 1));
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
        if (waits[stage]) exchange_wait(thread);
        end = has_waited && stage > 0 ? end_of_run(thread, stage, waits) : stage + 1;
        if (has_waited) // so that no barrier is still to come before a write
            stages_emit_run(thread, stage, end);
        else
            stages_emit(thread, stage, end, &has_waited);
        if (stage == 0 && fetch == FETCH_AFTER_FIRST_STAGE)
            TREE_IF (thread->builder, fetch_fence(thread)) fetch_ahead(thread);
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
        stages_emit(thread, 0, 1, &(bool){true});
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

Function lower_tiles(Arena *arena, const Routes *routes, const Chain *whole) {
    Frame *frame = frame_new(arena, routes->chain, &routes->schedule, false);
    Thread thread = {.frame = frame, .builder = &frame->builder, .routes = routes, .whole = whole};
    frame->function.threads = routes_thread_count(routes);
    frame->function.resident = routes->schedule.resident;
    exchange_declare(&thread);
    thread_place(&thread);
    ThreadPosition tile = thread.position;
    if (routes->schedule.deferred) deferred_start(&thread);
    if (routes->schedule.interior_tiles)
        emit_versions(&thread);
    else
        emit_version(&thread, false, false);
    frame->builder.block = &frame->body;
    if (routes->schedule.deferred) deferred_finish(&thread);
    for (int i = 0; i < routes->schedule.riders; i++)
        rider_emit(frame, routes->chain->stages.count + i, &tile);
    return frame_finish(frame);
}
