#include "gen/schedule/wavefront.h"

#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "gen/schedule/traits.h"
#include "templates/cpu_rules.h"

#include <math.h>
#include <string.h>

enum { DEEPEST = 32, LEAST_CELLS_IN_CALL = 1024 };
// In 1-D a tile fits the first cache, and a line of only a few tiles is not worth sharing among threads.
enum { FIRST_CACHE_BYTES = 32 << 10, LEAST_TILES_TO_SHARE = 4 };

// Starting on a piece of a row costs about as much as the traffic of this many bytes.
enum { BYTES_PER_CUT = 768 };
enum { MANY_CORES = 32, MANY_TILES = 16 };

// Of the single steps' traffic: what a group must get below, and what is so little that less would not show.
static const double break_even = 0.8, negligible = 0.25;

typedef struct {
    const Program *program;
    const StepLoop *loop;
    const Target *target;
    int stages;        // in a step
    const Skew *skews; // of the deepest chain; a shallower one's are the first of these
    const int64_t *cells;
    double bytes, written; // for each cell, of all the arrays that a step touches, and that it changes
    double traffic_over_step;
    bool is_bound_by_arithmetic;
    int least_columns; // of a tile in 2-D
    int jammed;        // planes that a kernel takes at a time
} WavefrontPlanner;

typedef struct {
    int steps;
    const int *skew; // of the last stage
    int tile[MAX_AXES];
} WavefrontTrial;

static WavefrontTrial trial_of(const WavefrontPlanner *planner, int steps) {
    return (WavefrontTrial){steps, .skew = planner->skews[steps * planner->stages - 1]};
}

static void measure_step(Arena *arena, const Chain *step, WavefrontPlanner *planner) {
    const Program *program = planner->program;
    bool *touched = ARENA_NEW(arena, bool, program->arrays.count),
         *changed = ARENA_NEW(arena, bool, program->arrays.count);
    double moved = 0, written = 0, instructions = 0;
    VEC_EACH (stage, step->stages) {
        if (stage->box == BOX_SPARSE) continue;
        VEC_EACH (footprint, stage->cost.footprints)
            touched[footprint->array] |= footprint->plain && footprint->stencil;
        VEC_EACH (store, stage->kernel->stores) touched[store->into] = changed[store->into] = true;
        moved += stage->cost.bytes_read + stage->cost.bytes_written;
        written += stage->cost.bytes_written;
        instructions += stage->cost.instructions;
        Chain single = chain_of_kernel(arena, program, stage->kernel);
        raise_to(&planner->jammed, schedule_jammed_rows(&single, planner->target));
    }
    for (int array = 0; array < program->arrays.count; array++) {
        planner->bytes += touched[array] * storage_bytes(program->arrays.items[array].storage);
        planner->written += changed[array] * storage_bytes(program->arrays.items[array].storage);
    }
    planner->bytes = fmax(planner->bytes, 1);
    // A wavefront reads and writes back both buffers of a field, where one step's stores bypass the cache.
    planner->traffic_over_step =
        fmax((planner->bytes + fmin(2 * written, planner->bytes)) / fmax(moved, 1), 1);
    // Until many cores share the memory, such kernels keep them busy whatever the traffic.
    planner->is_bound_by_arithmetic = program->grid.dims > 1 &&
                                      planner->target->limits.compute_units <= MANY_CORES &&
                                      instructions > 2.5 * moved;
}

// Between two ends there is one wedge fewer than threads, so a thread waits out the wedges' last two tiles.
static double widest_tile_to_wait_for(const WavefrontPlanner *planner, const WavefrontTrial *trial) {
    const double most_waiting = 0.02;
    int march = planner->program->grid.dims - 1;
    double wedge = trial->skew[march] / (double)planner->cells[march];
    bool waits = planner->target->limits.compute_units > 1 && !planner->program->grid.periodic[march];
    if (!waits || wedge <= most_waiting) return MAX_CELLS_PER_AXIS;
    return (double)planner->cells[march - 1] * most_waiting / (2 * wedge);
}

// Chooses the widest tile whose wavefront fits in `cache`. Returns the share of a step's memory traffic that
// is left.
static double fit_tile(const WavefrontPlanner *planner, double cache, WavefrontTrial *trial) {
    int march = planner->program->grid.dims - 1, across = march - 1, *tile = trial->tile;
    const int *skew = trial->skew;
    double bytes = planner->bytes, step_reach = (double)skew[march] / (double)most(trial->steps - 1, 1);
    double planes = skew[march] + step_reach + planner->jammed;
    tile[0] = tile[1] = tile[2] = MAX_CELLS_PER_AXIS;
    if (march == 0) {
        tile[0] =
            (int)round_up((int64_t)fmax(FIRST_CACHE_BYTES / bytes, LEAST_CELLS_IN_CALL / 2.0), ROW_MULTIPLE);
        return 1.0 / trial->steps;
    }
    double fitting = cache / (bytes * planes * (march == 2 ? (double)planner->cells[0] : 1));
    int64_t least_width = across == 0 ? planner->least_columns : 2;
    int64_t width = (int64_t)fmin(fitting - skew[across] / 2.0, widest_tile_to_wait_for(planner, trial));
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
    return (1 + (tiles > 1) * skew[across] / (double)tile[across]) * (1 + wedges) / trial->steps + cut_rows;
}

static bool slabs_are_thick_enough(const WavefrontPlanner *planner, const WavefrontTrial *trial) {
    int march = planner->program->grid.dims - 1;
    bool is_shared = march > 0 || planner->cells[0] >= (int64_t)LEAST_TILES_TO_SHARE * trial->tile[0];
    int threads = is_shared ? planner->target->limits.compute_units : 1;
    return (int64_t)2 * trial->skew[march] * threads <= planner->cells[march];
}

// Ranks work out and send their halos' planes twice. The first few steps save enough to be worth more of
// that.
static bool halos_are_thin_enough(const WavefrontPlanner *planner, const WavefrontTrial *trial) {
    int march = planner->program->grid.dims - 1, planes_per_skew = trial->steps <= 4 ? 8 : 24;
    return planner->target->limits.ranks <= 1 ||
           (int64_t)planes_per_skew * trial->skew[march] <= planner->cells[march];
}

// The depth that leaves the least traffic; of nearly equal ones, the shallowest.
static int best_depth(const WavefrontPlanner *planner, double cache, double *traffic) {
    int best = 0;
    *traffic = INFINITY;
    for (int steps = 2; steps <= least(DEEPEST, planner->loop->most_steps);
         steps += steps < 8 ? 1 : steps / 4) {
        WavefrontTrial trial = trial_of(planner, steps);
        double left = fit_tile(planner, cache, &trial) * planner->traffic_over_step;
        if (slabs_are_thick_enough(planner, &trial) && halos_are_thin_enough(planner, &trial) &&
            left < 0.95 * *traffic)
            best = steps, *traffic = left;
        // In 3-D a deeper group has thinner tiles.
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
static int depth_in_best_cache(WavefrontPlanner *planner, double *cache, double *traffic) {
    const DeviceLimits *limits = &planner->target->limits;
    double own = (double)limits->cache_bytes, last = 0.5 * fmax((double)limits->cache_share_bytes, own);
    bool is_flat = planner->program->grid.dims == 2, is_small = limits->cache_bytes <= SC_SMALL_CACHE_BYTES;
    // In 2-D, leaving room for a second thread on the core costs little. A small cache would then make narrow
    // tiles, which lose to wide ones in the last cache.
    planner->least_columns = is_flat && is_small ? 2 * LEAST_CELLS_IN_CALL : LEAST_CELLS_IN_CALL / 2;
    double in_own = *cache = (is_flat ? 0.4 : 0.75) * own;
    int steps = best_depth(planner, *cache, traffic);
    if (*traffic <= (is_small ? negligible : break_even)) return steps;
    *cache = fmax(fmin(last, 4 * own), in_own);
    steps = best_depth(planner, *cache, traffic);
    if (*traffic <= break_even / 2) return steps;
    // Behind a large cache the last one is slow, and does not repay a smaller saving.
    *cache = is_small ? fmax(last, in_own) : in_own;
    return best_depth(planner, *cache, traffic);
}

static Group group_of(Arena *arena, const WavefrontPlanner *planner, WavefrontTrial trial) {
    const int *asked = planner->target->request.tile;
    int across = (int)most(planner->program->grid.dims - 2, 0);
    if (asked[across]) trial.tile[across] = (int)round_up(asked[across], across ? 1 : ROW_MULTIPLE);
    const Chain *chain =
        chain_of_rounds(arena, planner->program, &planner->loop->round, trial.steps, STORED_IN_PLACE);
    Group group = {chain, .code.shape = "wavefront", .skews = planner->skews};
    memcpy(group.code.tile, trial.tile, sizeof trial.tile);
    group.code.summary = arena_format(arena, "wavefront: %s, over tiles of %d %s", chain_extent(arena, chain),
                                      trial.tile[across], across ? "rows" : "columns");
    return group;
}

const char *wavefront_plan(Arena *arena, const Program *program, const StepLoop *loop, const Target *target,
                           int steps, Group *group) {
    const Chain *step = chain_of_rounds(arena, program, &loop->round, 1, STORED_IN_PLACE);
    Traits traits = traits_of(step);
    WavefrontPlanner planner = {program,    loop, target, step->stages.count, .cells = traits.cells,
                                .jammed = 1};
    measure_step(arena, step, &planner);

    double cells = (double)planner.cells[0] * (double)planner.cells[1] * (double)planner.cells[2];
    if (steps == 0 && program->grid.dims > 1 && cells * planner.bytes < near_bytes(&target->limits))
        return "the grid stays in the caches as it is";
    if (steps == 0 && planner.is_bound_by_arithmetic) return "its arithmetic takes longer than its traffic";
    const Chain *chain = chain_of_rounds(arena, program, &loop->round,
                                         (int)most(steps, least(DEEPEST, loop->most_steps)), STORED_IN_PLACE);
    planner.skews = chain_skews(arena, chain, ROW_MULTIPLE); // along x, stages stay whole vectors apart
    double cache, traffic;
    int chosen = depth_in_best_cache(&planner, &cache, &traffic);
    if (steps == 0 && traffic > break_even)
        return "its wavefront would not stay in cache, or the threads' slabs are too thin";
    WavefrontTrial trial = trial_of(&planner, steps ? steps : chosen);
    fit_tile(&planner, cache, &trial);
    *group = group_of(arena, &planner, trial);
    return NULL;
}

// Each buffer is read once, if only to be overwritten, and those that change are written back.
double wavefront_merge(Arena *arena, const Program *program, const StepLoop *loop, const Target *target,
                       Group *group) {
    const Chain *step = chain_of_rounds(arena, program, &loop->round, 1, STORED_IN_PLACE);
    Traits traits = traits_of(step);
    WavefrontPlanner planner = {program,
                                loop,
                                target,
                                step->stages.count,
                                chain_skews(arena, step, ROW_MULTIPLE),
                                traits.cells,
                                .least_columns = LEAST_CELLS_IN_CALL / 2,
                                .jammed = 1};
    measure_step(arena, step, &planner);
    double own = (double)target->limits.cache_bytes,
           last = fmin(0.5 * (double)target->limits.cache_share_bytes, 4 * own);
    WavefrontTrial trial = trial_of(&planner, 1);
    double repeats = fit_tile(&planner, 0.75 * own, &trial);
    if (repeats > 1.5) repeats = fit_tile(&planner, fmax(last, 0.75 * own), &trial);
    *group = group_of(arena, &planner, trial);
    return slabs_are_thick_enough(&planner, &trial) ? repeats * (planner.bytes + planner.written) : INFINITY;
}
