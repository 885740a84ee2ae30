// Bringing halos up to date, when a launch is about to read them. A buffer remembers how deep its are fresh.
#include "runtime/ranks/slabs.h"

// ---- Who sends what

// A rank's share, for a rank that may be counted on past either end of a periodic axis.
static Slab share_around(const Simulation *simulation, int level, int rank) {
    const Slabs *slabs = simulation->slabs;
    int64_t planes = level_cells(simulation->program, simulation->grid, level, slabs->axis);
    int64_t shift = floor_div(rank, slabs->size) * planes;
    Slab share = level_share(simulation, level, (int)floor_mod(rank, slabs->size));
    return (Slab){share.low + shift, share.high + shift};
}

// The planes of one rank's halo that another has. No plane is wanted on both sides.
static Slab planes_for(const Simulation *simulation, Need need, int taker, int giver) {
    const Slabs *slabs = simulation->slabs;
    int level = simulation->program->arrays.items[need.array].level;
    if (!slabs->periodic && (least(taker, giver) < 0 || most(taker, giver) >= slabs->size)) return (Slab){0};
    Slab own = share_around(simulation, level, taker);
    Slab wanted = {own.low - need.halo.below, own.high + need.halo.above};
    if (slabs->periodic) {
        int64_t planes = level_cells(simulation->program, simulation->grid, level, slabs->axis);
        wanted.low = most(wanted.low, own.high - planes);
        wanted.high = least(wanted.high, wanted.low + planes);
    }
    return slab_meet(wanted, share_around(simulation, level, giver));
}

static void add_message(Simulation *simulation, Need need, int taker, int giver) {
    Slabs *slabs = simulation->slabs;
    Slab planes = planes_for(simulation, need, taker, giver);
    if (slab_is_empty(planes)) return;
    bool is_sent = giver == slabs->rank;
    Buffer view = planes_view(simulation, need.array, planes);
    int peer = (int)floor_mod(is_sent ? taker : giver, slabs->size);
    VEC_PUSH(&simulation->arena, slabs->exchange.messages, (Message){peer, is_sent, view.handle, view.bytes});
    VEC_PUSH(&simulation->arena, slabs->exchange.planes, view);
    if (is_sent) simulation->statistics.halo_bytes += view.bytes;
}

// A halo that is deeper than a slab comes from several ranks. No share is thinner than the first.
static void add_messages(Simulation *simulation, Need need) {
    const Slabs *slabs = simulation->slabs;
    Slab first = level_share(simulation, simulation->program->arrays.items[need.array].level, 0);
    int64_t farthest = ceil_div(most(need.halo.below, need.halo.above), first.high - first.low);
    for (int hop = 1; hop <= least(farthest, slabs->size - 1); hop++)
        for (int side = -1; side <= 1; side += 2) {
            add_message(simulation, need, slabs->rank, slabs->rank + side * hop);
            add_message(simulation, need, slabs->rank - side * hop, slabs->rank);
        }
}

bool halos_plan(Simulation *simulation, const Sharing *sharing, Error *error) {
    Exchange *exchange = &simulation->slabs->exchange;
    exchange->messages.count = exchange->planes.count = 0;
    exchange->is_due = false;
    VEC_EACH (need, sharing->needs) {
        if (!array_allocate(simulation, need->array, error)) return false;
        PlaneHalo *fresh = &simulation->buffers[need->array].fresh;
        PlaneHalo stale = {need->halo.below > fresh->below ? need->halo.below : 0,
                           need->halo.above > fresh->above ? need->halo.above : 0};
        if (stale.below + stale.above == 0) continue;
        add_messages(simulation, (Need){need->array, stale});
        raise_to(&fresh->below, stale.below);
        raise_to(&fresh->above, stale.above);
        exchange->is_due = true;
    }
    return true;
}

// ---- Moving them

static bool is_staged(const Simulation *simulation) {
    const Device *device = simulation->device;
    return !device->is_host && !(device->info.backend == BACKEND_CUDA &&
                                 ranks_standing(simulation->slabs->ranks).takes_cuda_memory);
}

// Points the messages into pinned memory.
static bool stage_messages(Simulation *simulation, Error *error) {
    Exchange *exchange = &simulation->slabs->exchange;
    int64_t bytes = HOST_ALIGNMENT;
    VEC_EACH (message, exchange->messages) bytes += round_up(message->bytes, HOST_ALIGNMENT);
    if (!staging_reserve(simulation->device, &exchange->staging, bytes, error)) return false;
    char *room = exchange->staging->memory;
    VEC_EACH (message, exchange->messages) {
        message->data = room;
        room += round_up(message->bytes, HOST_ALIGNMENT);
    }
    return true;
}

static bool move_staged(const Exchange *exchange, bool sent, Error *error) {
    Staging *staging = exchange->staging;
    for (int i = 0; i < exchange->messages.count; i++) {
        const Message *message = &exchange->messages.items[i];
        if (message->is_sent == sent &&
            !staging->ops->move(staging, &exchange->planes.items[i], message->data, sent, error))
            return false;
    }
    return true;
}

bool halos_send(Simulation *simulation, Error *error) {
    Slabs *slabs = simulation->slabs;
    Exchange *exchange = &slabs->exchange;
    if (!exchange->is_due) return true;
    if (!simulation->device->ops->finish(simulation->device, error)) return false;
    if (is_staged(simulation)) return stage_messages(simulation, error) && move_staged(exchange, true, error);
    if (!ranks_post(slabs->ranks, exchange->messages.items, exchange->messages.count, error)) return false;
    ranks_poll(slabs->ranks);
    return true;
}

bool halos_receive(Simulation *simulation, Error *error) {
    Slabs *slabs = simulation->slabs;
    Exchange *exchange = &slabs->exchange;
    if (!exchange->is_due) return true;
    exchange->is_due = false;
    if (!is_staged(simulation)) return ranks_wait(slabs->ranks, error);
    Staging *staging = exchange->staging;
    return staging->ops->wait(staging, error) &&
           ranks_exchange(slabs->ranks, exchange->messages.items, exchange->messages.count, error) &&
           move_staged(exchange, false, error) && staging->ops->wait(staging, error);
}

// ---- When they are needed

Slab share_inside(const Simulation *simulation, const Sharing *sharing, int level, int rank) {
    const Slabs *slabs = simulation->slabs;
    if (!level_is_cut(simulation, level)) return (Slab){0};
    Slab share = level_share(simulation, level, rank);
    int64_t multiple = slabs->axis == 0 ? 4 * ROW_MULTIPLE : 1;
    if (slabs->periodic || rank > 0) share.low += round_up(sharing->margin.below, multiple);
    if (slabs->periodic || rank < slabs->size - 1)
        share.high = floor_div(share.high - sharing->margin.above, multiple) * multiple;
    return share;
}

bool range_needs_halos(const Simulation *simulation, const Sharing *sharing, int level, Slab range) {
    if (sharing->needs.count == 0) return false;
    Slab inside = share_inside(simulation, sharing, level, plane_owner(simulation, level, range.low));
    return range.low < inside.low || range.high > inside.high;
}

bool halos_fetch(Simulation *simulation, const Sharing *sharing, int level, Slab range, Error *error) {
    return !range_needs_halos(simulation, sharing, level, range) ||
           (halos_plan(simulation, sharing, error) && halos_send(simulation, error) &&
            halos_receive(simulation, error));
}

void simulation_forget_halos(Simulation *simulation) {
    for (int array = 0; array < simulation->program->arrays.count; array++)
        simulation->buffers[array].fresh = (PlaneHalo){0};
}
