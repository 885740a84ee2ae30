// A rank's regions of a launch: the planes that need no halo while the halos travel, and then the rest.
#include "runtime/ranks/shares.h"

#include <stdlib.h>

bool launch_planes(Slabs *slabs, Launcher *launcher, Slab planes, Error *error) {
    return launcher_launch(slabs->launches, launcher, region_of_slab(slabs->axis, planes), error);
}

// A reduction is one launch. Blocks that are split repeat work, which does not pay if it is the CPU itself
// that copies the halos.
static bool overlaps_exchange(const Slabs *slabs, const Group *group) {
    bool is_blocks = group->loop && !group->skews && slabs->arrays->device->is_host;
    return !group_kernel(group)->reductions.count &&
           !(is_blocks && ranks_standing(slabs->ranks).local_size == slabs->size);
}

// A rank with no planes to do still holds the arrays.
bool slabs_exchange(Slabs *slabs, const Launcher *launcher, Error *error) {
    const Sharing *sharing = sharing_of(slabs, launcher);
    if (!sharing->is_shared || !launcher_has_cells(launcher)) return true;
    if (!launcher_allocate(slabs->launches, launcher, error)) return false;
    return !range_needs_halos(slabs, sharing, launcher->group->chain->level,
                              launcher_range(launcher, slabs->axis)) ||
           (halos_plan(slabs, sharing, error) && halos_send(slabs, error) &&
            (overlaps_exchange(slabs, launcher->group) || halos_receive(slabs, error)));
}

static bool launch_around_halos(Slabs *slabs, Launcher *launcher, Slab own, Slab inside, Error *error) {
    if (!slabs->exchange.is_due) return launch_planes(slabs, launcher, own, error);
    if (slab_is_empty(inside)) inside = (Slab){own.low, own.low};
    if (!launch_planes(slabs, launcher, inside, error)) {
        Error later;
        halos_receive(slabs, &later);
        return false;
    }
    return halos_receive(slabs, error) &&
           launch_planes(slabs, launcher, (Slab){own.low, inside.low}, error) &&
           launch_planes(slabs, launcher, (Slab){inside.high, own.high}, error);
}

typedef struct {
    Slabs *slabs;
    Error *error;
    bool received;
} Awaited;

static void await_halos(void *context) {
    Awaited *awaited = context;
    awaited->received = halos_receive(awaited->slabs, awaited->error);
}

// A wavefront's regions lean on each other, so it takes them in one launch.
static bool launch_wavefront(Slabs *slabs, Launcher *launcher, Slab own, Slab inside, Error *error) {
    Awaited awaited = {slabs, error, false};
    WavefrontPart part = {.low = own.low,
                          .high = own.high,
                          .inner_low = inside.low,
                          .inner_high = inside.high,
                          .has_neighbour = {slabs->periodic || slabs->rank > 0,
                                            slabs->periodic || slabs->rank < slabs->size - 1},
                          .await = await_halos,
                          .context = &awaited};
    return launcher_launch_wavefront(slabs->launches, launcher, &part, error) && awaited.received;
}

// ---- What it has written

static bool gather_on_host(Slabs *slabs, char *bytes, int64_t length, int from, Error *error) {
    return from < 0 ? ranks_gather(slabs->ranks, bytes, slabs->starts, error)
                    : ranks_broadcast(slabs->ranks, from, bytes, length, error);
}

bool array_gather(Slabs *slabs, int array, int from, Error *error) {
    Device *device = slabs->arrays->device;
    if (!array_allocate(slabs->arrays, array, error)) return false;
    const Buffer *buffer = &slabs->arrays->buffers[array];
    int level = slabs->program->arrays.items[array].level;
    for (int rank = 0; from < 0 && rank < slabs->size; rank++)
        slabs->starts[rank + 1] =
            level_share(slabs, level, rank).high * array_plane_bytes(slabs->arrays, array);
    slabs->starts[0] = 0;
    if (device->is_host) return gather_on_host(slabs, buffer->handle, buffer->bytes, from, error);

    Slab own = from < 0 ? (Slab){slabs->starts[slabs->rank], slabs->starts[slabs->rank + 1]}
                        : (Slab){0, from == slabs->rank ? buffer->bytes : 0}; // in bytes
    char *copy = calloc(1, buffer->bytes);
    if (!copy) return error_out_of_memory(error);
    bool gathered = (slab_is_empty(own) ||
                     device->ops->read(device, buffer, own.low, own.high - own.low, copy + own.low, error)) &&
                    gather_on_host(slabs, copy, buffer->bytes, from, error) &&
                    device->ops->write(device, buffer, 0, buffer->bytes, copy, error);
    free(copy);
    return gathered;
}

// An array that lacks the cut axis is written from one plane, such as that of a slice.
static bool settle_changes(Slabs *slabs, const Launcher *launcher, Error *error) {
    const Launch *launch = launcher->launch;
    int axis = slabs->axis;
    VEC_EACH (array, sharing_of(slabs, launcher)->changed) {
        slabs->arrays->buffers[*array].fresh = (PlaneHalo){0};
        if (array_is_cut(slabs->arrays, *array)) continue;
        bool has_axis = slabs->program->arrays.items[*array].axes >> axis & 1;
        int from = has_axis ? -1 : plane_owner(slabs, launch->kernel->level, launch->low[axis]);
        if (!array_gather(slabs, *array, from, error)) return false;
    }
    return true;
}

bool slabs_launch(Slabs *slabs, Launcher *launcher, Error *error) {
    const Group *group = launcher->group;
    const Sharing *sharing = sharing_of(slabs, launcher);
    if (reduces_across_cuts(slabs->program, group_kernel(group)))
        return reduce_across_cuts(slabs, launcher, error);
    if (!sharing->is_shared) return launcher_launch(slabs->launches, launcher, region_everywhere(), error);
    Slab own = level_share(slabs, group->chain->level, slabs->rank);
    Slab inside = share_inside(slabs, sharing, group->chain->level, slabs->rank);
    return (group->skews ? launch_wavefront : launch_around_halos)(slabs, launcher, own, inside, error) &&
           settle_changes(slabs, launcher, error);
}
