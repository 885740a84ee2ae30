// Schedules that were found by search, each for one subject: a kernel or a loop on one grid.
//
// A subject is a hash of the operations and reads, without the values of constants. So a schedule outlives
// changes to the rest of its spec, and serves every loop with the same kernels.
#pragma once

#include "gen/schedule/loops.h"
#include "gen/schedule/schedule.h"

typedef struct {
    uint64_t subject;
    Dialect dialect;
    DeviceLimits limits; // of the device that it was found on
    ScheduleRequest request;
} TunedSchedule;

typedef struct Tuning {
    VEC(TunedSchedule) schedules;
    bool is_on_trial; // so no rival may take the place of its schedules
} Tuning;

uint64_t subject_of_kernel(Arena *arena, const Program *program, const Kernel *kernel);
uint64_t subject_of_loop(Arena *arena, const Program *program, const StepLoop *loop);

// The target, with the request that its tuning has for this subject, if it has one.
Target tuning_for_kernel(Arena *arena, const Program *program, const Kernel *kernel, const Target *target);
Target tuning_for_loop(Arena *arena, const Program *program, const StepLoop *loop, const Target *target);
