#include "gen/schedule/estimate.h"

#include "core/base/integer.h"

#include <math.h>

enum { WORKING_REGISTERS = 32 }; // for addresses, indices and values on their way

static int estimate_registers(const Routes *routes) {
    int reals = 0;
    VEC_EACH (queue, routes->queues) {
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

static double memory_ns(const Traits *traits, const DeviceLimits *limits) {
    double cells = (double)traits->cells[0] * (double)traits->cells[1] * (double)traits->cells[2];
    return cells * traits->bytes / (target_table(limits)->gpu->bytes_per_ns * limits->compute_units);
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
    double warps = (double)traits->cells[0] * (double)traits->cells[1] * (double)traits->cells[2] /
                   target_table(limits)->lanes;
    double compute = warps * instructions(step, traits, false) * model->issue_ns /
                     (model->schedulers * limits->compute_units);
    return overlapped(step->stages.count * model->launch_ns,
                      overlapped(compute, memory_ns(traits, limits) * model->one_step_traffic));
}
