// From a spec to a frozen program, and from that to its plan for one device.
#pragma once

#include "backends/library/library.h"
#include "gen/evaluate/evaluate.h"
#include "gen/schedule/schedule.h"
#include "runtime/devices/device.h"

// Compiling ends after the phase whose result is dumped.
typedef struct {
    const char *after;
    Text text;
    bool is_done;
} PhaseDump;

// It starts as {0}.
typedef struct {
    bool skip_simplifier; // keeps the arithmetic as it is written
    bool all_in_f64;      // every field and kernel, whatever type the spec gives it
    bool is_standalone;   // its functions take all that their routines read, even in vain, and cannot gather
    PhaseDump *dump;
} CompileOptions;

// The names of the phases in order, and then NULL.
const char *phase_name(int number);

// As options spell it.
const char *precision_label(Precision precision);

extern const DataReader disk_reader;

// All of these allocate from the arena, and their `options` may be NULL.
// A request without a `reader` reads from the disk.
bool compile_spec(Arena *arena, EvaluateRequest request, const CompileOptions *options, Evaluation *result,
                  Error *error);
// The rest of that, for a program that has been evaluated. Its arrays and kernels keep their numbers.
bool compile_passes(Program *program, const CompileOptions *options, Error *error);
// NULL on an error, as when the requested schedule does not fit. `library_prefix` is as for print_plan.
Plan *compile_plan(Arena *arena, const Program *program, Target target, const char *library_prefix,
                   const CompileOptions *options, Error *error);
Plan *compile_library(Arena *arena, const Program *program, const LibraryRequest *request, Dialect dialect,
                      Error *error);
Target device_target(const DeviceInfo *device, ScheduleRequest schedule);

// DIALECT_COUNT for `ref` and `auto`.
static inline Dialect backend_dialect(Backend backend) {
    switch (backend) {
    case BACKEND_OMP: return DIALECT_OMP;
    case BACKEND_CUDA: return DIALECT_CUDA;
    case BACKEND_OPENCL: return DIALECT_OPENCL;
    default: return DIALECT_COUNT;
    }
}

// `*plan` is NULL for `ref`, which needs none.
bool compile_code(Arena *arena, const Program *program, const DeviceInfo *device, ScheduleRequest schedule,
                  const Plan **plan, Error *error);
