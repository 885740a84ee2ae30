// How much memory traffic a simulation's launches needed.
#include "driver/traffic.h"

Statistics statistics_snapshot(Arena *arena, const Program *program, const Simulation *simulation) {
    Statistics statistics = simulation_statistics(simulation);
    double *cells = ARENA_NEW(arena, double, program->kernels.count);
    for (int k = 0; k < program->kernels.count; k++) cells[k] = statistics.kernel_cells[k];
    statistics.kernel_cells = cells;
    return statistics;
}

Traffic traffic_between(Arena *arena, const Program *program, const Statistics *before,
                        const Statistics *after) {
    Traffic traffic = {.kernel_bytes = ARENA_NEW(arena, double, program->kernels.count),
                       .heaviest_kernel = -1};
    double most = 0;
    for (int k = 0; k < program->kernels.count; k++) {
        double cells = after->kernel_cells[k] - before->kernel_cells[k];
        if (cells == 0) continue;
        KernelCost cost = kernel_cost(program, &program->kernels.items[k], arena);
        double bytes = traffic.kernel_bytes[k] = cells * (cost.bytes_read + cost.bytes_written);
        traffic.bytes += bytes;
        if (bytes > most) {
            most = bytes;
            traffic.heaviest_kernel = k;
        }
    }
    return traffic;
}
