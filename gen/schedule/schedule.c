// The default schedules. Their numbers come from sweeps on the devices named in docs/performance.md.
#include "gen/schedule/schedule.h"

#include "core/integer.h"
#include "core/layout.h"
#include "gen/schedule/routes.h"

const char *shape_name(Shape shape) {
    static const char *const names[] = {"auto", "global", "column", "shared"};
    return names[shape];
}

static int64_t known_cells(const Chain *chain, int axis) {
    if (!(chain->axes >> axis & 1)) return 1;
    return most(level_cells(chain->program, chain->program->grid.known_cells, chain->level, axis), 1);
}

// What the defaults go by.
typedef struct {
    int dims;
    int arrays;       // read or written where no guard holds
    int loads;        // likewise
    int widest;       // bytes of an element of those arrays
    int radius;       // of the plain reads
    int plane_bytes;  // per cell of a plane: what must stay in cache for each value to be fetched once
    int instructions; // of one stage
} Traits;

static Traits traits_of(const Chain *chain) {
    const Stage *stage = &chain->stages.items[0];
    Traits traits = {.dims = chain->program->grid.dims, .widest = 1, .loads = stage->cost.loads};
    traits.instructions = stage->cost.instructions;
    VEC_EACH (footprint, stage->cost.footprints) {
        if (!footprint->plain) continue;
        int bytes = storage_bytes(chain->program->arrays.items[footprint->array].storage);
        int planes = footprint->plain_high[2] - footprint->plain_low[2] + 1;
        traits.arrays++;
        raise_to(&traits.widest, bytes);
        if (footprint->reads.count > 1 && footprint->plain_high[2] > 0 && footprint->plain_low[2] < 0)
            traits.plane_bytes += planes * bytes;
        for (int axis = 0; footprint->stencil && axis < MAX_AXES; axis++)
            raise_to(&traits.radius, (int)most(-footprint->plain_low[axis], footprint->plain_high[axis]));
    }
    VEC_EACH (store, stage->kernel->stores) {
        traits.arrays++;
        raise_to(&traits.widest, storage_bytes(chain->program->arrays.items[store->into].storage));
    }
    return traits;
}

// ---- Reductions and the CPU

static void choose_pieces(const Chain *chain, Schedule *schedule) {
    unsigned kept = chain->stages.items[0].kernel->kept_axes;
    schedule->tile[0] = PIECE_CELLS;
    schedule->tile[1] = chain->program->grid.dims == 3 ? PIECE_ROWS : 1;
    for (int axis = 0; kept && axis < MAX_AXES; axis++)
        schedule->tile[axis] = !(kept >> axis & 1) ? MAX_CELLS_PER_AXIS : axis == 0 ? REDUCE_LANES : 1;
}

// A block of rows whose planes stay in a core's cache while it marches along z.
static void choose_block(const Chain *chain, const Target *target, Schedule *schedule) {
    Traits traits = traits_of(chain);
    schedule->tile[0] = schedule->tile[1] = schedule->tile[2] = MAX_CELLS_PER_AXIS;
    if (traits.plane_bytes > 0) {
        int64_t rows = target->limits.cache_bytes / 2 / (traits.plane_bytes * known_cells(chain, 0));
        schedule->tile[1] = (int)least(most(rows - 2 * traits.radius, 4 * traits.radius), MAX_CELLS_PER_AXIS);
    }
    if (target->request.tile[1]) schedule->tile[1] = target->request.tile[1];
}

// ---- GPUs

static bool has_all_axes(const Chain *chain) {
    return chain->axes == (1U << chain->program->grid.dims) - 1;
}

static bool is_light(const Traits *traits) {
    return traits->arrays <= 8 && traits->loads <= 40 && traits->instructions <= 120;
}

static Shape choose_shape(const Chain *chain, const Target *target, const Traits *traits) {
    if (!has_all_axes(chain)) return SHAPE_GLOBAL; // there may be no axis to march along
    if (target->request.shape != SHAPE_AUTO) return target->request.shape;
    return traits->dims == 3 && is_light(traits) && traits->plane_bytes > 0 ? SHAPE_COLUMN : SHAPE_GLOBAL;
}

static void choose_patch(const Chain *chain, const Target *target, const Traits *traits, Schedule *schedule) {
    if (!has_all_axes(chain)) return;
    int *patch = schedule->patch;
    const ScheduleRequest *request = &target->request;
    bool has_rows = traits->dims > (schedule->shape == SHAPE_GLOBAL ? 1 : 2);
    if (is_light(traits)) {
        patch[0] = pack_width(WIDEST_PACK, traits->widest);
        patch[1] = has_rows && traits->radius > 0 ? 2 : 1;
    } else if (traits->widest <= 2) {
        patch[0] = 2;
    }
    if (request->patch[0]) patch[0] = request->patch[0];
    if (request->patch[1] && has_rows) patch[1] = request->patch[1];
    while (request->tile[0] % patch[0] != 0) patch[0] /= 2;
    // PoCL, for one, gets barriers under a branch wrong even if the whole group takes it.
    bool may_branch = schedule->shape != SHAPE_SHARED || target->limits.has_lane_shift;
    schedule->calm_tiles = is_light(traits) && traits->radius > 0 && may_branch;
    schedule->unrolls = is_light(traits) && target->limits.is_gpu;
    schedule->whole_packs = patch[0] == 1 || (target->grid_is_known && known_cells(chain, 0) % patch[0] == 0);
}

static int default_threads_across(const Schedule *schedule, const Traits *traits, int axis) {
    bool flat = traits->dims == 1 || (traits->dims == 2 && schedule->shape != SHAPE_GLOBAL);
    bool one_row = flat || (schedule->patch[1] == 1 && schedule->shape != SHAPE_SHARED && !is_light(traits));
    if (axis == 0) return one_row ? 128 : WARP_LANES;
    return one_row ? 1 : schedule->shape != SHAPE_SHARED ? 4 : traits->radius > 1 ? 16 : 8;
}

// Long marches repeat less work at their ends; short ones make enough groups to fill the device.
static int choose_march(const Routes *routes, const Target *target, const Traits *traits) {
    int64_t tiles = 1;
    for (int axis = 0; axis < routes->march; axis++)
        tiles *= ceil_div(known_cells(routes->chain, axis), routes->schedule.tile[axis]);
    int64_t planes = known_cells(routes->chain, routes->march);
    int length = 32 * (int)least(most(traits->radius, 1), 4);
    while (length > 4 && tiles * ceil_div(planes, length) < 8 * target->limits.compute_units) length /= 2;
    return (int)ceil_div(planes, ceil_div(planes, length));
}

// `shrink` halves the default group so many times.
static Routes plan_tile(Arena *arena, const Chain *chain, const Target *target, Schedule schedule,
                        int shrink) {
    Traits traits = traits_of(chain);
    Routes rims = routes_rims(arena, chain, &schedule);
    int threads[2] = {default_threads_across(&schedule, &traits, 0),
                      default_threads_across(&schedule, &traits, 1)};
    for (int i = 0; i < shrink; i++) threads[threads[1] > 2 ? 1 : 0] /= 2;
    for (int axis = 0; axis < 2; axis++) {
        int rim = rims.rim.low[axis] + rims.rim.high[axis], patch = schedule.patch[axis];
        // One cell a thread leaves the rim to extra threads, so that whole warps store whole rows.
        int inner = threads[axis] * patch - (rims.one_cell ? 0 : rim);
        schedule.tile[axis] = (int)most(inner, patch);
        if (axis > 0 && !(chain->axes >> axis & 1)) schedule.tile[axis] = 1;
    }
    rims.schedule = schedule;
    if (rims.march != NO_MARCH) schedule.tile[rims.march] = choose_march(&rims, target, &traits);
    for (int axis = 0; axis < chain->program->grid.dims; axis++)
        if (target->request.tile[axis] && has_all_axes(chain))
            schedule.tile[axis] = target->request.tile[axis];
    return routes_plan(arena, chain, &schedule);
}

static bool fits(const Routes *routes, const DeviceLimits *limits) {
    int64_t threads = (int64_t)routes->threads[0] * routes->threads[1] * routes->threads[2];
    return threads <= limits->group_threads && routes_shared_bytes(routes) <= limits->shared_bytes;
}

static bool choose_gpu(Arena *arena, const Chain *chain, const Target *target, Schedule *schedule,
                       Error *error) {
    enum { MOST_SHRINKING = 4 };
    Traits traits = traits_of(chain);
    schedule->shape = choose_shape(chain, target, &traits);
    schedule->lane_shifts = target->limits.has_lane_shift;
    schedule->resident = target->request.resident;
    choose_patch(chain, target, &traits, schedule);
    Routes routes = {0};
    for (int room = chain->streams.count;; room /= 2) {
        schedule->most_exchanged = room;
        for (int shrink = 0; shrink <= MOST_SHRINKING; shrink++) {
            routes = plan_tile(arena, chain, target, *schedule, shrink);
            if (!fits(&routes, &target->limits)) continue;
            *schedule = routes.schedule;
            return true;
        }
        if (room == 0 || target->request.tile[0]) break;
    }
    return error_set(
        error, STATUS_BAD_INPUT,
        "a tile of %dx%d cells does not fit the device: kernel `%s` would need %d by %d threads and "
        "%d bytes of shared memory, and the device has %d threads and %d bytes",
        routes.schedule.tile[0], routes.schedule.tile[1], chain->stages.items[0].kernel->name,
        routes.threads[0], routes.threads[1], routes_shared_bytes(&routes), target->limits.group_threads,
        target->limits.shared_bytes);
}

bool schedule_choose(Arena *arena, const Chain *chain, const Target *target, Schedule *schedule,
                     Error *error) {
    *schedule = (Schedule){.tile = {1, 1, 1}, .patch = {1, 1, 1}};
    if (chain->stages.items[0].kernel->reductions.count)
        choose_pieces(chain, schedule);
    else if (target->dialect == DIALECT_OMP)
        choose_block(chain, target, schedule);
    else
        return choose_gpu(arena, chain, target, schedule, error);
    return true;
}
