#include "gen/schedule/wavefront.h"

#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "templates/cpu_rules.h"

#include <math.h>
#include <string.h>

enum { DEEPEST = 32, NEVER = -1, LEAST_CELLS_IN_CALL = 1024 };
// In 1-D a tile fits the first cache, and a line of only a few tiles is not worth sharing among threads.
enum { FIRST_CACHE_BYTES = 32 << 10, LEAST_TILES_TO_SHARE = 4 };

// Starting on a piece of a row costs about as much as the traffic of this many bytes.
enum { BYTES_PER_CUT = 768 };
enum { MANY_CORES = 32, MANY_TILES = 16 };

// Of the single steps' traffic: what a pass must get below, and what is so little that less would not show.
static const double break_even = 0.8, negligible = 0.25;

// For one buffer, the least skew of a later stage that reads it or writes it.
typedef struct {
    int written_at[MAX_AXES]; // the skew of the last stage that wrote it, or NEVER
    int free_from[MAX_AXES];
} Hazard;

typedef struct {
    Arena *arena;
    const Program *program;
    const Loop *loop;
    const Target *target;
    KernelCost *costs; // for each of the loop's launches
    int64_t cells[MAX_AXES];
    int least_columns; // of a tile in 2-D
    int jammed;        // planes that a kernel takes at a time
} Planner;

// Along x, stages stay whole vectors apart.
static int reach_of(const Footprint *footprint, int axis) {
    int reach = (int)most(-footprint->low[axis], footprint->high[axis]);
    return axis == 0 ? (int)round_up(reach, ROW_MULTIPLE) : reach;
}

// A stage must stay behind what it reads, and behind what earlier stages still read of what it overwrites.
static void skew_stage(const Kernel *kernel, const KernelCost *cost, Hazard **held, int axis, int *skew) {
    VEC_EACH (footprint, cost->footprints)
        if (held[footprint->array]->written_at[axis] != NEVER)
            raise_to(skew, held[footprint->array]->written_at[axis] + reach_of(footprint, axis));
    VEC_EACH (store, kernel->stores) raise_to(skew, held[store->into]->free_from[axis]);
    VEC_EACH (footprint, cost->footprints)
        raise_to(&held[footprint->array]->free_from[axis], *skew + reach_of(footprint, axis));
    VEC_EACH (store, kernel->stores) held[store->into]->written_at[axis] = *skew;
}

static void list_stages(const Planner *planner, int steps, FusedPass *pass) {
    int arrays = planner->program->arrays.count;
    Hazard *hazards = ARENA_NEW(planner->arena, Hazard, arrays),
           **held = ARENA_NEW(planner->arena, Hazard *, arrays);
    for (int array = 0; array < arrays; array++) {
        hazards[array] = (Hazard){.written_at = {NEVER, NEVER, NEVER}};
        held[array] = &hazards[array];
    }
    PassStage stage = {0};
    pass->steps = steps;
    pass->stages.count = 0;
    for (int n = 0; n < steps * planner->loop->launches.count; n++) {
        int launch = n % planner->loop->launches.count;
        stage.kernel = planner->loop->launches.items[launch];
        const Kernel *kernel = &planner->program->kernels.items[stage.kernel];
        for (int axis = 0; axis < MAX_AXES; axis++)
            skew_stage(kernel, &planner->costs[launch], held, axis, &stage.skew[axis]);
        if (kernel->stores.count) VEC_PUSH(planner->arena, pass->stages, stage);
        VEC_EACH (swap, kernel->swaps) {
            Hazard *first = held[swap->a];
            held[swap->a] = held[swap->b];
            held[swap->b] = first;
        }
    }
}

// Bytes per cell of all the arrays that a step touches.
static double resident_bytes(const Planner *planner) {
    const Program *program = planner->program;
    bool *touched = ARENA_NEW(planner->arena, bool, program->arrays.count);
    for (int launch = 0; launch < planner->loop->launches.count; launch++) {
        VEC_EACH (footprint, planner->costs[launch].footprints)
            touched[footprint->array] |= footprint->plain && footprint->stencil;
        VEC_EACH (store, program->kernels.items[planner->loop->launches.items[launch]].stores)
            touched[store->into] = true;
    }
    double bytes = 0;
    for (int array = 0; array < program->arrays.count; array++)
        bytes += touched[array] * storage_bytes(program->arrays.items[array].storage);
    return bytes;
}

// A pass reads and writes back both buffers of a field, where one step streams past the cache.
static double pass_over_step(const Planner *planner) {
    double step = 0, written = 0;
    for (const KernelCost *cost = planner->costs; cost < planner->costs + planner->loop->launches.count;
         cost++) {
        step += cost->bytes_read + cost->bytes_written;
        written += cost->bytes_written;
    }
    double resident = resident_bytes(planner);
    return fmax((resident + fmin(2 * written, resident)) / step, 1);
}

static const int *last_skew(const FusedPass *pass) {
    return pass->stages.items[pass->stages.count - 1].skew;
}

// Between two ends there is one wedge fewer than threads, so a thread waits out the wedges' last two tiles.
static double widest_tile_to_wait_for(const Planner *planner, const FusedPass *pass) {
    const double most_waiting = 0.02;
    int march = planner->program->grid.dims - 1;
    double wedge = last_skew(pass)[march] / (double)planner->cells[march];
    bool waits = planner->target->limits.compute_units > 1 && !planner->program->grid.periodic[march];
    if (!waits || wedge <= most_waiting) return MAX_CELLS_PER_AXIS;
    return (double)planner->cells[march - 1] * most_waiting / (2 * wedge);
}

// Chooses the widest tile whose wavefront fits in `cache`. Returns the share of a step's memory traffic that
// is left.
static double fit_tile(const Planner *planner, double cache, FusedPass *pass) {
    int march = planner->program->grid.dims - 1, across = march - 1, *tile = pass->code.tile;
    const int *skew = last_skew(pass);
    double bytes = resident_bytes(planner),
           step_reach = (double)skew[march] / (double)most(pass->steps - 1, 1);
    double planes = skew[march] + step_reach + planner->jammed;
    tile[0] = tile[1] = tile[2] = MAX_CELLS_PER_AXIS;
    if (march == 0) {
        tile[0] =
            (int)round_up((int64_t)fmax(FIRST_CACHE_BYTES / bytes, LEAST_CELLS_IN_CALL / 2.0), ROW_MULTIPLE);
        return 1.0 / pass->steps;
    }
    double fitting = cache / (bytes * planes * (march == 2 ? (double)planner->cells[0] : 1));
    int64_t least_width = across == 0 ? planner->least_columns : 2;
    int64_t width = (int64_t)fmin(fitting - skew[across] / 2.0, widest_tile_to_wait_for(planner, pass));
    int64_t tiles = ceil_div(planner->cells[across], most(width, least_width));
    tile[across] = (int)round_up(ceil_div(planner->cells[across], tiles), across == 0 ? 4 * ROW_MULTIPLE : 1);
    tile[march] = (int)ceil_div(LEAST_CELLS_IN_CALL, least(tile[across], planner->cells[across]) *
                                                         (march == 2 ? planner->cells[0] : 1));
    tile[march] = (int)round_up(tile[march], planner->jammed);
    if (width < least(least_width, planner->cells[across])) return INFINITY;
    double slab = (double)planner->cells[march] / planner->target->limits.compute_units;
    double cut_rows = across == 0 && tiles > 1 ? BYTES_PER_CUT / (bytes * tile[0]) : 0;
    // Wedges follow a tile or two behind their slabs, so with many tiles their cells come from the last
    // cache.
    double wedges = (tiles >= MANY_TILES ? 0.25 : 1) * skew[march] / slab;
    return (1 + (tiles > 1) * skew[across] / (double)tile[across]) * (1 + wedges) / pass->steps + cut_rows;
}

static bool slabs_are_thick_enough(const Planner *planner, const FusedPass *pass) {
    int march = planner->program->grid.dims - 1;
    bool is_shared = march > 0 || planner->cells[0] >= (int64_t)LEAST_TILES_TO_SHARE * pass->code.tile[0];
    int threads = is_shared ? planner->target->limits.compute_units : 1;
    return (int64_t)2 * last_skew(pass)[march] * threads <= planner->cells[march];
}

// Ranks work out and send their halos' planes twice. The first few steps save enough to be worth more of
// that.
static bool halos_are_thin_enough(const Planner *planner, const FusedPass *pass) {
    int march = planner->program->grid.dims - 1, planes_per_skew = pass->steps <= 4 ? 8 : 24;
    return planner->target->limits.ranks <= 1 ||
           (int64_t)planes_per_skew * last_skew(pass)[march] <= planner->cells[march];
}

// The depth that leaves the least traffic; of nearly equal ones, the shallowest.
static int best_depth(const Planner *planner, double cache, FusedPass *pass, double *traffic) {
    int best = 0;
    *traffic = INFINITY;
    for (int steps = 2; steps <= least(DEEPEST, planner->loop->most_steps);
         steps += steps < 8 ? 1 : steps / 4) {
        list_stages(planner, steps, pass);
        double left = fit_tile(planner, cache, pass) * pass_over_step(planner);
        if (slabs_are_thick_enough(planner, pass) && halos_are_thin_enough(planner, pass) &&
            left < 0.95 * *traffic)
            best = steps, *traffic = left;
        // In 3-D a deeper pass has thinner tiles.
        if (planner->program->grid.dims == 3 && *traffic <= negligible) break;
    }
    return best;
}

// What the caches serve so quickly that a wavefront's small calls cost more than they save.
static double near_bytes(const DeviceLimits *limits) {
    int64_t near = (limits->cache_bytes <= SC_SMALL_CACHE_BYTES ? 12 : 6) * limits->cache_bytes;
    return (double)limits->compute_units *
           (double)least(near, most(limits->cache_share_bytes, limits->cache_bytes));
}

// The core's own cache if that saves enough, else the last one. Sets the cache and the traffic that is left.
static int depth_in_best_cache(Planner *planner, FusedPass *pass, double *cache, double *traffic) {
    const DeviceLimits *limits = &planner->target->limits;
    double own = (double)limits->cache_bytes, last = 0.5 * fmax((double)limits->cache_share_bytes, own);
    bool is_flat = planner->program->grid.dims == 2, is_small = limits->cache_bytes <= SC_SMALL_CACHE_BYTES;
    // In 2-D, leaving room for a second thread on the core costs little. A small cache would then make narrow
    // tiles, which lose to wide ones in the last cache.
    planner->least_columns = is_flat && is_small ? 2 * LEAST_CELLS_IN_CALL : LEAST_CELLS_IN_CALL / 2;
    double in_own = *cache = (is_flat ? 0.4 : 0.75) * own;
    int steps = best_depth(planner, *cache, pass, traffic);
    if (*traffic <= (is_small ? negligible : break_even)) return steps;
    *cache = fmax(fmin(last, 4 * own), in_own);
    steps = best_depth(planner, *cache, pass, traffic);
    if (*traffic <= break_even / 2) return steps;
    // Behind a large cache the last one is slow, and does not repay a smaller saving.
    *cache = is_small ? fmax(last, in_own) : in_own;
    return best_depth(planner, *cache, pass, traffic);
}

// Until many cores share the memory, such kernels keep them busy whatever the traffic.
static bool is_bound_by_arithmetic(const Planner *planner) {
    double instructions = 0, bytes = 0;
    for (const KernelCost *cost = planner->costs; cost < planner->costs + planner->loop->launches.count;
         cost++) {
        instructions += cost->instructions;
        bytes += cost->bytes_read + cost->bytes_written;
    }
    return planner->program->grid.dims > 1 && planner->target->limits.compute_units <= MANY_CORES &&
           instructions > 2.5 * bytes;
}

const char *wavefront_plan(Arena *arena, const Program *program, const Loop *loop, const Target *target,
                           int steps, FusedPass *pass) {
    Planner planner = {
        arena,      program, loop, target, .costs = ARENA_NEW(arena, KernelCost, loop->launches.count),
        .jammed = 1};
    for (int launch = 0; launch < loop->launches.count; launch++) {
        Chain single = chain_of_kernel(arena, program, &program->kernels.items[loop->launches.items[launch]]);
        planner.costs[launch] = single.stages.items[0].cost;
        raise_to(&planner.jammed, schedule_jammed_rows(&single, target));
    }
    for (int axis = 0; axis < MAX_AXES; axis++)
        planner.cells[axis] = most(level_cells(program, program->grid.known_cells,
                                               program->kernels.items[loop->launches.items[0]].level, axis),
                                   1);

    double cells = (double)planner.cells[0] * (double)planner.cells[1] * (double)planner.cells[2];
    if (steps == 0 && program->grid.dims > 1 &&
        cells * resident_bytes(&planner) < near_bytes(&target->limits))
        return "the grid stays in the caches as it is";
    if (steps == 0 && is_bound_by_arithmetic(&planner)) return "its arithmetic takes longer than its traffic";
    double cache, traffic;
    int chosen = depth_in_best_cache(&planner, pass, &cache, &traffic);
    if (steps == 0 && traffic > break_even)
        return "its wavefront would not stay in cache, or the threads' slabs are too thin";
    list_stages(&planner, steps ? steps : chosen, pass);
    fit_tile(&planner, cache, pass);
    int across = (int)most(program->grid.dims - 2, 0);
    if (target->request.tile[across])
        pass->code.tile[across] = (int)round_up(target->request.tile[across], across ? 1 : ROW_MULTIPLE);
    return NULL;
}
