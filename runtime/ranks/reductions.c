// Reductions over several ranks, in the order of a single process.
#include "runtime/devices/reduce.h"
#include "runtime/ranks/shares.h"

#include <stdlib.h>

// ---- To scalars: ranks exchange each plane's result, and all combine those

// The pieces along the cut axis that start before a plane.
static int64_t pieces_before(const Pieces *pieces, int axis, int64_t plane) {
    return least(most(ceil_div(plane, pieces->size[axis]) - pieces->first[axis], 0), pieces->count[axis]);
}

// Reduces this rank's pieces along the other axes.
static bool reduce_own_planes(Slabs *slabs, Launcher *launcher, Pieces plane, int64_t planes, double *results,
                              Error *error) {
    const Kernel *kernel = launcher->launch->kernel;
    int count = kernel->reductions.count;
    plane.count[slabs->axis] = 1;
    Region own = region_of_slab(slabs->axis, level_share(slabs, kernel->level, slabs->rank));
    double *partials =
        launcher_reduce(slabs->launches, launcher, own, planes * partials_bytes(kernel, &plane), error);
    for (int64_t at = 0; partials && at < planes; at++)
        for (int k = 0; k < count; k++)
            results[at * count + k] =
                sc_reduce_partials(kernel->reductions.items[k].kind,
                                   partials + at * sc_pieces_total(&plane) * count + k, count, &plane);
    return partials;
}

static bool gather_planes(Slabs *slabs, Launcher *launcher, const Pieces *pieces, double *results,
                          Error *error) {
    const Kernel *kernel = launcher->launch->kernel;
    int64_t plane = kernel->reductions.count * (int64_t)sizeof *results, *starts = slabs->starts;
    for (int rank = 0; rank < slabs->size; rank++)
        starts[rank + 1] =
            pieces_before(pieces, slabs->axis, level_share(slabs, kernel->level, rank).high) * plane;
    int64_t own_planes = (starts[slabs->rank + 1] - starts[slabs->rank]) / plane;
    return (own_planes == 0 || reduce_own_planes(slabs, launcher, *pieces, own_planes,
                                                 results + starts[slabs->rank] / sizeof *results, error)) &&
           ranks_gather(slabs->ranks, results, starts, error);
}

bool slabs_reduce(Slabs *slabs, Launcher *launcher, Error *error) {
    const Launch *launch = launcher->launch;
    const Kernel *kernel = launch->kernel;
    int axis = slabs->axis, count = kernel->reductions.count;
    Pieces pieces = launch_pieces(launch);
    double *results = malloc(pieces.count[axis] * count * sizeof *results);
    if (!results) return error_out_of_memory(error);
    bool gathered = gather_planes(slabs, launcher, &pieces, results, error);
    for (int other = 0; other < axis; other++) pieces.count[other] = 1;
    for (int k = 0; gathered && k < count; k++) {
        const Reduction *reduction = &kernel->reductions.items[k];
        slabs->launches->scalars->slots[reduction->target] =
            sc_reduce_partials(reduction->kind, results + k, count, &pieces);
    }
    free(results);
    return gathered;
}

// ---- Along the cut axis: the accumulators pass from rank to rank, a strip of the kept cells at a time

typedef struct {
    Slabs *slabs;
    Launcher *launcher;
    int first, last; // the ranks that have cells in the range; each by itself if they do not share it
    Slab planes;     // this rank's
    Pieces pieces;
    int axis; // that the strips follow one another along
    int64_t strips;
    double *taken; // a strip's accumulators
} Relay;

static Slab strip_pieces(const Relay *relay, int64_t strip) {
    int64_t first = relay->pieces.first[relay->axis], count = relay->pieces.count[relay->axis];
    return (Slab){first + count * strip / relay->strips, first + count * (strip + 1) / relay->strips};
}

// 0 if there is no such strip.
static int64_t strip_bytes(const Relay *relay, int64_t strip) {
    if (strip < 0 || strip >= relay->strips) return 0;
    Slab pieces = strip_pieces(relay, strip);
    return sc_pieces_total(&relay->pieces) / relay->pieces.count[relay->axis] * (pieces.high - pieces.low) *
           relay->launcher->launch->kernel->reductions.count * REDUCE_LANES * (int64_t)sizeof(double);
}

static void start_accumulators(const Relay *relay, int64_t bytes) {
    const Kernel *kernel = relay->launcher->launch->kernel;
    for (int64_t i = 0; i < bytes / (int64_t)sizeof(double); i++)
        relay->taken[i] =
            sc_reduce_identity(kernel->reductions.items[i / REDUCE_LANES % kernel->reductions.count].kind);
}

static bool reduce_strip(const Relay *relay, int64_t strip, Error *error) {
    LaunchState *launches = relay->slabs->launches;
    Device *device = launches->arrays->device;
    int64_t bytes = strip_bytes(relay, strip), size = relay->pieces.size[relay->axis];
    Slab pieces = strip_pieces(relay, strip);
    Region region = region_of_slab(relay->slabs->axis, relay->planes);
    region.along[relay->axis] = (Slab){pieces.low * size, pieces.high * size};
    return device->ops->write(device, &launches->partials, 0, bytes, relay->taken, error) &&
           launcher_reduce(launches, relay->launcher, region, bytes, error);
}

// In each turn a rank reduces one strip, hands it on and takes the next.
static bool run_relay(const Relay *relay, Error *error) {
    const Slabs *slabs = relay->slabs;
    int rank = slabs->rank;
    bool takes_part = relay->first <= rank && rank <= relay->last;
    for (int64_t turn = 0; turn < relay->strips + relay->last - relay->first; turn++) {
        int64_t strip = turn - (rank - relay->first), bytes = takes_part ? strip_bytes(relay, strip) : 0;
        if (rank == relay->first) start_accumulators(relay, bytes);
        if (bytes && !reduce_strip(relay, strip, error)) return false;
        Message messages[] = {
            {rank + 1, true, slabs->launches->host_partials, rank < relay->last ? bytes : 0},
            {rank - 1, false, relay->taken,
             takes_part && rank > relay->first ? strip_bytes(relay, strip + 1) : 0}};
        if (!ranks_exchange(slabs->ranks, messages, COUNT_OF(messages), error)) return false;
    }
    return true;
}

bool reduce_across_cuts(Slabs *slabs, Launcher *launcher, Error *error) {
    const Launch *launch = launcher->launch;
    const Sharing *sharing = sharing_of(slabs, launcher);
    int level = launch->kernel->level;
    Slab range = launcher_range(launcher, slabs->axis);
    Relay relay = {slabs, launcher, slabs->rank, slabs->rank, range, launch_pieces(launch), .strips = 1};
    relay.axis = launch->kernel->kept_axes >> 1 & 1;
    if (sharing->is_shared) {
        relay.planes = level_share(slabs, level, slabs->rank);
        relay.first = plane_owner(slabs, level, range.low);
        relay.last = plane_owner(slabs, level, range.high - 1);
        relay.strips = least(relay.pieces.count[relay.axis], 1 + 2 * (relay.last - relay.first));
    }
    int64_t room = most(strip_bytes(&relay, relay.strips - 1), 1); // the last is the widest
    if (!partials_reserve(slabs->launches, room, error)) return false;
    relay.taken = malloc(room);
    if (!relay.taken) return error_out_of_memory(error);
    bool reduced = run_relay(&relay, error);
    free(relay.taken);
    VEC_EACH (array, launcher->group->chain->written)
        reduced = reduced && (!sharing->is_shared || array_gather(slabs, *array, relay.last, error));
    return reduced;
}
