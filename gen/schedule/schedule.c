#include "gen/schedule/schedule.h"

#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "gen/schedule/blocks.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/traits.h"
#include "templates/cpu_rules.h"

#include <math.h>

// With more loads two rows run out of registers, and shorter ones do not repay the setting up.
enum { MOST_PAIRED_LOADS = 12, SHORTEST_PAIRED = 384 };

const char *shape_name(GpuShape shape) {
    static const char *const names[] = {"auto", "global", "column", "shared"};
    return names[shape];
}

static bool pairs_pay(const Chain *chain, const Target *target) {
    int march = cut_axis(chain->program);
    bool shares_loads = false;
    VEC_EACH (footprint, chain->stages.items[0].cost.footprints)
        shares_loads |= footprint->stencil && footprint->plain_high[march] - footprint->plain_low[march] > 1;
    Traits traits = traits_of(chain);
    return target_table(&target->limits)->cpu.jams_rows && shares_loads && traits.light &&
           traits.loads <= MOST_PAIRED_LOADS && traits.cells[0] >= SHORTEST_PAIRED;
}

int schedule_jammed_rows(const Chain *chain, const Target *target) {
    int march = cut_axis(chain->program), asked = target->request.patch[1];
    if (march == 0 || chain->stages.items[0].kernel->sweep.direction || chain->axes != (2U << march) - 1)
        return 1;
    return asked ? (int)least(asked, 2) : 1 + pairs_pay(chain, target);
}

// A block of rows whose planes stay in a core's cache while it marches along z.
static void choose_block(const Chain *chain, const Target *target, Schedule *schedule) {
    Traits traits = traits_of(chain);
    schedule->tile[0] = schedule->tile[1] = schedule->tile[2] = MAX_CELLS_PER_AXIS;
    schedule->patch[1] = schedule_jammed_rows(chain, target);
    if (traits.plane_bytes > 0)
        schedule->tile[1] = (int)sc_block_rows(target->limits.cache_bytes, target->limits.cache_share_bytes,
                                               traits.plane_bytes * traits.cells[0], traits.radius);
    if (target->request.tile[1]) schedule->tile[1] = target->request.tile[1];
}

// One warp would go through a piece too slowly for its neighbours to be found in cache.
static void choose_pieces(const Chain *chain, const Target *target, Schedule *schedule) {
    enum { WARPS = 8, MOST_SHARED_REDUCTIONS = 4 };
    const Kernel *kernel = chain->stages.items[0].kernel;
    for (int axis = 0; axis < MAX_AXES; axis++)
        schedule->tile[axis] = piece_cells(chain->program, kernel, axis);
    bool is_shared = target->dialect != DIALECT_OMP && kernel->stores.count && traits_of(chain).radius > 0 &&
                     kernel->reductions.count <= MOST_SHARED_REDUCTIONS &&
                     target->limits.group_threads >= WARPS * REDUCE_LANES;
    schedule->warps = is_shared ? WARPS : 1;
    schedule->pins_loads = target->dialect == DIALECT_CUDA;
}

// A work-group has whole lines: a warp's worth of rows if they lie along x, and else a run of one row.
static void choose_lines(Sweep sweep, const Target *target, Schedule *schedule) {
    enum { LINES_ALONG_ROW = 128 };
    schedule->tile[sweep.axis == 0] = sweep.axis == 0
                                          ? target_table(&target->limits)->lanes
                                          : (int)least(LINES_ALONG_ROW, target->limits.group_threads);
    schedule->tile[sweep.axis] = MAX_CELLS_PER_AXIS;
}

static bool choose_tiles(Arena *arena, const Chain *chain, const Target *target, Schedule *schedule,
                         Error *error) {
    Routes routes = tiling_choose(arena, chain, target);
    *schedule = routes.schedule;
    if (tiling_fits(&routes, &target->limits)) return true;
    return error_set(
        error, STATUS_BAD_INPUT,
        "a tile of %dx%d cells does not fit the device: kernel `%s` would need %d by %d threads and "
        "%d bytes of shared memory, and the device has %d threads and %d bytes",
        schedule->tile[0], schedule->tile[1], chain->stages.items[0].kernel->name, routes.threads[0],
        routes.threads[1], routes_shared_bytes(&routes), target->limits.group_threads,
        target->limits.shared_bytes);
}

// Without an array that marks the cells near a mask, all cells would be deferred.
static unsigned rules_to_defer(const Program *program, const Kernel *kernel) {
    bool has_marks = graph_node(&program->graph, kernel->near_mask)->op == OP_LOAD;
    return has_marks ? kernel->costly_rules : kernel->costly_rules & ~(unsigned)MASK_RULES;
}

// False if the kernel is to be done whole. In 2-D a CPU gains more from a wavefront, which needs that.
static bool merge_parts(Arena *arena, const Chain *whole, const Target *target, Schedule *schedule) {
    GpuShape shape = target->request.shape;
    int dims = whole->program->grid.dims;
    const Kernel *kernel = whole->stages.items[0].kernel;
    if (!kernel->parts_stay_on_chip || dims == 1 || (shape != SHAPE_AUTO && shape != SHAPE_SHARED))
        return false;
    bool is_lone = kernel->lone_parts.count && target_table(&target->limits)->has_shuffles;
    const Chain *parts = chain_of_parts(
        arena, whole, is_lone ? kernel->lone_parts : kernel_parts(kernel, target->dialect == DIALECT_OMP));
    if (!tiling_wraps_once(parts, target)) return false;
    Schedule merged;
    if (target->dialect == DIALECT_OMP) {
        if (dims == 2 || !target->grid_is_known ||
            (isinf(blocks_choose(arena, parts, target, 0.75 * (double)target->limits.cache_bytes, &merged)) &&
             isinf(blocks_choose(arena, parts, target, 4.0 * (double)target->limits.cache_bytes, &merged))))
            return false;
    } else {
        Target deferring = *target;
        deferring.deferred = rules_to_defer(whole->program, kernel);
        Routes routes = tiling_choose(arena, parts, &deferring);
        if (!tiling_fits(&routes, &target->limits)) return false;
        merged = routes.schedule;
    }
    *schedule = merged;
    schedule->parts = parts;
    return true;
}

bool schedule_choose(Arena *arena, const Chain *chain, const Target *target, Schedule *schedule,
                     Error *error) {
    *schedule = (Schedule){.tile = {1, 1, 1}, .patch = {1, 1, 1}};
    const Kernel *kernel = chain->stages.items[0].kernel;
    if (merge_parts(arena, chain, target, schedule)) return true;
    if (kernel->reductions.count)
        choose_pieces(chain, target, schedule);
    else if (target->dialect == DIALECT_OMP)
        choose_block(chain, target, schedule);
    else if (kernel->sweep.direction)
        choose_lines(kernel->sweep, target, schedule);
    else
        return choose_tiles(arena, chain, target, schedule, error);
    return true;
}
