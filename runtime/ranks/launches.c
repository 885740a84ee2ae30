// A rank's regions of a launch: the planes that need no halo while the halos travel, and then the rest.
#include "runtime/devices/wavefront.h"
#include "runtime/ranks/shares.h"

#include <stdlib.h>

static bool launch_planes(Slabs *slabs, Launcher *launcher, Slab planes, Error *error) {
    return launcher_launch(slabs->launches, launcher, region_of_slab(slabs->axis, planes), error);
}

static bool sweeps_across_cuts(const Slabs *slabs, const Kernel *kernel) {
    return kernel->sweep.direction && kernel->sweep.axis == slabs->axis;
}

// A reduction or a sweep is one launch. Blocks that are split repeat work, which does not pay if it is the
// CPU itself that copies the halos.
static bool overlaps_exchange(const Slabs *slabs, const Group *group) {
    bool is_blocks = group_is_fused(group) && !group->skews && slabs->arrays->device->is_host;
    return !group_kernel(group)->reductions.count && !sweeps_across_cuts(slabs, group_kernel(group)) &&
           !(is_blocks && ranks_standing(slabs->ranks).local_size == slabs->size);
}

static bool buffer_gather(Slabs *slabs, const Buffer *buffer, int array, int from, Error *error) {
    Device *device = slabs->arrays->device;
    int level = slabs->program->arrays.items[array].level;
    int64_t plane = array_plane_bytes(slabs->arrays, array), *starts = slabs->starts;
    for (int rank = 0; rank < slabs->size; rank++)
        starts[rank + 1] = from < 0      ? level_share(slabs, level, rank).high * plane
                           : rank < from ? 0
                                         : buffer->bytes;
    if (device->is_host) return ranks_gather(slabs->ranks, buffer->handle, starts, error);

    int64_t first = starts[slabs->rank], own = starts[slabs->rank + 1] - first;
    char *copy = calloc(1, buffer->bytes);
    if (!copy) return error_out_of_memory(error);
    bool gathered = (own == 0 || device->ops->read(device, buffer, first, own, copy + first, error)) &&
                    ranks_gather(slabs->ranks, copy, starts, error) &&
                    device->ops->write(device, buffer, 0, buffer->bytes, copy, error);
    free(copy);
    return gathered;
}

bool slabs_gather_whole(Slabs *slabs, int array, Error *error) {
    ArrayState *arrays = slabs->arrays;
    Device *device = arrays->device;
    if (!array_allocate(arrays, array, error)) return false;
    Buffer *whole = &arrays->wholes[array], *own = &arrays->buffers[array];
    if (own->whole_copy && own->whole_copy == whole->whole_copy) return true;
    int level = slabs->program->arrays.items[array].level;
    int64_t plane = array_plane_bytes(arrays, array);
    Slab share = level_share(slabs, level, slabs->rank);
    if (!whole->handle && !device_allocate(device, array_whole_bytes(arrays, array),
                                           "the whole of an array that is read by data", whole, error))
        return false;
    arrays_note_peak(arrays, 0);
    Buffer from = device_view(device, own, plane_in_window(arrays, level, share.low) * plane,
                              (share.high - share.low) * plane);
    Buffer to = device_view(device, whole, share.low * plane, from.bytes);
    if (!device->ops->copy(device, &to, &from, error) || !buffer_gather(slabs, whole, array, -1, error))
        return false;
    own->whole_copy = whole->whole_copy = ++arrays->wholes_made;
    return true;
}

// A rank with no planes to do still holds the arrays.
bool slabs_exchange(Slabs *slabs, const Launcher *launcher, Error *error) {
    const Sharing *sharing = sharing_of(slabs, launcher);
    if (!launcher_has_cells(launcher)) return true;
    VEC_EACH (array, sharing->wholes)
        if (!slabs_gather_whole(slabs, *array, error)) return false;
    if (!sharing->is_shared) return true;
    if (!launcher_allocate(slabs->launches, launcher, error)) return false;
    return !range_needs_halos(slabs, sharing, launcher->group->chain->level,
                              launcher_range(launcher, slabs->axis)) ||
           (halos_send(slabs, sharing, error) &&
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
    WavefrontPart part = {.inner_low = inside.low,
                          .inner_high = inside.high,
                          .has_neighbour = {slabs->periodic || slabs->rank > 0,
                                            slabs->periodic || slabs->rank < slabs->size - 1},
                          .await = await_halos,
                          .context = &awaited};
    launcher->launch->part = &part;
    bool launched = launch_planes(slabs, launcher, own, error);
    launcher->launch->part = NULL;
    return launched && awaited.received;
}

// ---- What it has written

bool array_gather(Slabs *slabs, int array, int from, Error *error) {
    return array_allocate(slabs->arrays, array, error) &&
           buffer_gather(slabs, &slabs->arrays->buffers[array], array, from, error);
}

// An array that lacks the cut axis is written from one plane, such as that of a slice.
static bool settle_changes(Slabs *slabs, const Launcher *launcher, Error *error) {
    const Launch *launch = launcher->launch;
    int axis = slabs->axis;
    VEC_EACH (array, launcher->group->chain->written) {
        array_note_written(slabs->arrays, *array);
        if (array_is_cut(slabs->arrays, *array)) continue;
        bool has_axis = slabs->program->arrays.items[*array].axes >> axis & 1;
        int from = has_axis ? -1 : plane_owner(slabs, launch->kernel->level, launch->low[axis]);
        if (!array_gather(slabs, *array, from, error)) return false;
    }
    return true;
}

// The ranks take turns, and after each turn the next one gets the new values behind its first plane.
static bool sweep_in_turns(Slabs *slabs, Launcher *launcher, Slab own, Error *error) {
    const Kernel *kernel = group_kernel(launcher->group);
    for (int turn = 0; turn < slabs->size; turn++) {
        if (turn > 0) {
            VEC_EACH (store, kernel->stores) array_note_written(slabs->arrays, store->array);
            if (!halos_send(slabs, sharing_of(slabs, launcher), error) || !halos_receive(slabs, error))
                return false;
        }
        if (slabs->rank == (kernel->sweep.direction > 0 ? turn : slabs->size - 1 - turn) &&
            !launch_planes(slabs, launcher, own, error))
            return false;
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
    if (sweeps_across_cuts(slabs, group_kernel(group)))
        return sweep_in_turns(slabs, launcher, own, error) && settle_changes(slabs, launcher, error);
    Slab inside = share_inside(slabs, sharing, group->chain->level, slabs->rank);
    return (group->skews ? launch_wavefront : launch_around_halos)(slabs, launcher, own, inside, error) &&
           settle_changes(slabs, launcher, error);
}
