// What schedules go by on each kind of device: a table of what the kind can do and of its cost model, and the
// limits that a device reports of itself.
#pragma once

#include "core/ir/abi.h"

// Within a dialect, a later kind can run what was scheduled for an earlier one.
typedef enum {
    TARGET_CPU,
    TARGET_CPU_AVX512,
    TARGET_CPU_AVX512_AMD, // whose last cache is much quicker than memory
    TARGET_OPENCL_CPU,
    TARGET_OPENCL_GPU,
    TARGET_OPENCL_NVIDIA, // NVIDIA's own driver, not PoCL or Mesa on its cards
    TARGET_CUDA,
    TARGET_COUNT
} TargetKind;

// Times over the least that the arrays and the arithmetic need.
typedef struct {
    double traffic, work;
} Overheads;

// For one multiprocessor.
typedef struct {
    const char *measured_on;
    int schedulers, registers_per_lane, most_registers;
    int enough_threads; // to cover each other's waits
    double launch_ns, bytes_per_ns;
    double issue_ns;                       // of a warp's instruction, on a scheduler that has enough warps
    double latency_ns;                     // the same when the warp is alone
    double one_cell_latency_ns;            // and when its threads also lack other cells to turn to
    double huge_slowdown;                  // of a kernel that is short of registers
    double straggling;                     // how much longer the work-groups at faces and masks take
    double halo_traffic, one_step_traffic; // over the least that the arrays need
    Overheads parts, sums;  // of one step of parts that stay on the chip, and of those with partial sums
    double fused_sums_work; // over what other fused steps take for the same arithmetic
} GpuModel;

// For one core and one cell.
typedef struct {
    const char *measured_on;
    double instruction_ns, byte_ns;
    double last_cache_byte_ns; // beyond what a byte from the core's own cache takes
    int cores_per_memory;      // more than these share the bandwidth
    bool jams_rows;            // it has the registers to take two rows at a time
} CpuModel;

typedef struct {
    TargetKind kind;
    int compute_units;         // multiprocessors, or threads
    int group_threads;         // the most in one block or work-group
    int shared_bytes;          // the most for one block or work-group
    int64_t cache_bytes;       // CPU: the cache that one core has to itself
    int64_t cache_share_bytes; // CPU: a thread's share of the last cache
    int64_t memory_bytes;      // 0 if unknown
    int64_t free_bytes;        // what other processes left of that when the device was opened; 0 if unknown
    int ranks;                 // that share the grid; 0 for a single process
    int copies;                // of a field that a kernel shifts: 1, 2, or 0 for two if they fit
    Addressing addressing;
} DeviceLimits;

typedef struct {
    bool is_gpu;
    int lanes;                // threads that run in step
    bool has_shuffles;        // those can exchange registers
    bool has_prefetch;        // a kernel can ask the cache for a plane ahead
    bool waits_for_all_loads; // a thread that needs one of its loads waits for the others too
    bool barriers_may_branch; // PoCL gets a barrier under a branch wrong, even if all threads take it
    int parameter_bytes;      // the most that a kernel takes
    const GpuModel *gpu;
    CpuModel cpu;
} TargetTable;

extern const TargetTable target_tables[TARGET_COUNT];

static inline const TargetTable *target_table(const DeviceLimits *limits) {
    return &target_tables[limits->kind];
}

// A modest device, for code that is generated away from the one that it will run on.
DeviceLimits typical_limits(Dialect dialect);
