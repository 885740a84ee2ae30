// How much memory traffic a simulation's launches needed.
#include "driver/traffic.h"

#include "core/ir/cost.h"

Statistics statistics_snapshot(Arena *arena, const Program *program, const Simulation *simulation) {
    Statistics statistics = simulation_statistics(simulation);
    int64_t *launches = ARENA_NEW(arena, int64_t, program->kernels.count);
    double *cells = ARENA_NEW(arena, double, program->kernels.count);
    for (int k = 0; k < program->kernels.count; k++) {
        launches[k] = statistics.kernel_launches[k];
        cells[k] = statistics.kernel_cells[k];
    }
    const char **paths = ARENA_NEW(arena, const char *, statistics.path_count);
    for (int i = 0; i < statistics.path_count; i++) paths[i] = arena_format(arena, "%s", statistics.paths[i]);
    statistics.kernel_launches = launches;
    statistics.kernel_cells = cells;
    statistics.paths = paths;
    return statistics;
}

Traffic traffic_between(Arena *arena, const Program *program, const Statistics *before,
                        const Statistics *after) {
    Traffic traffic = {.heaviest_kernel = -1};
    double most = 0;
    for (int k = 0; k < program->kernels.count; k++) {
        double cells = after->kernel_cells[k] - before->kernel_cells[k];
        if (cells == 0) continue;
        KernelCost cost = kernel_cost(program, &program->kernels.items[k], arena);
        double bytes = cells * (cost.bytes_read + cost.bytes_written);
        traffic.bytes += bytes;
        if (bytes > most) {
            most = bytes;
            traffic.heaviest_kernel = k;
        }
    }
    return traffic;
}
