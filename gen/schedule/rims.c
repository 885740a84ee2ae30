// Which streams threads exchange, and the rims of redundant threads that this takes.
#include "core/base/integer.h"
#include "gen/schedule/routes.h"

#include <stdlib.h>

enum { FARTHEST_EXCHANGE = 8 };

static int march_axis(const Chain *chain, Shape shape) {
    if (shape == SHAPE_GLOBAL) return NO_MARCH;
    return (int)most(chain->program->grid.dims - 1, 1); // a 1-D grid is one plane
}

static int distance_across(const Routes *routes, const StreamRead *read) {
    int distance = 0;
    for (int axis = 0; axis < routes->march; axis++) raise_to(&distance, abs(read->at[axis].offset));
    return distance;
}

// Among several stages, an array that is read at one offset is better loaded from there at once.
static bool worth_exchanging(const Routes *routes, int stream) {
    if (stream_storage(routes->chain, stream) == STORAGE_TRUTH) return false;
    int reads_across = 0;
    VEC_EACH (stage, routes->chain->stages)
        VEC_EACH (read, stage->reads) {
            if (read->stream != stream || !read->plain || !read->stencil) continue;
            if (distance_across(routes, read) > FARTHEST_EXCHANGE) return false;
            reads_across += distance_across(routes, read) > 0;
        }
    return reads_across > (routes->chain->stages.count > 1);
}

static void choose_exchanged(Routes *routes) {
    int room = routes->schedule.shape == SHAPE_SHARED ? routes->schedule.most_exchanged : 0;
    for (int stream = 0; stream < routes->chain->streams.count; stream++) {
        bool from_memory = routes->chain->streams.items[stream].producer == FROM_MEMORY;
        routes->exchanged[stream] = !from_memory || (room > 0 && worth_exchanging(routes, stream));
        room -= from_memory && routes->exchanged[stream];
    }
}

static void widen(Rim *rim, const Rim *reader, const StreamRead *read) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        raise_to(&rim->low[axis], reader->low[axis] - read->at[axis].offset);
        raise_to(&rim->high[axis], reader->high[axis] + read->at[axis].offset);
    }
}

static void find_rims(Routes *routes) {
    const Chain *chain = routes->chain;
    for (int stage = chain->stages.count - 1; stage >= 0; stage--)
        VEC_EACH (read, chain->stages.items[stage].reads) {
            int producer = chain->streams.items[read->stream].producer;
            if (producer != FROM_MEMORY)
                widen(&routes->stages[producer].rim, &routes->stages[stage].rim, read);
            if (routes->exchanged[read->stream] && read->stencil && (read->plain || producer != FROM_MEMORY))
                widen(&routes->rim, &routes->stages[stage].rim, read);
        }
    if (routes->march != NO_MARCH) routes->rim.low[routes->march] = routes->rim.high[routes->march] = 0;
    routes->rim.low[0] = (int)round_up(routes->rim.low[0], routes->schedule.patch[0]);
    routes->rim.high[0] = (int)round_up(routes->rim.high[0], routes->schedule.patch[0]);
}

Routes routes_rims(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Routes routes = {.arena = arena, .chain = chain, .schedule = *schedule};
    routes.march = march_axis(chain, schedule->shape);
    routes.one_cell = routes_patch_cells(&routes) == 1;
    routes.exchanged = ARENA_NEW(arena, bool, chain->streams.count);
    routes.stages = ARENA_NEW(arena, StageTiming, chain->stages.count);
    choose_exchanged(&routes);
    find_rims(&routes);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int covered = schedule->tile[axis] + routes.rim.low[axis] + routes.rim.high[axis];
        routes.threads[axis] = axis == routes.march ? 1 : (int)ceil_div(covered, schedule->patch[axis]);
    }
    return routes;
}
