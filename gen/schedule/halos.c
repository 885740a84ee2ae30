// Which versions threads exchange, and the halos of redundant threads that this takes.
#include "core/base/integer.h"
#include "gen/schedule/routes.h"

#include <stdlib.h>

enum { FARTHEST_EXCHANGE = 8 };

static int march_axis(const Chain *chain, GpuShape shape) {
    if (shape == SHAPE_GLOBAL) return NO_MARCH;
    return (int)most(chain->program->grid.dims - 1, 1); // a 1-D grid is one plane
}

static int distance_across(const Routes *routes, const StageRead *read) {
    int distance = 0;
    for (int axis = 0; axis < routes->march; axis++) raise_to(&distance, abs(read->at[axis].offset));
    return distance;
}

// Among several stages, an array that is read at one offset is better loaded from there at once.
static bool worth_exchanging(const Routes *routes, int version) {
    if (version_storage(routes->chain, version) == STORAGE_TRUTH) return false;
    int reads_across = 0;
    VEC_EACH (stage, routes->chain->stages)
        VEC_EACH (read, stage->reads) {
            if (read->version != version || !read->plain || !read->stencil) continue;
            if (distance_across(routes, read) > FARTHEST_EXCHANGE) return false;
            reads_across += distance_across(routes, read) > 0;
        }
    return reads_across > (routes->chain->stages.count > 1);
}

static void choose_exchanged(Routes *routes) {
    int room = routes->schedule.shape == SHAPE_SHARED ? routes->schedule.most_exchanged : 0;
    for (int version = 0; version < routes->chain->versions.count; version++) {
        bool from_memory = routes->chain->versions.items[version].producer == FROM_MEMORY;
        routes->exchanged[version] = !from_memory || (room > 0 && worth_exchanging(routes, version));
        room -= from_memory && routes->exchanged[version];
    }
}

static void find_halos(Routes *routes) {
    const Chain *chain = routes->chain;
    VEC_EACH (stage, chain->stages)
        VEC_EACH (read, stage->reads)
            if (routes->exchanged[read->version] && read->stencil &&
                (read->plain || chain->versions.items[read->version].producer != FROM_MEMORY))
                halo_widen(&routes->halo, &stage->halo, read->at);
    if (routes->march != NO_MARCH) routes->halo.low[routes->march] = routes->halo.high[routes->march] = 0;
    routes->halo.low[0] = (int)round_up(routes->halo.low[0], routes->schedule.patch[0]);
    routes->halo.high[0] = (int)round_up(routes->halo.high[0], routes->schedule.patch[0]);
}

Routes routes_halos(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Routes routes = {.arena = arena, .chain = chain, .schedule = *schedule};
    routes.march = march_axis(chain, schedule->shape);
    routes.one_cell = routes_patch_cells(&routes) == 1;
    routes.is_lean = routes.one_cell || chain_has_parts_on_chip(chain);
    routes.exchanged = ARENA_NEW(arena, bool, chain->versions.count);
    routes.lags = ARENA_NEW(arena, int, chain->stages.count);
    choose_exchanged(&routes);
    find_halos(&routes);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int covered = schedule->tile[axis] + routes.halo.low[axis] + routes.halo.high[axis];
        routes.threads[axis] = axis == routes.march ? 1 : (int)ceil_div(covered, schedule->patch[axis]);
    }
    // Shifts are worth a few idle lanes.
    int lanes = schedule->table->lanes;
    if (routes_has_lean_patches(&routes) && schedule->table->has_shuffles && 2 * routes.threads[0] > lanes)
        raise_to(&routes.threads[0], lanes);
    return routes;
}
