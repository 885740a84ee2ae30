#include "core/ir/target.h"

// No other GPU has been measured, so all borrow this model. `stencilc tune` measures instead.
static const GpuModel hopper = {
    .measured_on = "NVIDIA H200",
    .schedulers = 4,
    .registers_per_lane = 512,
    .most_registers = 255,
    .enough_threads = 384,
    .launch_ns = 1500,
    .bytes_per_ns = 28,
    .issue_ns = 0.75,
    .latency_ns = 1.6,
    .one_cell_latency_ns = 2.6,
    .huge_slowdown = 1.8,
    .straggling = 0.7,
    .halo_traffic = 1.15,
    .one_step_traffic = 1.1,
    .parts = {.traffic = 1.85, .work = 2.8},
    .sums = {.traffic = 1.3, .work = 2.2},
    .fused_sums_work = 1.3,
};

#define NVIDIA                                                                                               \
    .is_gpu = true, .lanes = 32, .has_shuffles = true, .has_prefetch = true, .waits_for_all_loads = true,    \
    .barriers_may_branch = true, .gpu = &hopper

#define AVX512 .instruction_ns = 0.015, .byte_ns = 0.05, .cores_per_memory = 16, .jams_rows = true

const TargetTable target_tables[TARGET_COUNT] = {
    [TARGET_CPU] = {.cpu = {"AMD EPYC (Zen 3)", .instruction_ns = 0.0375, .byte_ns = 0.05,
                            .cores_per_memory = 16}},
    [TARGET_CPU_AVX512] = {.cpu = {"Intel Xeon, 16 cores", AVX512, .last_cache_byte_ns = 0.05}},
    [TARGET_CPU_AVX512_AMD] = {.cpu = {"the Xeon, but for the last cache of an AMD EPYC (Zen 5)", AVX512}},
    [TARGET_OPENCL_CPU] = {.lanes = 32, .parameter_bytes = 1024, .gpu = &hopper},
    [TARGET_OPENCL_GPU] = {.is_gpu = true, .lanes = 32, .parameter_bytes = 1024, .gpu = &hopper},
    [TARGET_OPENCL_NVIDIA] = {NVIDIA, .parameter_bytes = 1024},
    [TARGET_CUDA] = {NVIDIA, .parameter_bytes = 4096},
};

DeviceLimits typical_limits(Dialect dialect) {
    if (dialect == DIALECT_OMP) return (DeviceLimits){TARGET_CPU, .compute_units = 8, .cache_bytes = 1 << 19};
    if (dialect == DIALECT_CUDA)
        return (DeviceLimits){TARGET_CUDA, .compute_units = 128, .group_threads = 1024,
                              .shared_bytes = 48 << 10};
    return (DeviceLimits){TARGET_OPENCL_GPU, .compute_units = 128, .group_threads = 256,
                          .shared_bytes = 32 << 10};
}
