#include "gen/schedule/tiling.h"

#include "core/base/integer.h"
#include "gen/schedule/estimate.h"

#include <math.h>

enum {
    ROW_THREADS = 128,
    FUSED_THREADS = 512,
    PAIRED_THREADS = 352,
    SECTOR_CELLS = 8,
    WIDE_RADIUS = 3,
    SHORTEST_MARCH = 4,
    LEAN_COLUMN =
        40, // instructions; with more, two small work-groups cover each other's waits better than one
    MOST_PINNED_LOADS = 48,
    MOST_PAIRED_INSTRUCTIONS = 400,
    MOST_REPEATED_INSTRUCTIONS = 600,
    BOX_LOADS = 27,
    NEARLY_ALL_SHARED = 196 << 10, // bytes
    LARGE_GRID = 1 << 16,
    HUGE_GRID = 1 << 25,
};

typedef struct {
    Arena *arena;
    const Chain *chain;
    const Target *target;
    const TargetTable *table;
    const ScheduleRequest *request;
    Traits traits;
    bool fused;
    bool has_all_axes;
} Tiler;

// ---- A thread's work

// Such a pass saves too little to repay a halo for what it reads from memory, or few threads.
static bool merges_in_3d(const Tiler *tiler) {
    return tiler->fused && tiler->chain->steps == 1 && tiler->traits.dims == 3;
}

static GpuShape choose_shape(const Tiler *tiler) {
    if (tiler->fused) return SHAPE_SHARED;
    if (!tiler->has_all_axes) return SHAPE_GLOBAL; // there may be no axis to march along
    if (tiler->request->shape != SHAPE_AUTO) return tiler->request->shape;
    // For one step, the caches share neighbours as well as a march does, unless there are many planes of
    // them.
    const Traits *traits = &tiler->traits;
    const int64_t *cells = tiler->chain->program->grid.known_cells;
    double all_cells = (double)cells[0] * (double)cells[1] * (double)cells[2];
    bool is_deep = traits->light && traits->plane_bytes > 0 && traits->radius >= WIDE_RADIUS;
    return is_deep && all_cells >= HUGE_GRID && tiler->table->has_prefetch ? SHAPE_COLUMN : SHAPE_GLOBAL;
}

static void choose_patch(const Tiler *tiler, Schedule *schedule) {
    const Traits *traits = &tiler->traits;
    const ScheduleRequest *request = tiler->request;
    int *patch = schedule->patch;
    bool has_rows = traits->dims > (schedule->shape == SHAPE_GLOBAL ? 1 : 2);
    if (traits->light && merges_in_3d(tiler)) {
        patch[0] = 2;
    } else if (traits->light) {
        bool short_of_registers = schedule->shape != SHAPE_GLOBAL && traits->radius >= WIDE_RADIUS;
        patch[0] = pack_width(WIDEST_PACK, traits->widest);
        patch[1] = has_rows && traits->radius > 0 && !short_of_registers ? 2 : 1;
    } else if ((traits->widest <= 2 && !tiler->fused) || chain_has_partial_sums(tiler->chain)) {
        patch[0] = 2;
    }
    if (request->patch[0]) patch[0] = request->patch[0];
    if (request->patch[1] && has_rows) patch[1] = request->patch[1];
    while (request->tile[0] % patch[0] != 0) patch[0] /= 2;
    if (!tiler->has_all_axes) patch[0] = patch[1] = 1;
    bool may_branch = schedule->shape != SHAPE_SHARED || tiler->table->barriers_may_branch;
    // Rings with a spare plane, and the list of deferred cells, count on a march that is all in one piece.
    may_branch &= tiler->traits.dims < 3 || !chain_has_parts_on_chip(tiler->chain);
    // A merged pass in 2-D is bound by its instructions, and short enough to compile three times.
    bool is_short_merger = tiler->fused && tiler->chain->steps == 1 && traits->dims == 2 &&
                           traits->instructions <= MOST_REPEATED_INSTRUCTIONS;
    schedule->interior_tiles =
        (traits->light ? traits->radius > 0 || tiler->fused : is_short_merger) && may_branch;
    schedule->unrolls = traits->light && tiler->table->is_gpu;
    schedule->whole_packs =
        patch[0] == 1 || (tiler->target->grid_is_known && traits->cells[0] % patch[0] == 0);
}

static int resident_threads(const Tiler *tiler, const Schedule *schedule) {
    Routes routes = routes_plan(tiler->arena, tiler->chain, schedule);
    return estimate_resident_threads(&routes);
}

// Loads must be under way while a march computes, in whatever room there is for them.
static void choose_fetch(const Tiler *tiler, Schedule *schedule) {
    if (schedule->shape == SHAPE_GLOBAL || tiler->traits.dims == 1) {
        schedule->fetch = FETCH_WHEN_NEEDED;
    } else if (tiler->traits.light && tiler->table->has_prefetch && merges_in_3d(tiler)) {
        schedule->fetch = FETCH_AFTER_FIRST_STAGE;
        schedule->fetches_all_early = true;
        schedule->planes_ahead = 1;
    } else if (tiler->traits.light && tiler->table->has_prefetch) {
        schedule->fetch = tiler->traits.dims == 3 ? FETCH_WHEN_NEEDED : FETCH_A_TURN_EARLY;
        schedule->planes_ahead = tiler->traits.dims == 3 ? 1 : 3;
    } else if (tiler->fused && (tiler->chain->steps == 1 || chain_has_parts_on_chip(tiler->chain) ||
                                resident_threads(tiler, schedule) < tiler->table->gpu->enough_threads)) {
        schedule->fetch = FETCH_AFTER_FIRST_STAGE;
    }
    const KernelCost *cost = &tiler->chain->stages.items[0].cost;
    schedule->pins_loads = tiler->target->dialect == DIALECT_CUDA && schedule->shape == SHAPE_GLOBAL &&
                           schedule->patch[0] * schedule->patch[1] == 1 && cost->divisions > 0 &&
                           cost->loads <= MOST_PINNED_LOADS;
    schedule->settles_loads = tiler->table->waits_for_all_loads && schedule->fetch != FETCH_WHEN_NEEDED;
}

bool tiling_wraps_once(const Chain *chain, const Target *target) {
    const Grid *grid = &chain->program->grid;
    for (int axis = 0; axis < grid->dims; axis++)
        if (grid->periodic[axis] &&
            chain_farthest_read(chain, axis) > (target->grid_is_known ? traits_of(chain).cells[axis] : 1))
            return false;
    return true;
}

// ---- A group's threads along each axis. With one cell a thread, the halo's come on top.

static int halo_cells(const Routes *halos, int axis) {
    return halos->halo.low[axis] + halos->halo.high[axis];
}

static void group_in_row(const Tiler *tiler, const Routes *halos, int group[MAX_AXES]) {
    int halo = halo_cells(halos, 0);
    group[0] = ROW_THREADS;
    if (!tiler->fused) return;
    if (halos->one_cell)
        group[0] = (int)most((round_up(2 * halo + 1, ROW_THREADS) - halo) / SECTOR_CELLS * SECTOR_CELLS, 1);
    else if (tiler->table->has_shuffles && tiler->traits.radius < WIDE_RADIUS &&
             4 * halo <= 3 * tiler->table->lanes * halos->schedule.patch[0])
        group[0] = tiler->table->lanes;
}

// For threads with one cell, whose halo's come on top.
static int rows_within(const Tiler *tiler, const Routes *halos, int threads) {
    return (int)most(threads / (tiler->table->lanes + halo_cells(halos, 0)) - halo_cells(halos, 1), 2);
}

// Small work-groups then do not wait for their slowest warp. Only CUDA can be told how many must fit.
static bool rows_are_independent(const Tiler *tiler, const Routes *routes) {
    return routes_has_lean_patches(routes) && halo_cells(routes, 1) == 0 &&
           tiler->target->dialect == DIALECT_CUDA;
}

// As many as the registers allow.
static int fused_rows(const Tiler *tiler, const Routes *halos) {
    int threads = (int)least(resident_threads(tiler, &halos->schedule), FUSED_THREADS);
    // Two smaller work-groups cover each other's barriers, if there is only one step's halo to pay for.
    if (chain_has_parts_on_chip(tiler->chain) && tiler->chain->steps == 1 && halos->one_cell)
        threads = (int)least(threads, PAIRED_THREADS);
    if (rows_are_independent(tiler, halos)) threads = ROW_THREADS;
    if (!halos->one_cell) return (int)most(threads / tiler->table->lanes, 2);
    int rows = rows_within(tiler, halos, threads);
    return rows > 8 && rows % 2 ? rows - 1 : rows;
}

static void group_in_plane(const Tiler *tiler, const Routes *halos, int group[MAX_AXES]) {
    const Traits *traits = &tiler->traits;
    GpuShape shape = halos->schedule.shape;
    group[0] = tiler->table->lanes;
    if (tiler->fused) {
        group[1] = fused_rows(tiler, halos);
    } else if (shape != SHAPE_GLOBAL) {
        // With NVIDIA's OpenCL compiler the smaller work-group is a quarter slower.
        bool is_halved = shape == SHAPE_COLUMN && traits->instructions > LEAN_COLUMN &&
                         tiler->target->dialect == DIALECT_CUDA;
        group[1] = traits->radius > 1 ? (is_halved ? 8 : 16) : shape == SHAPE_SHARED ? 8 : 4;
        if (traits_are_huge(traits) && halos->one_cell)
            lower_to(&group[1], rows_within(tiler, halos, CROWDED_THREADS));
    } else {
        bool shares_planes = traits->plane_bytes > 0 && tiler->has_all_axes;
        group[1] = shares_planes && traits->radius > 1 ? 2 : 4;
        group[2] = shares_planes ? 2 : 1;
    }
}

// Threads beyond a large but thin grid would idle. This goes by the finest level, so that all share their
// code.
static void fit_thin_grid(const Tiler *tiler, const Routes *halos, int group[MAX_AXES]) {
    const int64_t *cells = tiler->chain->program->grid.known_cells;
    if (!tiler->target->grid_is_known || !tiler->has_all_axes ||
        (double)cells[0] * (double)cells[1] * (double)cells[2] < LARGE_GRID)
        return;
    for (int axis = 0; axis < tiler->traits.dims - 1; axis++)
        while (group[axis] / 2 * halos->schedule.patch[axis] >=
               cells[axis] + (halos->one_cell ? 0 : halo_cells(halos, axis))) {
            group[axis] /= 2;
            if (axis + 1 != halos->march && !tiler->fused) group[axis + 1] *= 2;
        }
}

static void choose_group(const Tiler *tiler, const Routes *halos, int group[MAX_AXES]) {
    const Schedule *schedule = &halos->schedule;
    bool flat = tiler->chain->axes == 1 || halos->march == 1;
    group[1] = group[2] = 1;
    if (flat || (schedule->patch[1] == 1 && schedule->shape != SHAPE_SHARED && !tiler->traits.light))
        group_in_row(tiler, halos, group);
    else
        group_in_plane(tiler, halos, group);
    fit_thin_grid(tiler, halos, group);
    if (tiler->request->group[0]) group[0] = tiler->request->group[0];
    if (tiler->request->group[1] && !flat) group[1] = tiler->request->group[1];
    if (tiler->request->tile[1]) group[2] = 1;
}

static bool shrink_group(int group[MAX_AXES]) {
    if (group[2] > 1)
        group[2] /= 2;
    else if (group[1] > 2)
        group[1] -= 1 + (group[1] > 8);
    else if (group[0] > 8)
        group[0] /= 2;
    else
        return false;
    return true;
}

// ---- Tiles

// Long marches repeat less work at their ends; short ones make enough groups to fill the device. In 3-D,
// neighbouring groups also drift apart, until they no longer find each other's halos in cache.
static void choose_march(const Tiler *tiler, Routes *routes) {
    int64_t planes = tiler->traits.cells[routes->march];
    int *length = &routes->schedule.tile[routes->march], best = 0;
    double best_time = INFINITY;
    int longest = routes->march == 1 ? 256 : !tiler->traits.light ? 32 : tiler->fused ? 128 : 64;
    // Heavy kernels that are merged have few groups at work, so long marches would leave a long tail.
    if (tiler->fused && tiler->chain->steps == 1 && !tiler->traits.light)
        longest = routes->march == 1 ? 96 : 64;
    // Each step of parts on the chip adds a plane at either end.
    if (routes->march == 2 && chain_has_parts_on_chip(tiler->chain)) longest = 32 * tiler->chain->steps;
    for (; longest >= SHORTEST_MARCH; longest = longest * 3 / 4) {
        *length = (int)ceil_div(planes, ceil_div(planes, longest));
        double time = estimate_nanoseconds(routes, &tiler->traits, &tiler->target->limits);
        if (time < best_time) best = *length, best_time = time;
    }
    *length = best;
}

static Routes plan_group(const Tiler *tiler, const Routes *halos, const int group[MAX_AXES]) {
    Schedule schedule = halos->schedule;
    const int *asked = tiler->request->tile;
    for (int axis = 0; axis < tiler->traits.dims; axis++) {
        int halo = halos->one_cell ? 0 : halo_cells(halos, axis), patch = schedule.patch[axis];
        schedule.tile[axis] = (int)most(group[axis] * patch - halo, most(halo / patch, 1) * patch);
        // Tiles that end within a sector store more slowly.
        int64_t cells = tiler->traits.cells[axis],
                aligned = schedule.tile[axis] / SECTOR_CELLS * SECTOR_CELLS;
        if (axis == 0 && routes_has_lean_patches(halos) && aligned > 0 &&
            ceil_div(cells, aligned) == ceil_div(cells, schedule.tile[axis]))
            schedule.tile[axis] = (int)aligned;
        if (axis > 0 && !(tiler->chain->axes >> axis & 1)) schedule.tile[axis] = 1;
        if (asked[axis] && tiler->has_all_axes) schedule.tile[axis] = asked[axis];
    }
    Routes routes = routes_plan(tiler->arena, tiler->chain, &schedule);
    // Left to itself, CUDA's compiler may answer the spills of deferred cells by halving the registers.
    bool is_told =
        rows_are_independent(tiler, &routes) || (schedule.deferred && tiler->target->dialect == DIALECT_CUDA);
    if (is_told && !schedule.resident)
        routes.schedule.resident = estimate_resident_threads(&routes) / routes_thread_count(&routes);
    if (halos->march != NO_MARCH && halos->march < tiler->traits.dims && !asked[halos->march])
        choose_march(tiler, &routes);
    return routes;
}

bool tiling_fits(const Routes *routes, const DeviceLimits *limits) {
    int64_t threads = (int64_t)routes->threads[0] * routes->threads[1] * routes->threads[2];
    return threads <= limits->group_threads && routes_shared_bytes(routes) <= limits->shared_bytes;
}

static Routes choose_routes(Arena *arena, const Chain *chain, const Target *target) {
    Tiler tiler = {arena,
                   chain,
                   target,
                   target_table(&target->limits),
                   &target->request,
                   traits_of(chain),
                   chain->stages.count > 1,
                   chain->axes == (1U << chain->program->grid.dims) - 1};
    Schedule schedule = {
        .tile = {1, 1, 1},
        .patch = {1, 1, 1},
        .shape = choose_shape(&tiler),
        .resident = target->request.resident,
        .most_exchanged = merges_in_3d(&tiler) || chain_has_partial_sums(chain) ? 0 : chain->versions.count,
        .table = tiler.table,
        .deferred = target->deferred,
        // A fused group need not ask: on a grid that is too thin for it, the runtime takes single steps.
        .wraps_once = tiler.fused || tiling_wraps_once(chain, target)};
    choose_patch(&tiler, &schedule);
    choose_fetch(&tiler, &schedule);
    for (;; schedule.most_exchanged /= 2) {
        Routes halos = routes_halos(arena, chain, &schedule);
        int group[MAX_AXES];
        choose_group(&tiler, &halos, group);
        Routes routes = plan_group(&tiler, &halos, group);
        while (!tiling_fits(&routes, &target->limits) && shrink_group(group))
            routes = plan_group(&tiler, &halos, group);
        // Loads that are under way take room in the first cache, of which such rings leave little.
        if (tiler.table->has_prefetch && routes.one_cell && routes_shared_bytes(&routes) > NEARLY_ALL_SHARED)
            routes.schedule.planes_ahead = 1;
        if (tiling_fits(&routes, &target->limits) || schedule.most_exchanged == 0 || tiler.fused)
            return routes;
    }
}

// A tile that was meant for a march may be too high for one thread a row, so the other kernels march too.
// Two cells side by side share their addresses and many of their loads, but take more registers.
static bool gains_from_pairs(const Chain *chain, const Traits *traits) {
    return traits->dims > 1 && !traits->light && traits->widest == sizeof(float) &&
           2 * traits->loads >= 3 * traits->arrays && traits->instructions <= MOST_PAIRED_INSTRUCTIONS &&
           chain->stages.items[0].kernel->near_mask == NO_NODE;
}

// Two kinds of kernel on a large grid are mostly quicker in a form of their own than in the plain one.
static ScheduleRequest likely_request(const Chain *chain, const Target *target) {
    const TargetTable *table = target_table(&target->limits);
    ScheduleRequest request = target->request;
    Traits traits = traits_of(chain);
    if (!request_leaves_shape_free(&request) || !table->has_shuffles || chain->stages.count > 1 ||
        !kernel_covers_grid(chain->stages.items[0].kernel) ||
        traits.cells[0] * traits.cells[1] * traits.cells[2] < 16 * LARGE_GRID ||
        level_is_list(chain->program, chain->level))
        return request;
    if (gains_from_pairs(chain, &traits))
        return (ScheduleRequest){SHAPE_GLOBAL, .patch = {2, 1}, .group = {table->lanes, 4}};
    bool is_box = traits.light && traits.dims == 3 && traits.radius == 1 && traits.array_loads >= BOX_LOADS;
    if (is_box) request.shape = SHAPE_SHARED;
    return request;
}

Routes tiling_choose(Arena *arena, const Chain *chain, const Target *target) {
    Target likely = *target;
    likely.request = likely_request(chain, target);
    Routes routes = choose_routes(arena, chain, &likely);
    if (tiling_fits(&routes, &target->limits) || target->request.shape != SHAPE_AUTO ||
        routes.march != NO_MARCH)
        return routes;
    Target marching = *target;
    marching.request.shape = SHAPE_COLUMN;
    return choose_routes(arena, chain, &marching);
}
