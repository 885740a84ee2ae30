// The model only has to tell which rivals are worth compiling, since a race has the last word. Merging goes
// through a stretch from its start, and each time takes the row of stages that promises to save the most.
#include "gen/schedule/rivals.h"

#include "core/base/integer.h"
#include "gen/schedule/estimate.h"
#include "gen/schedule/fusion.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/tuning.h"

#include <math.h>
#include <string.h>

// The search ends after it has traced so many nodes, which takes about a tenth of a second.
enum { MOST_TRACED = 400000 };
// With fewer loads, of one array if it is light and else in all, a kernel gains nothing from exchanging them.
enum { LEAST_LIGHT_LOADS = 20, LEAST_HEAVY_LOADS = 48, MOST_RESHAPED_NODES = 3000 };
enum { LEAST_CROWDED_GUARDS = 8 };
// In units of the time that the model gives the stages as they are.
static const double worth_merging = 1.05, worth_keeping_whole = 1.35;

typedef struct {
    Arena *arena;
    Plan *plan;
    const Target *target;
    Liveness liveness;
    KernelList *parts_taken, *parts_possible; // by kernel
    int traced;
} Scout;

typedef struct {
    Group group;
    double saving; // in nanoseconds
} Merger;

static bool is_forced(const Scout *scout) {
    return scout->target->request.fuse > 1;
}

static bool wants_rivals(const Target *target) {
    const ScheduleRequest *request = &target->request;
    if (request->fuse == 1 || target->limits.addressing.slabs) return false;
    bool has_model = target->dialect == DIALECT_OMP || target_table(&target->limits)->is_gpu;
    return request->fuse || request->shape == SHAPE_SHARED || (request->shape == SHAPE_AUTO && has_model);
}

bool rivals_can_race(const Program *program, const Target *target, int level) {
    return level == 0 && wants_rivals(target) &&
           level_has_cells_to_race(program, program->grid.known_cells, level);
}

static Group *add_single_rival(const Scout *scout, const Chain *chain, Schedule schedule) {
    Schedule *kept = ARENA_NEW(scout->arena, Schedule, 1);
    *kept = schedule;
    VEC_PUSH(scout->arena, scout->plan->groups, (Group){chain, kept, .is_rival = true});
    return &scout->plan->groups.items[scout->plan->groups.count - 1];
}

// ---- Merging

static double time_one_by_one(const Scout *scout, ActionList leaves) {
    double time = 0;
    VEC_EACH (leaf, leaves) {
        KernelList launches = plan_launches_at(scout->plan, *leaf);
        VEC_EACH (kernel, launches) {
            const Group *group = &scout->plan->groups.items[*kernel];
            if (kernel_covers_grid(group_kernel(group)))
                time += estimate_kernel_nanoseconds(group->chain, &scout->target->limits);
        }
    }
    return time;
}

// A merger takes any second buffer for its own results, so it cannot leave a box in one, or find it there.
static bool is_copy_back(const Program *program, const Action *leaf) {
    return leaf && leaf->kind == ACTION_STAGE && program->kernels.items[leaf->kernel].copies_back;
}

// False if no longer row could be merged either.
static bool try_merging(Scout *scout, ActionList leaves, const KernelList *parts, Merger *best) {
    const Program *program = scout->liveness.program;
    if (is_copy_back(program, leaves.items[0])) return false;
    if (is_copy_back(program, leaves.items[leaves.count - 1]->next)) return true;
    StepLoop row = {.most_steps = 1, .leaves = leaves};
    loop_find_round(&scout->liveness, parts, &row);
    if (row.obstacle || scout->traced > MOST_TRACED) return false;
    int storing = 0, covering = 0;
    VEC_EACH (kernel, row.round.kernels) {
        storing += program->kernels.items[*kernel].stores.count > 0;
        covering += kernel_covers_grid(&program->kernels.items[*kernel]);
        scout->traced += chain_nodes(scout->plan->groups.items[*kernel].chain);
    }
    int leaf_stages = 0;
    bool is_merged_already = false;
    VEC_EACH (leaf, leaves) {
        if ((*leaf)->kind != ACTION_STAGE) continue;
        is_merged_already = ++leaf_stages == 1 && program->kernels.items[(*leaf)->kernel].parts_stay_on_chip;
    }
    if (is_merged_already || (is_forced(scout) ? storing : covering) < 2) return true;
    Group group = {0};
    double time = fusion_merge(scout->arena, program, &row, scout->target, &group);
    double saving = is_forced(scout) ? storing : worth_merging * time_one_by_one(scout, leaves) - time;
    if (isinf(time)) return false;
    // Stages that cost nothing by the model, such as thin boxes, ride along.
    if (saving > 0 && saving >= best->saving) {
        *best = (Merger){group, saving};
        best->group.leaves = leaves;
    }
    return true;
}

// ---- Thin boxes that ride along

// No work-group may then need another's results, or overwrite what another reads.
static bool keeps_to_own_cells(const Chain *chain) {
    VEC_EACH (version, chain->versions)
        if ((version->producer != FROM_MEMORY || version->in_place) &&
            (version->is_read_off_stencil || memcmp(&version->reach, &(Halo){0}, sizeof(Halo)) != 0))
            return false;
    VEC_EACH (stage, chain->stages)
        if (stage->kernel->precision != chain->precision ||
            (stage->box == BOX_SPARSE) != (stage > chain->stages.items))
            return false;
    return true;
}

static bool two_groups_fit(const Scout *scout, const Group *group) {
    Routes routes = routes_plan(scout->arena, group->chain, group->schedule);
    return 2 * routes_thread_count(&routes) <= estimate_resident_threads(&routes);
}

// The stretch's first stage with as many riders as it can take; no chain if it can take none.
static Group with_riders(const Scout *scout, ActionList stretch) {
    const Program *program = scout->liveness.program;
    const Group *own = &scout->plan->groups.items[stretch.items[0]->kernel];
    Group group = {0};
    if (scout->target->dialect == DIALECT_OMP || !own->schedule || own->schedule->parts ||
        kernel_has_any_box(group_kernel(own)))
        return group;
    for (int end = 2; end <= stretch.count; end++) {
        if (stretch.items[end - 1]->kind != ACTION_STAGE) continue;
        StepLoop row = {.most_steps = 1, .leaves = {stretch.items, end, end}};
        loop_find_round(&scout->liveness, NULL, &row);
        const Chain *chain =
            row.obstacle ? NULL : chain_of_rounds(scout->arena, program, &row.round, 1, STORED_IN_PLACE);
        if (!chain || !keeps_to_own_cells(chain) || !fusion_parameters_fit(chain, &scout->target->limits))
            break;
        Schedule *schedule = ARENA_NEW(scout->arena, Schedule, 1);
        *schedule = *own->schedule;
        schedule->riders = chain->stages.count - 1;
        // Riders are seldom run, and must not take the registers that let a second work-group in.
        if (schedule->shape == SHAPE_COLUMN && !schedule->resident && two_groups_fit(scout, own))
            schedule->resident = 2;
        if (schedule->riders) group = (Group){chain, schedule, .leaves = row.leaves};
    }
    return group;
}

// ---- Stretches

// Returns true if its last stage has got a rival.
static bool merge_stretch(Scout *scout, ActionList stretch) {
    bool is_merged = false;
    for (int first = 0; first < stretch.count; first++) {
        if (stretch.items[first]->kind != ACTION_STAGE) continue;
        Merger best = {0};
        // A kernel that is quicker whole may still be quicker in parts that stay on the chip.
        bool goes_on = true, goes_on_in_parts = true, differs = false;
        for (int end = first + 1; end <= stretch.count && (goes_on || (differs && goes_on_in_parts)); end++) {
            const Action *last = stretch.items[end - 1];
            if (last->kind != ACTION_STAGE) continue;
            ActionList leaves = {stretch.items + first, end - first, end - first};
            differs |= scout->parts_possible[last->kernel].count != scout->parts_taken[last->kernel].count;
            goes_on = goes_on && try_merging(scout, leaves, scout->parts_taken, &best);
            if (differs)
                goes_on_in_parts =
                    goes_on_in_parts && try_merging(scout, leaves, scout->parts_possible, &best);
        }
        // Riders alone are better off in place than in a merger, which copies the whole of what they change.
        int left = stretch.count - first;
        Group ridden = with_riders(scout, (ActionList){stretch.items + first, left, left});
        if (ridden.leaves.count >= best.group.leaves.count) best.group = ridden;
        is_merged = best.group.chain;
        if (!is_merged) continue;
        best.group.is_rival = true;
        VEC_PUSH(scout->arena, scout->plan->groups, best.group);
        first += best.group.leaves.count - 1;
    }
    return is_merged;
}

// ---- Other forms of one kernel

// Whether the caches or a march serve many neighbours better depends on more than the model knows.
static bool may_gain_from_exchanges(const Chain *chain) {
    Traits traits = traits_of(chain);
    return traits.dims > 1 && chain_nodes(chain) <= MOST_RESHAPED_NODES &&
           (traits.light ? traits.array_loads >= LEAST_LIGHT_LOADS
                         : traits.loads >= LEAST_HEAVY_LOADS && traits.array_loads > 1);
}

// The rules of a mask are seldom run, but CUDA's compiler gives every thread the registers that they could
// use.
static bool may_gain_from_crowding(const Scout *scout, const Chain *chain) {
    const Stage *stage = &chain->stages.items[0];
    return scout->target->dialect == DIALECT_CUDA && !traits_of(chain).light &&
           stage->kernel->near_mask != NO_NODE && stage->cost.guards >= LEAST_CROWDED_GUARDS &&
           chain->precision == PRECISION_F32;
}

static void add_shape(const Scout *scout, const Chain *chain, ScheduleRequest request, int resident_threads) {
    Target other = *scout->target;
    other.request = request;
    Routes routes = tiling_choose(scout->arena, chain, &other);
    routes.schedule.resident = resident_threads / routes_thread_count(&routes);
    if (tiling_fits(&routes, &other.limits) &&
        routes_thread_count(&routes) <= estimate_resident_threads(&routes))
        add_single_rival(scout, chain, routes.schedule);
}

// The tile of merged parts is made for two work-groups to run at once, which their registers may prevent.
static void crowd_parts(const Scout *scout, int kernel) {
    const Group *own = &scout->plan->groups.items[kernel];
    if (scout->target->dialect != DIALECT_CUDA || !own->schedule || !own->schedule->parts ||
        chain_has_partial_sums(own->schedule->parts))
        return;
    Schedule crowded = *own->schedule;
    crowded.resident = 2;
    add_single_rival(scout, own->chain, crowded);
}

static void reshape(const Scout *scout, int kernel) {
    const Chain *chain = scout->plan->groups.items[kernel].chain;
    const Schedule *own = scout->plan->groups.items[kernel].schedule;
    if (!own || !kernel_covers_grid(chain->stages.items[0].kernel)) return;
    // The plain form is a rival of those that tiling.c takes to be quicker.
    bool is_light = traits_of(chain).light;
    if (is_light ? own->shape == SHAPE_SHARED : own->patch[0] > 1 && traits_of(chain).widest > 2)
        add_shape(scout, chain, (ScheduleRequest){.shape = SHAPE_GLOBAL}, 0);
    if (is_light && own->shape == SHAPE_SHARED)
        add_shape(scout, chain, (ScheduleRequest){.shape = SHAPE_COLUMN}, 0);
    if (own->shape != SHAPE_GLOBAL) return;
    if (may_gain_from_exchanges(chain))
        add_shape(scout, chain, (ScheduleRequest){.shape = SHAPE_SHARED}, 0);
    else if (may_gain_from_crowding(scout, chain))
        add_shape(scout, chain, (ScheduleRequest){.shape = SHAPE_GLOBAL}, CROWDED_THREADS);
}

static void keep_whole(const Scout *scout, int kernel) {
    Chain *chain = ARENA_NEW(scout->arena, Chain, 1);
    *chain = *scout->plan->groups.items[kernel].chain;
    chain->program = scout->liveness.program;
    Schedule schedule;
    Error does_not_fit;
    if (worth_keeping_whole * estimate_parts_share(scout->plan, kernel, &scout->target->limits) > 1 &&
        schedule_choose(scout->arena, chain, scout->target, &schedule, &does_not_fit))
        add_single_rival(scout, chain, schedule);
}

// A shape that the user or `tune` has chosen stays.
static bool may_reshape(const Scout *scout, int kernel) {
    const Program *program = scout->plan->program;
    ScheduleRequest request =
        tuning_for_kernel(scout->arena, program, &program->kernels.items[kernel], scout->target).request;
    return scout->target->dialect != DIALECT_OMP && request_leaves_shape_free(&request) && !request.resident;
}

static void add_other_forms(const Scout *scout, ActionList stretch, bool *is_done) {
    VEC_EACH (leaf, stretch) {
        KernelList launches = plan_launches_at(scout->plan, *leaf);
        if (launches.count == 0 || is_done[(*leaf)->kernel]) continue;
        is_done[(*leaf)->kernel] = true;
        bool is_merged = scout->plan->program->kernels.items[(*leaf)->kernel].parts_stay_on_chip;
        if (scout->parts_taken[(*leaf)->kernel].count && !is_merged) keep_whole(scout, (*leaf)->kernel);
        if (!may_reshape(scout, (*leaf)->kernel)) continue;
        VEC_EACH (launch, launches) (is_merged ? crowd_parts : reshape)(scout, *launch);
    }
}

// ---- Reductions that ride along

static int joint_of(const Program *program, int store, int reduction) {
    VEC_EACH (kernel, program->kernels)
        if (kernel->joins.count && kernel->joins.items[0] == store && kernel->joins.items[1] == reduction)
            return (int)(kernel - program->kernels.items);
    return -1;
}

// Ranks combine a reduction plane by plane, in launches that could not also wait for halos.
static void add_rider(const Scout *scout, ActionList stretch) {
    int last = stretch.count - 1;
    while (stretch.items[last]->kind == ACTION_STEP) last--;
    const Action *store = stretch.items[last],
                 *reduction = action_next_in_line(stretch.items[stretch.count - 1]);
    if (scout->plan->addressing.windows || store->kind != ACTION_STAGE ||
        scout->parts_taken[store->kernel].count || !reduction || reduction->kind != ACTION_STAGE)
        return;
    int joint = joint_of(scout->plan->program, store->kernel, reduction->kernel);
    if (joint < 0) return;
    const Chain *chain = scout->plan->groups.items[joint].chain;
    Schedule schedule;
    Error never;
    if (!schedule_choose(scout->arena, chain, scout->target, &schedule, &never)) return;
    ActionList *leaves = &add_single_rival(scout, chain, schedule)->leaves;
    for (; last < stretch.count; last++) VEC_PUSH(scout->arena, *leaves, stretch.items[last]);
    VEC_PUSH(scout->arena, *leaves, reduction);
}

// ---- Where to look

static bool is_fused_already(const Plan *plan, const Action *leaf) {
    for (const Action *around = leaf->parent; around; around = around->parent) {
        const Group *fused = plan_deepest_group(plan, around);
        if (fused && !fused->is_rival) return true;
    }
    return false;
}

void rivals_add(Arena *arena, Plan *plan, const Program *slab, const Target *target) {
    if (!wants_rivals(target) || (target->request.tuning && target->request.tuning->is_on_trial)) return;
    int count = slab->kernels.count;
    Scout scout = {arena,
                   plan,
                   target,
                   liveness_start(arena, slab),
                   kernels_in_parts(arena, plan),
                   .parts_possible = ARENA_NEW(arena, KernelList, count)};
    // A wavefront launches its stages' own kernels, so on a CPU it has only those.
    for (int k = 0; k < count; k++)
        scout.parts_possible[k] =
            target->dialect == DIALECT_OMP ? scout.parts_taken[k] : slab->kernels.items[k].parts;
    bool *has_other_forms = ARENA_NEW(arena, bool, count);
    Stretches stretches = stretches_find(arena, slab);
    VEC_EACH (stretch, stretches) {
        bool is_raced =
            rivals_can_race(plan->program, target, slab->kernels.items[stretch->items[0]->kernel].level);
        if (is_fused_already(plan, stretch->items[0])) continue;
        if ((is_raced || is_forced(&scout)) && !merge_stretch(&scout, *stretch)) add_rider(&scout, *stretch);
        if (is_raced) add_other_forms(&scout, *stretch, has_other_forms);
    }
    // Points that lie in order need not take turns. No stretch has them, since their kernels do not merge.
    for (int k = 0; k < count; k++)
        if (scout.parts_taken[k].count && level_is_list(slab, slab->kernels.items[k].level))
            keep_whole(&scout, k);
}
