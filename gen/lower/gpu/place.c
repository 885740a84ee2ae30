// Where a GPU thread and its tile lie in the grid.
#include "core/base/integer.h"
#include "gen/lower/gpu/thread.h"

static Expr *builtin(Builder *b, Intrinsic call, int axis) {
    return TREE_CALL(call, COUNT_TYPE, tree_count(b, axis));
}

static Expr *if_below(Builder *b, Expr *value, int limit, Expr *below, Expr *otherwise) {
    return tree_select(tree_less(value, tree_count(b, limit)), below, otherwise);
}

// The nth position of a halo that has `before` of them before the `inner` ones.
static Expr *past_inner(Builder *b, Expr *n, int before, int inner) {
    return if_below(b, n, before, n, tree_plus(n, inner));
}

// The first threads take the tile itself, so that whole warps store whole rows and skip the halo's stages.
// The rows above and below it come next, and then its sides.
static void place_inner_first(Thread *thread, Expr *id) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    const Halo *halo = &routes->halo;
    int sides = halo->low[0] + halo->high[0], ends = halo->low[1] + halo->high[1];
    int width = routes->threads[0] - sides, height = routes->threads[1] - ends;
    int inner = width * height, rows_end = inner + ends * routes->threads[0];
    Expr *in_row = tree_plus(id, -inner), *in_side = tree_plus(id, -rows_end);
    Expr *side_x = past_inner(b, tree_slot(in_side, (int)most(sides, 1)), halo->low[0], width);
    Expr *side_y = tree_plus(tree_over(in_side, (int)most(sides, 1)), halo->low[1]);
    Expr *row_y = past_inner(b, tree_over(in_row, routes->threads[0]), halo->low[1], height);
    Expr *x = if_below(b, id, inner, tree_plus(tree_slot(id, width), halo->low[0]),
                       if_below(b, id, rows_end, tree_slot(in_row, routes->threads[0]), side_x));
    Expr *y = if_below(b, id, inner, tree_plus(tree_over(id, width), halo->low[1]),
                       if_below(b, id, rows_end, row_y, side_y));
    thread->position.across[0] = tree_let(b, "thread_x", x);
    thread->position.across[1] = tree_let(b, "thread_y", routes->threads[1] > 1 ? y : tree_count(b, 0));
}

static void place_in_work_group(Thread *thread) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    Expr *id = tree_let(b, "thread", builtin(b, CALL_THREAD, 0));
    bool one_row = routes->threads[1] * routes->threads[2] == 1;
    if (routes->one_cell && routes->rings.count > 0) {
        place_inner_first(thread, id);
        return;
    }
    thread->position.across[0] = tree_let(b, "thread_x", one_row ? id : tree_slot(id, routes->threads[0]));
    Expr *row = one_row ? tree_count(b, 0) : tree_over(id, routes->threads[0]);
    // The compiler then knows that a branch on the row keeps a warp together, and needs no guard for its
    // shifts.
    if (routes_has_row_warps(routes)) row = TREE_CALL(CALL_WARP_WIDE, COUNT_TYPE, row);
    bool one_plane = routes->threads[2] == 1;
    thread->position.across[1] =
        tree_let(b, "thread_y", one_plane ? row : tree_slot(row, routes->threads[1]));
    if (!one_plane) thread->position.across[2] = tree_let(b, "thread_z", tree_over(row, routes->threads[1]));
}

static void place_along(Thread *thread, int axis) {
    Builder *b = thread->builder;
    Frame *frame = thread->frame;
    const Routes *routes = thread->routes;
    ThreadPosition *at = &thread->position;
    if (axis >= frame->grid->dims) {
        at->first[axis] = at->start[axis] = at->low[axis] = tree_count(b, 0);
        at->high[axis] = tree_count(b, 1);
        return;
    }
    Expr *cells = axis == routes->march ? frame_count(frame, PARAMETER_TILE, axis)
                                        : tree_count(b, routes->schedule.tile[axis]);
    Expr *group = builtin(b, CALL_WORK_GROUP, axis);
    // Rows of tiles at a wall take longest, so the last row goes first, and no launch has to end with it.
    if (axis == 1 && axis != routes->march && routes_has_row_warps(routes))
        group = tree_plus(if_below(b, group, 1, builtin(b, CALL_WORK_GROUPS, axis), group), -1);
    Expr *tile = tree_add(group, frame_count(frame, PARAMETER_FIRST_TILE, axis));
    Expr *start = frame_let(frame, "start_#", axis, tree_mul(tile, cells));
    bool boxed = frame->stages[0].box == BOX_RANGE && kernel_has_box(frame->stages[0].kernel, axis);
    Addressing addressing = frame->chain->addressing;
    boxed |= axis == frame->grid->dims - 1 && (addressing.windows || addressing.starts || addressing.slabs);
    at->start[axis] = at->first[axis] = start;
    at->low[axis] = !boxed ? start
                           : frame_let(frame, "from_#", axis,
                                       tree_max(start, frame_count(frame, PARAMETER_RANGE_LOW, axis)));
    at->high[axis] =
        frame_let(frame, "to_#", axis,
                  tree_min(tree_add(start, cells), frame_count(frame, PARAMETER_RANGE_HIGH, axis)));
    if (axis == routes->march || !at->across[axis]) return;
    Expr *within =
        tree_plus(tree_times(at->across[axis], routes->schedule.patch[axis]), -routes->halo.low[axis]);
    at->first[axis] = frame_let(frame, "#", axis, tree_add(start, within));
}

// Whether any of `count` cells from the thread's `from`th is stored.
static Expr *meets_tile(Thread *thread, int axis, int from, int count) {
    const ThreadPosition *at = &thread->position;
    if (axis == thread->routes->march || axis >= thread->frame->grid->dims)
        return tree_flag(thread->builder, true);
    Expr *before_end = tree_less(tree_plus(at->first[axis], from), at->high[axis]);
    if (at->low[axis] == at->start[axis] && thread->routes->halo.low[axis] == 0) return before_end;
    return tree_and(tree_less(at->low[axis], tree_plus(at->first[axis], from + count)), before_end);
}

static bool exchanges_anything(const Routes *routes) {
    for (int version = 0; version < routes->chain->versions.count; version++)
        if (routes->exchanged[version] && routes_queue(routes, (PatchPlace){.version = version})) return true;
    return routes->rings.count > 0;
}

void thread_place(Thread *thread) {
    Builder *b = thread->builder;
    ThreadPosition *at = &thread->position;
    const int *patch = thread->routes->schedule.patch;
    place_in_work_group(thread);
    for (int axis = 0; axis < MAX_AXES; axis++) place_along(thread, axis);
    Expr *stores_x = tree_let(b, "stores_x", meets_tile(thread, 0, 0, patch[0]));
    Expr *stores_z = at->across[2] ? meets_tile(thread, 2, 0, 1) : tree_flag(b, true);
    at->stores_any =
        tree_let(b, "stores", tree_and(tree_and(stores_x, stores_z), meets_tile(thread, 1, 0, patch[1])));
    at->within_grid = !exchanges_anything(thread->routes) && thread->routes->chain->stages.count == 1;
    if (at->within_grid) {
        // Riders need all the threads again.
        if (thread->routes->schedule.riders)
            tree_if(b, at->stores_any);
        else
            TREE_IF (b, tree_not(at->stores_any)) tree_keyword(b, STATEMENT_RETURN);

        at->stores_any = stores_x = tree_flag(b, true);
    }
    at->stores_row = ARENA_NEW(b->arena, Expr *, patch[1]);
    for (int row = 0; row < patch[1]; row++)
        at->stores_row[row] =
            patch[1] == 1 ? at->stores_any
                          : tree_let(b, "stores_row", tree_and(stores_x, meets_tile(thread, 1, row, 1)));
}

// The cells that the work-group works out for a stage.
static void covered(Thread *thread, int stage, int axis, Expr **low, Expr **high) {
    const Routes *routes = thread->routes;
    const ThreadPosition *at = &thread->position;
    if (axis == routes->march) {
        *low = tree_plus(at->low[axis], -thread->frame->stages[stage].halo.low[axis]);
        *high = tree_plus(at->high[axis], thread->frame->stages[stage].halo.high[axis]);
    } else {
        *low = tree_plus(at->start[axis], -routes->halo.low[axis]);
        *high = tree_plus(*low, routes->threads[axis] * routes->schedule.patch[axis]);
    }
}

// What a work-group covers is interior if it lies from `*from` to below `*to`.
static void interior_range(Thread *thread, int axis, Expr **from, Expr **to) {
    Frame *frame = thread->frame;
    const Routes *routes = thread->routes;
    int before = 0, after = 0;
    for (int stage = 0; stage < frame->chain->stages.count; stage++) {
        const Halo *reach = &frame->stages[stage].reach, *halo = &frame->stages[stage].halo;
        raise_to(&before, reach->low[axis] + (axis == routes->march ? halo->low[axis] : 0));
        raise_to(&after, reach->high[axis] + (axis == routes->march ? halo->high[axis] : 0));
    }
    *from = tree_count(thread->builder, before);
    *to = tree_plus(frame_cells(frame, frame->level, axis), -after);
    for (int stage = 0; stage < frame->chain->stages.count; stage++) {
        const Stage *of = &frame->stages[stage];
        if (of->box == BOX_SPARSE || of->shares_scalars_with != stage || !kernel_has_box(of->kernel, axis))
            continue;
        Halo halo = axis == routes->march ? frame->stages[stage].halo : (Halo){0};
        *from = tree_max(*from, tree_plus(frame_box(frame, stage, axis, false), halo.low[axis]));
        *to = tree_min(*to, tree_plus(frame_box(frame, stage, axis, true), -halo.high[axis]));
    }
}

Expr *thread_is_interior(Thread *thread, int axis) {
    if (axis >= thread->frame->grid->dims || axis == thread->routes->march)
        return tree_flag(thread->builder, true);
    Expr *low, *high, *from, *to;
    covered(thread, 0, axis, &low, &high);
    interior_range(thread, axis, &from, &to);
    return frame_let(thread->frame, "interior_#", axis,
                     tree_and(tree_at_most(from, low), tree_at_most(high, to)));
}

Scope thread_split_march(Thread *thread, Expr **interior) {
    Builder *b = thread->builder;
    int march = thread->routes->march;
    Expr **low = &thread->position.low[march], **high = &thread->position.high[march], *from, *to;
    interior_range(thread, march, &from, &to);
    from = tree_select(*interior, tree_min(tree_max(from, *low), *high), *high);
    from = tree_let(b, "interior_from", from);
    to = tree_let(b, "interior_to", tree_min(tree_max(to, from), *high));
    Scope parts = tree_for(b, "part", tree_count(b, 0), tree_count(b, 3), tree_count(b, 1));
    parts.statement->count = 1;
    Expr *part = parts.statement->variable;
    *low = tree_let(b, "part_from", if_below(b, part, 1, *low, if_below(b, part, 2, from, to)));
    *high = tree_let(b, "part_to", if_below(b, part, 1, from, if_below(b, part, 2, to, *high)));
    *interior = tree_equal(part, tree_count(b, 1));
    tree_if(b, tree_less(*low, *high));
    return parts;
}

// On a periodic axis a tile's halo may wrap into a box from anywhere, so only an interior tile is sure to
// miss it.
Expr *thread_is_beside_sparse_boxes(Thread *thread) {
    Builder *b = thread->builder;
    Frame *frame = thread->frame;
    Expr *beside = tree_flag(b, true);
    for (int stage = 0; stage < frame->chain->stages.count; stage++) {
        if (frame->stages[stage].box != BOX_SPARSE) continue;
        Expr *meets = tree_flag(b, true), *low, *high;
        for (int axis = 0; axis < frame->grid->dims; axis++) {
            covered(thread, stage, axis, &low, &high);
            if (axis > 0 || !frame->grid->periodic[0])
                meets = tree_and(meets, frame_box_meets(frame, stage, axis, low, high));
        }
        beside = tree_and(beside, tree_not(meets));
    }
    return tree_let(b, "beside_boxes", beside);
}

Expr *thread_has_rows_of(Thread *thread, int stage) {
    const Routes *routes = thread->routes;
    const ThreadPosition *at = &thread->position;
    const Halo *halo = &thread->frame->stages[stage].halo;
    if (!routes_has_lean_patches(routes) || routes->march != 2 ||
        (halo->low[1] == routes->halo.low[1] && halo->high[1] == routes->halo.high[1]))
        return tree_flag(thread->builder, true);
    return tree_within(at->first[1], tree_plus(at->low[1], 1 - routes->schedule.patch[1] - halo->low[1]),
                       tree_plus(at->high[1], halo->high[1]));
}

Expr *thread_needs_stage(Thread *thread, int stage) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    const ThreadPosition *at = &thread->position;
    const Halo *halo = &thread->frame->stages[stage].halo;
    int lag = routes->lags[stage];
    if (routes->march == NO_MARCH) return tree_flag(b, true);
    // A branch keeps the stages from overlapping, so patches take one only where whole warps gain by it.
    if (routes_has_lean_patches(routes)) return tree_flag(b, true);
    if (!routes->one_cell && routes->chain->stages.count > 1)
        return stage == routes->chain->stages.count - 1 && routes->march == 2
                   ? meets_tile(thread, 1, 0, routes->schedule.patch[1])
                   : tree_flag(b, true);
    // Its many results would otherwise hold their registers from turn to turn, for the threads that skip it.
    const Kernel *kernel = thread->frame->stages[stage].kernel;
    if (kernel_stays_on_chip(thread->frame->program, kernel) &&
        thread->frame->program->kernels.items[kernel->part_of - 1].parts.items[0] ==
            kernel - thread->frame->program->kernels.items)
        return tree_flag(b, true);
    Expr *needed = tree_flag(b, true), *low, *high;
    covered(thread, stage, routes->march, &low, &high);
    Expr *plane = tree_plus(thread->plane, -lag);
    if (lag - halo->low[routes->march] > routes->first_turn) needed = tree_at_most(low, plane);
    if (lag + halo->high[routes->march] < routes->last_turn)
        needed = tree_and(needed, tree_less(plane, high));
    for (int axis = 0; routes->one_cell && !at->within_grid && axis < routes->march; axis++)
        needed = tree_and(needed, tree_within(at->first[axis], tree_plus(at->low[axis], -halo->low[axis]),
                                              tree_plus(at->high[axis], halo->high[axis])));
    return needed;
}
