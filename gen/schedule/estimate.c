#include "gen/schedule/estimate.h"

#include "core/base/integer.h"

#include <math.h>

enum { WORKING_REGISTERS = 32 }; // for addresses, indices and values on their way

enum { LEAN_WORKING_REALS = 34 }; // for each cell of a lean patch

// A lean patch has all its next plane under way, and its stages hand on too much for that to be counted.
static int lean_patch_reals(const Routes *routes) {
    int reals = LEAN_WORKING_REALS * routes_patch_cells(routes);
    VEC_EACH (queue, routes->queues)
        reals += __builtin_popcount(queue->used) * (queue->newest - queue->oldest + queue->is_early);
    return reals;
}

static int estimate_registers(const Routes *routes) {
    if (routes_has_lean_patches(routes))
        return lean_patch_reals(routes) * (routes->chain->precision == PRECISION_F64 ? 2 : 1);
    int reals = 0;
    VEC_EACH (queue, routes->queues) {
        // What a first part publishes at once is gone before the next part needs registers.
        int producer = routes->chain->versions.items[queue->version].producer;
        if (producer != FROM_MEMORY && queue->newest == queue->oldest &&
            kernel_stays_on_chip(routes->chain->program, routes->chain->stages.items[producer].kernel))
            continue;
        bool overlaps = queue->is_early && routes->schedule.fetch == FETCH_A_TURN_EARLY;
        reals +=
            __builtin_popcount(queue->used) * (queue->newest - queue->oldest + overlaps + routes->one_cell);
    }
    int held = routes->chain->precision == PRECISION_F64 ? 2 * reals : reals;
    return (int)most(held * 11 / 10 + WORKING_REGISTERS,
                     routes->one_cell ? held * 37 / 20 : WORKING_REGISTERS);
}

int estimate_resident_threads(const Routes *routes) {
    const TargetTable *table = routes->schedule.table;
    int registers = estimate_registers(routes);
    if (registers > table->gpu->most_registers) return 0;
    return table->gpu->registers_per_lane / registers * table->gpu->schedulers * table->lanes;
}

// For one cell and step. A thread with one cell shares no addresses, loads or exchanges between cells.
static double instructions(const Chain *chain, const Traits *traits, bool one_cell) {
    double arithmetic = traits->instructions * (chain->precision == PRECISION_F64 ? 2 : 1);
    return one_cell ? 1.2 * (arithmetic + 3 * traits->arrays) : arithmetic + 0.15 * traits->loads + 1;
}

static double cells_in(const Traits *traits) {
    return (double)traits->cells[0] * (double)traits->cells[1] * (double)traits->cells[2];
}

static double memory_ns(const Traits *traits, const DeviceLimits *limits) {
    return cells_in(traits) * traits->bytes /
           (target_table(limits)->gpu->bytes_per_ns * limits->compute_units);
}

// Arithmetic and traffic hide each other, but not wholly.
static double overlapped(double a, double b) {
    return cbrt(a * a * a + b * b * b);
}

double estimate_nanoseconds(const Routes *routes, const Traits *traits, const DeviceLimits *limits) {
    const GpuModel *model = target_table(limits)->gpu;
    const int *tile = routes->schedule.tile;
    double groups = 1;
    for (int axis = 0; axis < MAX_AXES; axis++) groups *= (double)ceil_div(traits->cells[axis], tile[axis]);
    int warps = (int)ceil_div(routes_thread_count(routes), target_table(limits)->lanes);
    int fitting = estimate_resident_threads(routes) / target_table(limits)->lanes / warps;
    double resident = fmax(fitting, 1);
    double turns = tile[routes->march] + routes->last_turn - routes->first_turn + 1;
    double each = turns * routes->chain->steps * routes_patch_cells(routes) *
                  instructions(routes->chain, traits, routes->one_cell);
    if (chain_has_partial_sums(routes->chain)) each *= model->fused_sums_work;
    double per_unit = ceil(groups / limits->compute_units);
    double tail = model->straggling * fmin(per_unit, resident);
    double alone = (routes->one_cell ? model->one_cell_latency_ns : model->latency_ns) *
                   (fmax(per_unit / resident, 1) + model->straggling);
    double compute = each * fmax(alone, model->issue_ns * (per_unit + tail) * warps / model->schedulers);
    double repeated = 1 + (turns / tile[routes->march] - 1) / 2;
    return model->launch_ns + overlapped(compute, memory_ns(traits, limits) * model->halo_traffic * repeated);
}

double estimate_unfused_nanoseconds(const Chain *step, const Traits *traits, const DeviceLimits *limits) {
    const GpuModel *model = target_table(limits)->gpu;
    double warps = cells_in(traits) / target_table(limits)->lanes;
    double compute = warps * instructions(step, traits, false) * model->issue_ns /
                     (model->schedulers * limits->compute_units);
    const Overheads *over = chain_has_partial_sums(step) ? &model->sums : &model->parts;
    if (chain_has_parts_on_chip(step))
        return model->launch_ns + fmax(over->work * compute, over->traffic * memory_ns(traits, limits));
    return overlapped(step->stages.count * model->launch_ns,
                      overlapped(compute, memory_ns(traits, limits) * model->one_step_traffic));
}

// ---- Ways to do one step

// `load_work` is what a load costs, where node_work has that of a GPU's thread with one cell.
static double work_of(const Chain *chain, double load_work) {
    double work = 0;
    VEC_EACH (stage, chain->stages)
        if (stage->box != BOX_SPARSE) work += stage->cost.work + (load_work - LOAD_WORK) * stage->cost.loads;
    return work;
}

double estimate_host_nanoseconds(const Chain *chain, double repeats, double bytes,
                                 const DeviceLimits *limits) {
    const CpuModel *model = &target_table(limits)->cpu;
    Traits traits = traits_of(chain);
    double threads = limits->compute_units, lanes = chain->precision == PRECISION_F64 ? 2 : 1;
    double compute = repeats * work_of(chain, 1) * lanes * model->instruction_ns;
    return cells_in(&traits) *
           (compute + bytes * model->byte_ns * fmax(threads / model->cores_per_memory, 1)) / threads;
}

double estimate_kernel_nanoseconds(const Chain *kernel, const DeviceLimits *limits) {
    const GpuModel *model = target_table(limits)->gpu;
    Traits traits = traits_of(kernel);
    if (!model) return estimate_host_nanoseconds(kernel, 1, traits.bytes, limits);
    double work =
        work_of(kernel, traits.light ? 1 : LOAD_WORK) * (kernel->precision == PRECISION_F64 ? 2 : 1);
    if (traits_are_huge(&traits)) work *= model->huge_slowdown;
    double compute = cells_in(&traits) / target_table(limits)->lanes * work * model->issue_ns /
                     (model->schedulers * limits->compute_units);
    return overlapped(compute, memory_ns(&traits, limits) * model->one_step_traffic);
}

double estimate_parts_share(const Plan *plan, int kernel, const DeviceLimits *limits) {
    double time = 0;
    VEC_EACH (part, plan->program->kernels.items[kernel].parts)
        time += estimate_kernel_nanoseconds(plan->groups.items[*part].chain, limits);
    return time / estimate_kernel_nanoseconds(plan->groups.items[kernel].chain, limits);
}

double estimate_merged_nanoseconds(const Routes *routes, const DeviceLimits *limits) {
    Traits traits = traits_of(routes->chain);
    traits.instructions = (int)work_of(routes->chain, routes->one_cell ? 1 : 0.25);
    traits.bytes = chain_bytes(routes->chain);
    return estimate_nanoseconds(routes, &traits, limits) - target_table(limits)->gpu->launch_ns;
}
