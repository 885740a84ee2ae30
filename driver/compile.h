// From a spec to a frozen program, and from that to the code for one device.
#pragma once

#include "core/ir/plan.h"
#include "gen/evaluate/evaluate.h"
#include "gen/passes/passes.h"
#include "gen/schedule/request.h"
#include "runtime/devices/device.h"

// As options spell them.
extern const char *const shape_labels[SHAPE_SHARED + 1];
const char *precision_label(Precision precision);

extern const DataReader disk_reader;

// Call it under arena_protect. A request without a `reader` reads from the disk. `passes` may be NULL.
bool compile_spec(Arena *arena, EvaluateRequest request, const PassOptions *passes, Evaluation *result,
                  Error *error);

// DIALECT_COUNT for `ref` and `auto`.
static inline Dialect backend_dialect(Backend backend) {
    switch (backend) {
    case BACKEND_OMP: return DIALECT_OMP;
    case BACKEND_CUDA: return DIALECT_CUDA;
    case BACKEND_OPENCL: return DIALECT_OPENCL;
    default: return DIALECT_COUNT;
    }
}

// Call it under arena_protect. `*code` is NULL for `ref`, which needs none.
bool compile_code(Arena *arena, const Program *program, const DeviceInfo *device, ScheduleRequest schedule,
                  const Plan **code, Error *error);
