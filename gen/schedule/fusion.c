#include "gen/schedule/fusion.h"

#include "core/base/integer.h"
#include "core/ir/memory.h"
#include "gen/schedule/blocks.h"
#include "gen/schedule/estimate.h"
#include "gen/schedule/rivals.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/wavefront.h"

#include <math.h>

enum { MOST_STAGES = 64, DEEPEST_UNASKED = 32, DEEPEST_BLOCKS = 3 };
// The wait for a larger kernel to compile would cost more than fusing gains.
enum { MOST_GPU_NODES = 3000, MOST_HOST_NODES = 1400 };

enum { THICK_SLAB = 256 }; // planes

typedef struct {
    Arena *arena;
    const Program *program;
    const StepLoop *loop;
    const Target *target;
} Fuser;

static bool has_one_copy(const Fuser *fuser) {
    return fuser->target->limits.addressing.slabs;
}

static const Chain *chain_of(const Fuser *fuser, int steps) {
    return chain_of_rounds(fuser->arena, fuser->program, &fuser->loop->round, steps, STORED_IN_SPARES);
}

// With one copy there are no second buffers, but any field may come to slide.
static bool has_room(const Fuser *fuser, const Chain *chain) {
    const Program *program = fuser->program;
    MemorySetting setting = {program, program->grid.known_cells, fuser->target->dialect == DIALECT_OMP,
                             &fuser->target->limits};
    double bytes = 0, added = 0;
    for (int array = 0; array < program->arrays.count; array++) {
        const Array *of = &program->arrays.items[array];
        bool is_written = false;
        VEC_EACH (written, chain->written) is_written |= *written == array;
        added += of->only_for_fusing && is_written;
        if (of->field >= 0 ? program->fields.items[of->field].role != FIELD_TEMPORARY
                           : !has_one_copy(fuser) && (is_written || !of->only_for_fusing))
            bytes += memory_of_array(&setting, array);
    }
    // Schedules are then chosen for one slab, but in 1-D.
    if (has_one_copy(fuser)) bytes *= (program->grid.dims > 1 ? ROOM_DIVISOR : 1) * (1 + 1.0 / ROOM_DIVISOR);
    return !added || fuser->target->limits.memory_bytes == 0 ||
           bytes < 0.9 * (double)fuser->target->limits.memory_bytes;
}

static const char *chain_obstacle(const Fuser *fuser, const Chain *chain) {
    VEC_EACH (stage, chain->stages)
        if (stage->kernel->precision != chain->precision) return "its kernels differ in precision";
    return has_room(fuser, chain) ? NULL : "the device has no room for the second buffers that a pass needs";
}

static bool reach_fits(const Fuser *fuser, const Chain *chain) {
    return !has_one_copy(fuser) || chain_reach(chain, cut_axis(fuser->program)) <= fuser->target->most_reach;
}

static Group *add_chain(const Fuser *fuser, const Chain *chain, const Schedule *schedule, Fusion *fusion) {
    Schedule *kept = ARENA_NEW(fuser->arena, Schedule, 1);
    *kept = *schedule;
    VEC_PUSH(fuser->arena, fusion->groups, (Group){.chain = chain, .schedule = kept});
    return &fusion->groups.items[fusion->groups.count - 1];
}

// A depth or a shape that was asked for stays.
static bool can_race_single_steps(const Fuser *fuser) {
    const ScheduleRequest *request = &fuser->target->request;
    return request->fuse == 0 && request_leaves_shape_free(request) &&
           rivals_can_race(fuser->program, fuser->target, chain_of(fuser, 1)->level);
}

// Steps that are left over run singly.
static double time_per_step(const StepLoop *loop, int steps, double fused_time, double single) {
    int64_t groups = loop->most_steps / steps, left = loop->most_steps % steps;
    return ((double)groups * fused_time + (double)left * single) / (double)loop->most_steps;
}

// ---- The CPU

static const char *add_wavefront(const Fuser *fuser, int steps, Fusion *fusion) {
    if (chain_has_parts_on_chip(chain_of(fuser, 1)))
        return "a wavefront cannot take a kernel that runs in blocks";
    Group group;
    const char *refusal =
        wavefront_plan(fuser->arena, fuser->program, fuser->loop, fuser->target, steps, &group);
    if (!refusal) VEC_PUSH(fuser->arena, fusion->groups, group);
    return refusal;
}

// Rings have a row's length built in, and their results go past the cache.
static bool suits_blocks(const Fuser *fuser) {
    const Target *target = fuser->target;
    if (fuser->program->grid.dims != 3 || !target->grid_is_known || chain_obstacle(fuser, chain_of(fuser, 2)))
        return false;
    if (target->request.shape == SHAPE_SHARED || has_one_copy(fuser)) return true;
    Traits traits = traits_of(chain_of(fuser, 1));
    double bytes = traits.bytes * (double)traits.cells[0] * (double)traits.cells[1] * (double)traits.cells[2];
    return !traits.light && bytes > (double)target->limits.cache_share_bytes * target->limits.compute_units;
}

static bool add_blocks(const Fuser *fuser, int asked, double cache_bytes, double best_time, Fusion *fusion) {
    const Chain *best = NULL;
    Schedule best_schedule, schedule;
    int64_t deepest = asked ? asked : least(DEEPEST_BLOCKS, fuser->loop->most_steps);
    for (int steps = asked ? asked : 2; steps <= deepest; steps++) {
        const Chain *chain = chain_of(fuser, steps);
        if (chain->stages.count < 2 || !reach_fits(fuser, chain) ||
            (!asked && chain_nodes(chain) > MOST_HOST_NODES))
            break;
        double fused_time = steps * blocks_choose(fuser->arena, chain, fuser->target, cache_bytes, &schedule);
        double time = time_per_step(fuser->loop, steps, fused_time, 1);
        if (time < best_time) best = chain, best_schedule = schedule, best_time = 0.97 * time;
    }
    if (best) add_chain(fuser, best, &best_schedule, fusion);
    return best;
}

// A round of several kernels may also be merged, and the model cannot tell which of the two is quicker.
static bool could_merge(const Fuser *fuser) {
    int covering = 0;
    VEC_EACH (kernel, fuser->loop->round.kernels)
        covering += kernel_covers_grid(&fuser->program->kernels.items[*kernel]);
    return covering > 1;
}

static bool fuse_in_blocks(const Fuser *fuser, int steps, Fusion *fusion) {
    const DeviceLimits *limits = &fuser->target->limits;
    bool has_no_wavefront = has_one_copy(fuser) || chain_has_parts_on_chip(chain_of(fuser, 1));
    bool is_forced = fuser->target->request.shape == SHAPE_SHARED || (steps && has_no_wavefront);
    // Other work may take much of the last cache, and larger rings gain little.
    double last = fmin(0.5 * (double)limits->cache_share_bytes, 4.0 * (double)limits->cache_bytes);
    bool is_raced = could_merge(fuser) && can_race_single_steps(fuser);
    double to_beat = is_raced ? 1 : 0.75;
    if (!add_blocks(fuser, steps, 0.75 * (double)limits->cache_bytes, 0.6, fusion) &&
        !add_blocks(fuser, steps, last, is_forced ? INFINITY : to_beat, fusion))
        return false;
    fusion->groups.items[0].is_rival = is_raced;
    return true;
}

static void fuse_on_host(const Fuser *fuser, int steps, Fusion *fusion) {
    if (suits_blocks(fuser)) {
        if (fuse_in_blocks(fuser, steps, fusion)) return;
        // A wavefront would save even less.
        fusion->remark = "blocks would save little beside its arithmetic, or take long to compile";
        if (steps == 0 || has_one_copy(fuser)) return;
    }
    fusion->remark = "a wavefront needs two copies of the fields";
    if (has_one_copy(fuser)) return;
    fusion->remark = add_wavefront(fuser, steps, fusion);
    if (fusion->remark) return;
    for (steps = fusion->groups.items[0].chain->steps / 2; steps >= 3; steps /= 2)
        add_wavefront(fuser, steps, fusion);
}

// ---- GPUs

// Each stage's scalars and box are parameters of their own, unless they never change.
bool fusion_parameters_fit(const Chain *chain, const DeviceLimits *limits) {
    int words = 24, per_array = 1 + limits->addressing.starts;
    VEC_EACH (version, chain->versions)
        if (version->producer == FROM_MEMORY || version->into != NOT_STORED) words += per_array;
    VEC_EACH (stage, chain->stages)
        if (stage->shares_scalars_with == stage - chain->stages.items)
            words += stage->kernel->arguments.count + 3;
    return words * 8 <= target_table(limits)->parameter_bytes;
}

static bool plan_routes(const Fuser *fuser, int steps, Routes *routes) {
    const Chain *chain = chain_of(fuser, steps);
    if (chain->stages.count < 2 || !reach_fits(fuser, chain) ||
        !fusion_parameters_fit(chain, &fuser->target->limits))
        return false;
    *routes = tiling_choose(fuser->arena, chain, fuser->target);
    return tiling_fits(routes, &fuser->target->limits);
}

static void add_device_group(const Fuser *fuser, const Routes *routes, Fusion *fusion) {
    Group *group = add_chain(fuser, routes->chain, &routes->schedule, fusion);
    fusion->table = routes_dump(routes);
    for (int axis = 0; axis < MAX_AXES; axis++)
        group->least_cells[axis] =
            fuser->program->grid.periodic[axis] ? chain_farthest_read(routes->chain, axis) : 0;
}

static const char *fuse_as_asked(const Fuser *fuser, int steps, Fusion *fusion) {
    Routes routes;
    while (steps > 1 && !plan_routes(fuser, steps, &routes)) steps--;
    if (steps <= 1) return "two steps do not fit the device's shared memory, or its limit on parameters";
    add_device_group(fuser, &routes, fusion);
    return NULL;
}

static bool is_sensible(const Routes *routes) {
    // A later stage of the pass would need the cells that are best deferred.
    VEC_EACH (stage, routes->chain->stages)
        if (stage->kernel->costly_rules) return false;
    int most_nodes = MOST_GPU_NODES;
    // With one cell each, parts on the chip need many threads, which leaves no registers for a costly rule.
    if (chain_has_parts_on_chip(routes->chain) && routes->chain->steps > 1)
        most_nodes = routes->one_cell ? MOST_GPU_NODES / 2 : 2 * MOST_GPU_NODES;
    return chain_nodes(routes->chain) * routes_patch_cells(routes) <= most_nodes &&
           routes_thread_count(routes) <= estimate_resident_threads(routes);
}

static const char *fuse_if_it_pays(const Fuser *fuser, Fusion *fusion) {
    const DeviceLimits *limits = &fuser->target->limits;
    const Chain *step = chain_of(fuser, 1);
    Traits traits = traits_of(step);
    // One step of a lattice sends a few of its arrays, and a fused group nearly all. Only a thick slab hides
    // that.
    if (limits->ranks > 1 && !traits.light && traits.cells[traits.dims - 1] < THICK_SLAB)
        return "a pass would send more between the ranks than their slabs' work can hide";
    double single = estimate_unfused_nanoseconds(step, &traits, limits), best_time = 0.92 * single;
    // A pass keeps what its kernels hand on, but copies the whole of an array that only thin boxes change.
    traits.bytes = chain_bytes(step);
    int64_t deepest = least(least(fuser->loop->most_steps, DEEPEST_UNASKED),
                            MOST_STAGES / fuser->loop->round.kernels.count);
    Routes best = {0}, routes;
    int steps = 2;
    for (; steps <= deepest && plan_routes(fuser, steps, &routes) && is_sensible(&routes);
         steps += steps < 12 ? 1 : 4) {
        double fused_time = estimate_nanoseconds(&routes, &traits, limits);
        double time = time_per_step(fuser->loop, steps, fused_time, single);
        // A deeper group takes longer to compile, so it must be clearly better.
        if (time < best_time) best = routes, best_time = 0.95 * time;
        if (steps > 4 && fused_time / steps > 1.2 * best_time) break;
    }
    if (best.chain) {
        add_device_group(fuser, &best, fusion);
        // The model does not know what a heavy kernel's rules cost a whole work-group.
        fusion->groups.items[0].is_rival = !traits.light && can_race_single_steps(fuser);
        return NULL;
    }
    return steps == 2
               ? "two steps would not fit the device's registers and shared memory, or take long to compile"
               : "the work repeated on the tiles' halos would cost more than the traffic saved";
}

static void fuse_on_device(const Fuser *fuser, int steps, Fusion *fusion) {
    const Target *target = fuser->target;
    fusion->remark = chain_obstacle(fuser, chain_of(fuser, 2));
    if (steps == 0 && !target_table(&target->limits)->is_gpu && target->request.shape == SHAPE_AUTO)
        fusion->remark = "this OpenCL device is not a GPU";
    if (!fusion->remark)
        fusion->remark = steps ? fuse_as_asked(fuser, steps, fusion) : fuse_if_it_pays(fuser, fusion);
}

Fusion fusion_choose(Arena *arena, const Program *program, const StepLoop *loop, const Target *target) {
    const ScheduleRequest *request = &target->request;
    Fuser fuser = {arena, program, loop, target};
    Fusion fusion = {.remark = loop->obstacle};
    bool on_host = target->dialect == DIALECT_OMP;
    if (request->fuse == 1) fusion.remark = "--fuse 1 was given";
    if (request->fuse == 0 && !on_host && (request->shape == SHAPE_GLOBAL || request->shape == SHAPE_COLUMN))
        fusion.remark = "only the shape `shared` has several steps in a pass";
    if (loop->most_steps < 2) fusion.remark = "it has only one step";
    if (!fusion.remark && !reach_fits(&fuser, chain_of(&fuser, 2)))
        fusion.remark = "with one copy, the slabs are too thin for two steps";
    if (fusion.remark) return fusion;

    int wanted = (int)least(request->fuse, loop->most_steps);
    int steps = (int)least(wanted, most(MOST_STAGES / loop->round.kernels.count, 2));
    if (on_host)
        fuse_on_host(&fuser, steps, &fusion);
    else
        fuse_on_device(&fuser, steps, &fusion);
    if (fusion.groups.count > 0 && fusion.groups.items[0].chain->steps < wanted)
        fusion.remark = arena_format(arena, "%d steps do not fit", wanted);
    return fusion;
}

// ---- The kernels of one round

static double merge_on_host(const Fuser *fuser, const Chain *chain, Fusion *fusion) {
    const Target *target = fuser->target;
    const DeviceLimits *limits = &target->limits;
    Group wavefront;
    double time = INFINITY;
    if (!chain_has_parts_on_chip(chain))
        time = estimate_host_nanoseconds(
            chain, 1, wavefront_merge(fuser->arena, fuser->program, fuser->loop, target, &wavefront), limits);
    if (fuser->program->grid.dims > 1 && target->grid_is_known && !chain_obstacle(fuser, chain) &&
        chain_nodes(chain) <= MOST_HOST_NODES) {
        Schedule schedule;
        double share =
            blocks_choose(fuser->arena, chain, target, 0.75 * (double)limits->cache_bytes, &schedule);
        double in_blocks = share * estimate_host_nanoseconds(chain, 1, traits_of(chain).bytes, limits);
        if (in_blocks < (target->request.shape == SHAPE_SHARED ? INFINITY : time)) {
            add_chain(fuser, chain, &schedule, fusion);
            return in_blocks;
        }
    }
    if (!chain_has_parts_on_chip(chain)) VEC_PUSH(fuser->arena, fusion->groups, wavefront);
    return time;
}

// The model makes too little of a halo's cost when there is only one step to share it.
static bool has_thin_halo(const Fuser *fuser, const Routes *routes) {
    const double least_stored = 0.6;
    double stored = 1;
    for (int axis = 0; axis < routes->march; axis++) stored *= routes->schedule.tile[axis];
    return fuser->target->request.fuse ||
           stored >= least_stored * routes_thread_count(routes) * routes_patch_cells(routes);
}

double fusion_merge(Arena *arena, const Program *program, const StepLoop *loop, const Target *target,
                    Group *group) {
    Fuser fuser = {arena, program, loop, target};
    Fusion fusion = {0};
    Routes routes;
    double time = INFINITY;
    if (target->dialect == DIALECT_OMP) {
        time = merge_on_host(&fuser, chain_of(&fuser, 1), &fusion);
    } else if (plan_routes(&fuser, 1, &routes) && !chain_obstacle(&fuser, routes.chain) &&
               has_thin_halo(&fuser, &routes) && is_sensible(&routes)) {
        add_device_group(&fuser, &routes, &fusion);
        time = estimate_merged_nanoseconds(&routes, &target->limits);
    }
    VEC_EACH (made, fusion.groups) *group = *made;
    return time;
}
