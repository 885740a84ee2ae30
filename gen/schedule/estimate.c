// The constants are fitted to the devices in docs/reference/performance.md, for one multiprocessor.
#include "gen/schedule/estimate.h"

#include "core/base/integer.h"

#include <math.h>

enum { SCHEDULERS = 4, REGISTERS_PER_LANE = 512, MOST_REGISTERS = 255, WORKING_REGISTERS = 32 };

static const double launch_ns = 1500, bytes_per_ns = 28;
static const double issue_ns = 0.75; // a warp's instruction, on a scheduler that has enough warps
// The same when the warp is alone. Several cells a thread give it independent instructions.
static const double one_cell_latency_ns = 2.6, latency_ns = 1.6;
// Groups at faces and masks take this much longer, and the launch waits for the last of them.
static const double straggling = 0.7;
static const double halo_traffic = 1.15, one_step_traffic = 1.1;

int estimate_registers(const Routes *routes) {
    int reals = 0;
    VEC_EACH (queue, routes->queues) {
        bool overlaps = queue->is_early && routes->schedule.fetch == FETCH_A_TURN_EARLY;
        reals +=
            __builtin_popcount(queue->used) * (queue->newest - queue->oldest + overlaps + routes->one_cell);
    }
    int held = routes->chain->precision == PRECISION_F64 ? 2 * reals : reals;
    return (int)most(held * 11 / 10 + WORKING_REGISTERS, routes->one_cell ? held * 37 / 20 : 0);
}

int estimate_resident_threads(int registers) {
    return registers > MOST_REGISTERS
               ? 0
               : REGISTERS_PER_LANE / (int)most(registers, 1) * SCHEDULERS * WARP_LANES;
}

// For one cell and step. A thread with one cell shares no addresses, loads or exchanges between cells.
static double instructions(const Chain *chain, const Traits *traits, bool one_cell) {
    double arithmetic = traits->instructions * (chain->precision == PRECISION_F64 ? 2 : 1);
    return one_cell ? 1.2 * (arithmetic + 3 * traits->arrays) : arithmetic + 0.15 * traits->loads + 1;
}

static double memory_ns(const Traits *traits, const DeviceLimits *limits) {
    double cells = (double)traits->cells[0] * (double)traits->cells[1] * (double)traits->cells[2];
    return cells * traits->bytes / (bytes_per_ns * limits->compute_units);
}

// Arithmetic and traffic hide each other, but not wholly.
static double overlapped(double a, double b) {
    return cbrt(a * a * a + b * b * b);
}

double estimate_nanoseconds(const Routes *routes, const Traits *traits, const DeviceLimits *limits) {
    const int *tile = routes->schedule.tile;
    double groups = 1;
    for (int axis = 0; axis < MAX_AXES; axis++) groups *= (double)ceil_div(traits->cells[axis], tile[axis]);
    int warps = (int)ceil_div(routes_thread_count(routes), WARP_LANES);
    int fitting = estimate_resident_threads(estimate_registers(routes)) / WARP_LANES / warps;
    double resident = fmax(fitting, 1);
    double turns = tile[routes->march] + routes->last_turn - routes->first_turn + 1;
    double each = turns * routes->chain->steps * routes_patch_cells(routes) *
                  instructions(routes->chain, traits, routes->one_cell);
    double per_unit = ceil(groups / limits->compute_units);
    double tail = straggling * fmin(per_unit, resident);
    double alone =
        (routes->one_cell ? one_cell_latency_ns : latency_ns) * (fmax(per_unit / resident, 1) + straggling);
    double compute = each * fmax(alone, issue_ns * (per_unit + tail) * warps / SCHEDULERS);
    double repeated = 1 + (turns / tile[routes->march] - 1) / 2;
    return launch_ns + overlapped(compute, memory_ns(traits, limits) * halo_traffic * repeated);
}

double estimate_unfused_nanoseconds(const Chain *step, const Traits *traits, const DeviceLimits *limits) {
    double warps =
        (double)traits->cells[0] * (double)traits->cells[1] * (double)traits->cells[2] / WARP_LANES;
    double compute =
        warps * instructions(step, traits, false) * issue_ns / (SCHEDULERS * limits->compute_units);
    return overlapped(step->stages.count * launch_ns,
                      overlapped(compute, memory_ns(traits, limits) * one_step_traffic));
}
