// A rank's share of a launch or a fused pass: the planes that need no halo while the halos travel, then the
// rest.
#include "runtime/devices/wavefront.h"
#include "runtime/ranks/slabs.h"

#include <stdlib.h>

Sharing *sharing_of(const Simulation *simulation, const Launcher *launcher) {
    return &simulation->slabs->sharings[launcher - simulation->launchers];
}

Slab launch_range(const Simulation *simulation, const Launch *launch) {
    return (Slab){launch->low[simulation->slabs->axis], launch->high[simulation->slabs->axis]};
}

// ---- Parts of a launch

static void set_range_parameters(const Simulation *simulation, const Launch *launch) {
    bool reduces = launch->kernel->reductions.count;
    for (int i = 0; launch->code && i < launch->code->parameters.count; i++) {
        KernelParameter parameter = launch->code->parameters.items[i];
        ParameterKind kind = parameter.kind;
        if (kind == PARAMETER_RANGE_LOW || kind == PARAMETER_RANGE_HIGH || kind == PARAMETER_STREAMING ||
            (reduces && (kind == PARAMETER_BOX_LOW || kind == PARAMETER_BOX_HIGH)))
            launch_set_parameter(simulation, launch, parameter, &launch->parameters[i]);
    }
}

// A reduction counts its pieces within its box, so that shrinks too.
void launch_narrow(Launch *launch, int axis, Slab planes) {
    int64_t before = launch->high[axis] - launch->low[axis];
    launch->low[axis] = (int32_t)planes.low;
    launch->high[axis] = (int32_t)planes.high;
    launch->bytes = launch->bytes / before * (planes.high - planes.low);
    if (!launch->kernel->reductions.count) return;
    launch->box_low[axis] = launch->low[axis];
    launch->box_high[axis] = launch->high[axis];
}

bool launch_planes(Simulation *simulation, Launcher *launcher, Slab planes, Error *error) {
    Launch *launch = &launcher->launch, whole = *launch;
    planes = slab_meet(planes, launch_range(simulation, launch));
    if (slab_is_empty(planes)) return true;
    launch_narrow(launch, simulation->slabs->axis, planes);
    set_range_parameters(simulation, launch);
    bool launched = launcher_launch(simulation, launcher, error);
    *launch = whole;
    return launched;
}

// A reduction is one launch. A pass that is split repeats work, which does not pay if it is the CPU itself
// that copies the halos.
static bool splits(const Simulation *simulation, const Launch *launch) {
    Standing standing = ranks_standing(simulation->slabs->ranks);
    return !launch->kernel->reductions.count &&
           !(launch->pass && simulation->device->is_host && standing.local_size == standing.size);
}

static bool launch_around_halos(Simulation *simulation, Launcher *launcher, Error *error) {
    const Slabs *slabs = simulation->slabs;
    int level = launcher->launch.kernel->level;
    Slab own = level_share(simulation, level, slabs->rank);
    Slab inside = share_inside(simulation, sharing_of(simulation, launcher), level, slabs->rank);
    if (!slabs->exchange.is_due) return launch_planes(simulation, launcher, own, error);
    if (slab_is_empty(inside) || !splits(simulation, &launcher->launch)) inside = (Slab){own.low, own.low};
    if (!halos_send(simulation, error)) return false;
    if (!launch_planes(simulation, launcher, inside, error)) {
        Error later;
        halos_receive(simulation, &later);
        return false;
    }
    return halos_receive(simulation, error) &&
           launch_planes(simulation, launcher, (Slab){own.low, inside.low}, error) &&
           launch_planes(simulation, launcher, (Slab){inside.high, own.high}, error);
}

// ---- What it has written

static bool gather_on_host(Simulation *simulation, char *bytes, int64_t length, int from, Error *error) {
    const Slabs *slabs = simulation->slabs;
    return from < 0 ? ranks_gather(slabs->ranks, bytes, slabs->starts, error)
                    : ranks_broadcast(slabs->ranks, from, bytes, length, error);
}

bool array_gather(Simulation *simulation, int array, int from, Error *error) {
    Slabs *slabs = simulation->slabs;
    Device *device = simulation->device;
    if (!array_allocate(simulation, array, error)) return false;
    const Buffer *buffer = &simulation->buffers[array];
    int level = simulation->program->arrays.items[array].level;
    for (int rank = 0; from < 0 && rank < slabs->size; rank++)
        slabs->starts[rank + 1] = level_share(simulation, level, rank).high * plane_bytes(simulation, array);
    slabs->starts[0] = 0;
    if (device->is_host) return gather_on_host(simulation, buffer->handle, buffer->bytes, from, error);

    Slab own = from < 0 ? (Slab){slabs->starts[slabs->rank], slabs->starts[slabs->rank + 1]}
                        : (Slab){0, from == slabs->rank ? buffer->bytes : 0}; // in bytes
    char *copy = calloc(1, buffer->bytes);
    if (!copy) return error_out_of_memory(error);
    bool gathered = (slab_is_empty(own) ||
                     device->ops->read(device, buffer, own.low, own.high - own.low, copy + own.low, error)) &&
                    gather_on_host(simulation, copy, buffer->bytes, from, error) &&
                    device->ops->write(device, buffer, 0, buffer->bytes, copy, error);
    free(copy);
    return gathered;
}

// An array that lacks the cut axis is written from one plane, such as that of a slice.
static bool settle_changes(Simulation *simulation, const Launcher *launcher, Error *error) {
    const Launch *launch = &launcher->launch;
    int axis = simulation->slabs->axis;
    VEC_EACH (array, sharing_of(simulation, launcher)->changed) {
        simulation->buffers[*array].fresh = (PlaneHalo){0};
        if (array_is_cut(simulation, *array)) continue;
        bool has_axis = simulation->program->arrays.items[*array].axes >> axis & 1;
        int from = has_axis ? -1 : plane_owner(simulation, launch->kernel->level, launch->low[axis]);
        if (!array_gather(simulation, *array, from, error)) return false;
    }
    return true;
}

bool slabs_launch(Simulation *simulation, Launcher *launcher, Error *error) {
    const Launch *launch = &launcher->launch;
    const Sharing *sharing = sharing_of(simulation, launcher);
    if (reduces_across_cuts(simulation->program, launch->kernel))
        return reduce_across_cuts(simulation, launcher, error);
    if (!sharing->is_shared) return launcher_launch(simulation, launcher, error);
    if (range_needs_halos(simulation, sharing, launch->kernel->level, launch_range(simulation, launch)) &&
        !halos_plan(simulation, sharing, error))
        return false;
    // A rank with no planes to do still holds the arrays.
    return launcher_bind_buffers(simulation, launcher, error) &&
           launch_around_halos(simulation, launcher, error) && settle_changes(simulation, launcher, error);
}

// ---- Passes on the CPU

static const Sharing *pass_sharing(const Simulation *simulation, const FusedPass *pass) {
    return &simulation->slabs
                ->sharings[simulation->program->kernels.count + (pass - simulation->code->passes.items)];
}

bool slabs_fit_pass(const Simulation *simulation, const FusedPass *pass) {
    return !simulation->slabs || pass_sharing(simulation, pass)->fits;
}

bool slabs_plan_wavefront(Simulation *simulation, const FusedPass *pass, Error *error) {
    return !simulation->slabs || halos_plan(simulation, pass_sharing(simulation, pass), error);
}

typedef struct {
    Simulation *simulation;
    Error *error;
    bool received;
} Awaited;

static void await_halos(void *context) {
    Awaited *awaited = context;
    awaited->received = halos_receive(awaited->simulation, awaited->error);
}

bool slabs_launch_wavefront(Simulation *simulation, Wavefront *wavefront, Error *error) {
    const Slabs *slabs = simulation->slabs;
    const Sharing *sharing = pass_sharing(simulation, wavefront->pass);
    Device *device = simulation->device;
    if (!sharing->is_shared) return device->ops->launch_wavefront(device, wavefront, error);
    int level = wavefront->stages->kernel->level;
    Slab own = level_share(simulation, level, slabs->rank),
         inside = share_inside(simulation, sharing, level, slabs->rank);
    Awaited awaited = {simulation, error, false};
    WavefrontPart part = {.low = own.low,
                          .high = own.high,
                          .inner_low = inside.low,
                          .inner_high = inside.high,
                          .has_neighbour = {slabs->periodic || slabs->rank > 0,
                                            slabs->periodic || slabs->rank < slabs->size - 1},
                          .await = await_halos,
                          .context = &awaited};
    wavefront->part = &part;
    bool launched = halos_send(simulation, error) && device->ops->launch_wavefront(device, wavefront, error);
    wavefront->part = NULL;
    VEC_EACH (array, sharing->changed) simulation->buffers[*array].fresh = (PlaneHalo){0};
    return launched && awaited.received;
}
