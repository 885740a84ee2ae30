#include "gen/schedule/tiling.h"

#include "core/integer.h"
#include "gen/schedule/traits.h"

enum { GROUPS_PER_UNIT = 8, SHORTEST_MARCH = 4 };

typedef struct {
    Arena *arena;
    const Chain *chain;
    const Target *target;
    const ScheduleRequest *request;
    Traits traits;
    bool fused;
    bool has_all_axes;
} Tiler;

static Shape choose_shape(const Tiler *tiler) {
    if (tiler->fused) return SHAPE_SHARED;
    if (!tiler->has_all_axes) return SHAPE_GLOBAL; // there may be no axis to march along
    // For one step, the caches share neighbours as well as a march does, and many more threads fit.
    return tiler->request->shape == SHAPE_AUTO ? SHAPE_GLOBAL : tiler->request->shape;
}

static void choose_patch(const Tiler *tiler, Schedule *schedule) {
    const Traits *traits = &tiler->traits;
    const ScheduleRequest *request = tiler->request;
    int *patch = schedule->patch;
    bool has_rows = traits->dims > (schedule->shape == SHAPE_GLOBAL ? 1 : 2);
    if (traits->light) {
        patch[0] = pack_width(WIDEST_PACK, traits->widest);
        patch[1] = has_rows && traits->radius > 0 ? 2 : 1;
    } else if (traits->widest <= 2 && !tiler->fused) {
        patch[0] = 2;
    }
    if (request->patch[0]) patch[0] = request->patch[0];
    if (request->patch[1] && has_rows) patch[1] = request->patch[1];
    while (request->tile[0] % patch[0] != 0) patch[0] /= 2;
    if (!tiler->has_all_axes) patch[0] = patch[1] = 1;
    // PoCL, for one, gets barriers under a branch wrong even if the whole group takes it.
    bool may_branch = schedule->shape != SHAPE_SHARED || schedule->lane_shifts;
    schedule->calm_tiles = traits->light && (traits->radius > 0 || tiler->fused) && may_branch;
    schedule->unrolls = (traits->light || patch[0] > 1) && tiler->target->limits.is_gpu;
    schedule->whole_packs =
        patch[0] == 1 || (tiler->target->grid_is_known && traits->cells[0] % patch[0] == 0);
}

// Threads along x and y. With one cell a thread, the rim's come on top.
static void choose_group(const Tiler *tiler, const Schedule *schedule, int group[2]) {
    const Traits *traits = &tiler->traits;
    bool flat = traits->dims == 1 || (traits->dims == 2 && schedule->shape != SHAPE_GLOBAL);
    bool one_row = flat || (schedule->patch[1] == 1 && schedule->shape != SHAPE_SHARED && !traits->light);
    group[0] = one_row ? 128 : WARP_LANES;
    group[1] = one_row                              ? 1
               : schedule->shape != SHAPE_SHARED    ? 4
               : traits->radius > 1 || tiler->fused ? 16
                                                    : 8;
    if (flat && tiler->fused && schedule->patch[0] > 1 && schedule->lane_shifts) group[0] = WARP_LANES;
    if (tiler->request->group[0]) group[0] = tiler->request->group[0];
    if (tiler->request->group[1] && !flat) group[1] = tiler->request->group[1];
}

static bool shrink_group(int group[2]) {
    if (group[1] > 2)
        group[1] -= group[1] > 8 ? 4 : 2;
    else if (group[0] > 8)
        group[0] /= 2;
    else
        return false;
    return true;
}

// Long marches repeat less work at their ends; short ones make enough groups to fill the device.
static int choose_march(const Tiler *tiler, const Routes *rims, const int tile[MAX_AXES]) {
    int64_t tiles = 1, planes = tiler->traits.cells[rims->march];
    for (int axis = 0; axis < rims->march; axis++) tiles *= ceil_div(tiler->traits.cells[axis], tile[axis]);
    const Rim *rim = &rims->stages[0].rim;
    int repeated = rim->low[rims->march] + rim->high[rims->march] + 2 * (int)most(tiler->traits.radius, 1);
    int length = (int)least(16 * repeated, 256);
    while (length > SHORTEST_MARCH &&
           tiles * ceil_div(planes, length) < GROUPS_PER_UNIT * tiler->target->limits.compute_units)
        length /= 2;
    return (int)ceil_div(planes, ceil_div(planes, length));
}

static Routes plan_group(const Tiler *tiler, Schedule schedule, const int group[2]) {
    Routes rims = routes_rims(tiler->arena, tiler->chain, &schedule);
    for (int axis = 0; axis < 2; axis++) {
        int rim = rims.one_cell ? 0 : rims.rim.low[axis] + rims.rim.high[axis], patch = schedule.patch[axis];
        schedule.tile[axis] = (int)most(group[axis] * patch - rim, most(rim / patch, 1) * patch);
        if (axis > 0 && !(tiler->chain->axes >> axis & 1)) schedule.tile[axis] = 1;
    }
    if (rims.march != NO_MARCH) schedule.tile[rims.march] = choose_march(tiler, &rims, schedule.tile);
    for (int axis = 0; axis < tiler->traits.dims && tiler->has_all_axes; axis++)
        if (tiler->request->tile[axis]) schedule.tile[axis] = tiler->request->tile[axis];
    return routes_plan(tiler->arena, tiler->chain, &schedule);
}

int tiling_line_registers(const Routes *routes) {
    int reals = 0;
    VEC_EACH (line, routes->lines) {
        bool is_fetched = routes->chain->streams.items[line->stream].producer == FROM_MEMORY;
        reals += __builtin_popcount(line->used) * (line->newest - line->oldest + is_fetched);
    }
    return routes->chain->precision == PRECISION_F64 ? 2 * reals : reals;
}

bool tiling_fits(const Routes *routes, const DeviceLimits *limits) {
    int64_t threads = (int64_t)routes->threads[0] * routes->threads[1] * routes->threads[2];
    return threads <= limits->group_threads && routes_shared_bytes(routes) <= limits->shared_bytes;
}

// A fused pass need not ask: on a grid that is too thin for it, the runtime takes single steps.
static bool reach_fits_periodic_axes(const Tiler *tiler) {
    const Rim *reach = &tiler->chain->stages.items[0].reach;
    for (int axis = 0; axis < tiler->traits.dims; axis++) {
        int64_t cells = tiler->target->grid_is_known ? tiler->traits.cells[axis] : 1;
        if (tiler->chain->program->grid.periodic[axis] && most(reach->low[axis], reach->high[axis]) > cells)
            return false;
    }
    return true;
}

Routes tiling_choose(Arena *arena, const Chain *chain, const Target *target) {
    Tiler tiler = {arena,
                   chain,
                   target,
                   &target->request,
                   traits_of(chain),
                   chain->stages.count > 1,
                   chain->axes == (1U << chain->program->grid.dims) - 1};
    Schedule schedule = {.tile = {1, 1, 1},
                         .patch = {1, 1, 1},
                         .shape = choose_shape(&tiler),
                         .resident = target->request.resident,
                         .lane_shifts = target->limits.has_lane_shift};
    choose_patch(&tiler, &schedule);
    int experiment = target->request.experiment;
    schedule.fetch = experiment / 100 % 10;
    schedule.settles_loads =
        schedule.lane_shifts && schedule.shape != SHAPE_GLOBAL && !(experiment / 1000 & 2);
    schedule.planes_ahead = experiment / 10 % 10;
    schedule.streams_stores = experiment % 10 & 1;
    if (experiment % 10 & 2) schedule.unrolls = false;
    schedule.unrolls_edges = !(experiment % 10 & 4);
    if (experiment / 1000 & 1) schedule.calm_tiles = !schedule.calm_tiles;
    schedule.wraps_once = tiler.fused || reach_fits_periodic_axes(&tiler);
    for (schedule.most_exchanged = chain->streams.count;; schedule.most_exchanged /= 2) {
        int group[2];
        choose_group(&tiler, &schedule, group);
        Routes routes = plan_group(&tiler, schedule, group);
        while (!tiling_fits(&routes, &target->limits) && shrink_group(group))
            routes = plan_group(&tiler, schedule, group);
        if (tiling_fits(&routes, &target->limits) || schedule.most_exchanged == 0 || tiler.fused)
            return routes;
    }
}
