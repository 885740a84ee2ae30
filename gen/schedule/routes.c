#include "gen/schedule/routes.h"

#include "core/base/integer.h"
#include "core/base/text.h"

#include <stdlib.h>

// Planes from memory farther than this would take too many registers to hold.
enum { LONGEST_DELAY = 8 };
enum { FEWEST_MEETING_ROWS = 6, HARDWARE_BARRIERS = 16, LISTED_PER_THREAD = 8 };

int routes_thread_count(const Routes *routes) {
    return routes->threads[0] * routes->threads[1] * routes->threads[2];
}

int routes_shared_bytes(const Routes *routes) {
    return routes->shared_reals * storage_bytes(chain_storage(routes->chain));
}

int routes_patch_cells(const Routes *routes) {
    return routes->schedule.patch[0] * routes->schedule.patch[1];
}

bool routes_has_lean_patches(const Routes *routes) {
    return routes->is_lean && !routes->one_cell;
}

bool routes_has_row_warps(const Routes *routes) {
    const TargetTable *table = routes->schedule.table;
    return routes_has_lean_patches(routes) && table->has_shuffles && routes->threads[0] == table->lanes;
}

PatchPlace routes_cell(const Routes *routes, int n, int version, int plane) {
    return (PatchPlace){version, {n % routes->schedule.patch[0], n / routes->schedule.patch[0]}, plane};
}

int pack_width(int cells, int element_bytes) {
    return (int)least(least(cells, WIDEST_PACK), PACK_BYTES / element_bytes);
}

int ring_depth(const Ring *ring) {
    return ring->published - ring->oldest + 1 + ring->has_spare;
}

static int producer_of(const Routes *routes, int version) {
    return routes->chain->versions.items[version].producer;
}

PatchPlace routes_place(const Routes *routes, int stage, int n, const StageRead *read) {
    PatchPlace place = routes_cell(routes, n, read->version, 0);
    for (int axis = 0; axis < MAX_AXES; axis++)
        *(axis == routes->march ? &place.plane : &place.at[axis]) += read->at[axis].offset;
    place.plane -= routes->lags[stage];
    return place;
}

PatchPlace routes_owned(const Routes *routes, PatchPlace place) {
    for (int axis = 0; axis < 2; axis++)
        place.at[axis] = (int)floor_mod(place.at[axis], routes->schedule.patch[axis]);
    return place;
}

RegisterQueue *routes_queue(const Routes *routes, PatchPlace place) {
    VEC_EACH (queue, routes->queues)
        if (queue->version == place.version && queue->at[1] == place.at[1] && queue->at[2] == place.at[2] &&
            place.at[0] >= queue->at[0] && place.at[0] < queue->at[0] + queue->width)
            return queue;
    return NULL;
}

Ring *routes_ring(const Routes *routes, int version) {
    VEC_EACH (ring, routes->rings)
        if (ring->version == version) return ring;
    return NULL;
}

static bool queue_holds(const Routes *routes, PatchPlace place) {
    const RegisterQueue *queue = routes_queue(routes, place);
    return queue && (queue->used >> (place.at[0] - queue->at[0]) & 1) && place.plane >= queue->oldest &&
           place.plane <= queue->newest;
}

Route routes_route(const Routes *routes, PatchPlace place, bool plain) {
    const Version *version = &routes->chain->versions.items[place.version];
    if (version->producer == FROM_MEMORY) {
        if (!plain && !version->in_place) return queue_holds(routes, place) ? ROUTE_QUEUE : ROUTE_DIRECT;
        if (routes->chain->stages.count == 1 && abs(place.plane) > LONGEST_DELAY) return ROUTE_DIRECT;
        if (!routes->exchanged[place.version]) return ROUTE_QUEUE;
    }
    PatchPlace owned = routes_owned(routes, place);
    bool own_row = owned.at[1] == place.at[1];
    // What only rules read would hold its registers for the sake of a few cells.
    if (!plain && routes_has_lean_patches(routes) && version->producer != FROM_MEMORY) return ROUTE_RING;
    // A thread that is short of registers reads its own past from a ring too.
    const Ring *ring = routes_ring(routes, place.version);
    if (own_row && owned.at[0] == place.at[0])
        return ring && (routes->one_cell || (routes->is_lean && ring->is_plain)) ? ROUTE_RING : ROUTE_QUEUE;
    bool can_shift = routes->schedule.table->has_shuffles && !routes->one_cell &&
                     routes->threads[0] == routes->schedule.table->lanes;
    return own_row && can_shift ? ROUTE_SHIFT : ROUTE_RING;
}

static int row_rank(const Ring *ring, int row) {
    return __builtin_popcount(ring->rows & ((1U << row) - 1));
}

int ring_offset(const Routes *routes, const Ring *ring, PatchPlace place) {
    const int *patch = routes->schedule.patch;
    int row = (int)floor_div(place.at[1], patch[1]) * __builtin_popcount(ring->rows) +
              row_rank(ring, routes_owned(routes, place).at[1]);
    return row * routes->threads[0] * patch[0] + place.at[0];
}

// ---- Planning

static void hold_in_queue(Routes *routes, PatchPlace place, int need_low, int need_high) {
    int producer = producer_of(routes, place.version);
    if (!routes_queue(routes, place)) {
        int width = routes->schedule.patch[0];
        if (producer == FROM_MEMORY)
            width = pack_width(width, storage_bytes(version_storage(routes->chain, place.version)));
        RegisterQueue added = {.version = place.version,
                               .at = {(int)floor_div(place.at[0], width) * width, place.at[1], place.at[2]},
                               .width = width,
                               .oldest = place.plane,
                               .newest = place.plane,
                               .need_low = need_low,
                               .need_high = need_high};
        if (producer != FROM_MEMORY) added.newest = -routes->lags[producer];
        VEC_PUSH(routes->arena, routes->queues, added);
    }
    RegisterQueue *queue = routes_queue(routes, place);
    queue->used |= 1U << (place.at[0] - queue->at[0]);
    lower_to(&queue->oldest, place.plane);
    raise_to(&queue->newest, place.plane);
    lower_to(&queue->need_low, need_low);
    raise_to(&queue->need_high, need_high);
}

static void hold_in_ring(Routes *routes, PatchPlace place, int need_low, int need_high) {
    if (!routes_ring(routes, place.version))
        VEC_PUSH(routes->arena, routes->rings,
                 (Ring){.version = place.version,
                        .oldest = place.plane,
                        .newest_read = place.plane,
                        .need_low = need_low,
                        .need_high = need_high});
    Ring *ring = routes_ring(routes, place.version);
    ring->rows |= 1U << routes_owned(routes, place).at[1];
    lower_to(&ring->oldest, place.plane);
    raise_to(&ring->newest_read, place.plane);
    lower_to(&ring->need_low, need_low);
    raise_to(&ring->need_high, need_high);
}

typedef void PlaceVisit(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route);

static void each_place(Routes *routes, PlaceVisit *visit) {
    for (int stage = 0; stage < routes->chain->stages.count; stage++)
        VEC_EACH (read, routes->chain->stages.items[stage].reads)
            for (int n = 0; read->stencil && n < routes_patch_cells(routes); n++) {
                PatchPlace place = routes_place(routes, stage, n, read);
                visit(routes, stage, read, place, routes_route(routes, place, read->plain));
            }
}

static int march_offset(const Routes *routes, const StageRead *read) {
    return routes->march == NO_MARCH ? 0 : read->at[routes->march].offset;
}

// Where registers allow, a ring is read a turn after it is written, so one barrier serves all stages.
static void find_lag(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    int producer = producer_of(routes, place.version);
    if (producer == FROM_MEMORY) return;
    int wait = route == ROUTE_RING && !routes->is_lean && routes->chain->program->grid.dims > 1;
    raise_to(&routes->lags[stage], routes->lags[producer] + march_offset(routes, read) + wait);
}

static void hold(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    const Version *version = &routes->chain->versions.items[place.version];
    if (route == ROUTE_DIRECT || (!read->plain && version->producer == FROM_MEMORY && !version->in_place))
        return;
    int low = march_offset(routes, read), high = low;
    if (routes->march != NO_MARCH) {
        low -= routes->chain->stages.items[stage].halo.low[routes->march];
        high += routes->chain->stages.items[stage].halo.high[routes->march];
    }
    if (route == ROUTE_RING)
        hold_in_ring(routes, place, low, high);
    else
        hold_in_queue(routes, route == ROUTE_SHIFT ? routes_owned(routes, place) : place, low, high);
}

// A rule takes a value from a queue that happens to hold it, which must then be filled by the time that the
// rule's stage starts.
static void fill_for_rule(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    if (read->plain || route != ROUTE_QUEUE || routes->march == NO_MARCH) return;
    const Halo *halo = &routes->chain->stages.items[stage].halo;
    RegisterQueue *queue = routes_queue(routes, place);
    lower_to(&queue->need_low, march_offset(routes, read) - halo->low[routes->march]);
    raise_to(&queue->need_high, march_offset(routes, read) + halo->high[routes->march]);
}

// Rings come first, since a route may depend on whether its version has one.
static void hold_if_ring(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    if (route != ROUTE_RING) return;
    hold(routes, stage, read, place, route);
    if (read->plain) routes_ring(routes, place.version)->is_plain = true;
}

// Each thread publishes its own rows from a queue: a plane early if it has them by then.
static void feed_ring(Routes *routes, Ring *ring) {
    int producer = producer_of(routes, ring->version);
    const RegisterQueue *own = routes_queue(routes, (PatchPlace){.version = ring->version});
    int newest = producer != FROM_MEMORY ? -routes->lags[producer] : own ? own->newest : ring->newest_read;
    ring->published = ring->newest_read + (newest > ring->newest_read);
    for (int n = 0; n < routes_patch_cells(routes); n++) {
        PatchPlace place = routes_cell(routes, n, ring->version, ring->published);
        if (ring->rows >> place.at[1] & 1) hold_in_queue(routes, place, ring->need_low, ring->need_high);
    }
}

// Threads on the halo read beyond their plane, into a margin that is never written. They never use the value.
static void find_margin(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    (void)stage, (void)read;
    if (route != ROUTE_RING || routes->one_cell) return;
    Ring *ring = routes_ring(routes, place.version);
    int beyond = ring_offset(routes, ring, place) - ring_offset(routes, ring, routes_owned(routes, place));
    raise_to(&ring->first, (int)round_up(abs(beyond), WIDEST_PACK));
}

static void lay_out_rings(Routes *routes) {
    each_place(routes, find_margin);
    VEC_EACH (ring, routes->rings) {
        ring->has_spare = routes_has_row_warps(routes) && routes->chain->steps == 1;
        int margin = ring->first;
        int cells = routes_thread_count(routes) * routes->schedule.patch[0] * __builtin_popcount(ring->rows);
        ring->first = routes->shared_reals + margin;
        ring->plane_size = (int)round_up(cells, WIDEST_PACK) + margin;
        routes->shared_reals = ring->first + ring_depth(ring) * ring->plane_size;
    }
}

static void find_far_reads(Routes *routes, int stage, const StageRead *read, PatchPlace place, Route route) {
    (void)stage;
    if (route == ROUTE_RING && (read->at[0].offset || abs(place.at[1]) > 1))
        routes->only_neighbours_meet = false;
}

static void find_who_meets(Routes *routes) {
    int rows = routes->threads[1];
    routes->only_neighbours_meet = routes_has_row_warps(routes) && routes->march == 2 && rows % 2 == 0 &&
                                   rows >= FEWEST_MEETING_ROWS && rows <= HARDWARE_BARRIERS;
    each_place(routes, find_far_reads);
}

static void lay_out_list(Routes *routes) {
    if (!routes->schedule.deferred) return;
    routes->list_first = routes->shared_reals;
    routes->list_room = LISTED_PER_THREAD * routes_thread_count(routes);
    routes->shared_reals += 1 + routes->list_room;
}

static void find_leading_queues(Routes *routes) {
    int *lead = ARENA_NEW(routes->arena, int, routes->chain->versions.count);
    VEC_EACH (queue, routes->queues) lead[queue->version] = queue->newest;
    VEC_EACH (queue, routes->queues) raise_to(&lead[queue->version], queue->newest);
    VEC_EACH (queue, routes->queues) {
        if (producer_of(routes, queue->version) != FROM_MEMORY) continue;
        queue->leads = queue->newest == lead[queue->version];
        queue->is_early = (queue->leads || routes->schedule.fetches_all_early) && routes->march != NO_MARCH &&
                          routes->schedule.fetch != FETCH_WHEN_NEEDED;
    }
}

static void find_turns(Routes *routes) {
    if (routes->march == NO_MARCH) return;
    for (int stage = 0; stage < routes->chain->stages.count; stage++) {
        const Halo *halo = &routes->chain->stages.items[stage].halo;
        lower_to(&routes->first_turn, routes->lags[stage] - halo->low[routes->march]);
        raise_to(&routes->last_turn, routes->lags[stage] + halo->high[routes->march]);
    }
    VEC_EACH (queue, routes->queues)
        if (producer_of(routes, queue->version) == FROM_MEMORY)
            lower_to(&routes->first_turn, queue->need_low - queue->newest);
}

Routes routes_plan(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Routes routes = routes_halos(arena, chain, schedule);
    each_place(&routes, find_lag);
    each_place(&routes, hold_if_ring);
    each_place(&routes, hold);
    VEC_EACH (ring, routes.rings) feed_ring(&routes, ring);
    each_place(&routes, fill_for_rule);
    lay_out_rings(&routes);
    lay_out_list(&routes);
    find_who_meets(&routes);
    find_leading_queues(&routes);
    find_turns(&routes);
    return routes;
}

// ---- Dump

static void dump_version(Text *text, const Routes *routes, int version) {
    const Version *of = &routes->chain->versions.items[version];
    text_add(text, routes->chain->program->arrays.items[of->array].name);
    if (of->producer != FROM_MEMORY) text_format(text, " after stage %d", of->producer + 1);
}

const char *routes_dump(const Routes *routes) {
    Text text = {.arena = routes->arena};
    for (int i = 0; i < routes->chain->stages.count; i++) {
        const Stage *stage = &routes->chain->stages.items[i];
        text_format(&text, "stage %d, %s: lag %d, halo", i + 1, stage->kernel->name, routes->lags[i]);
        for (int axis = 0; axis < routes->chain->program->grid.dims; axis++)
            text_format(&text, " %d+%d", stage->halo.low[axis], stage->halo.high[axis]);
        text_add(&text, "\n");
    }
    VEC_EACH (queue, routes->queues) {
        dump_version(&text, routes, queue->version);
        text_format(&text, " at %d,%d,%d: registers, planes %d to %d\n", queue->at[0], queue->at[1],
                    queue->at[2], queue->oldest, queue->newest);
    }
    VEC_EACH (ring, routes->rings) {
        dump_version(&text, routes, ring->version);
        text_format(&text, ": shared memory, planes %d to %d\n", ring->oldest, ring->published);
    }
    return text_string(&text);
}
