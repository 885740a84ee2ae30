// The stretches of a program whose stages could share a pass over memory.
#pragma once

#include "core/ir/liveness.h"
#include "core/ir/plan.h"

enum { MOST_KERNELS_IN_ROUND = 32 };

// A loop's body, or some leaves that follow one another, which count as a loop of one round.
typedef struct {
    const Action *action; // a `repeat`, or the body of a routine that may be run many times; else NULL
    int64_t most_steps;   // if the count is a constant, else INT64_MAX
    ActionList leaves;
    Round round;
    const char *obstacle; // NULL, or why its steps cannot be fused
} StepLoop;

typedef VEC(StepLoop) StepLoops;

// Every innermost `repeat` that updates a field, and the routines of kernels and procs.
StepLoops loops_find(Arena *arena, const Program *program);

typedef VEC(ActionList) Stretches;

// The longest rows of stages, assignments and steps' ends that no jump enters or leaves, among those that may
// be run many times. Each starts with a stage, and all its kernels update the whole of one level.
Stretches stretches_find(Arena *arena, const Program *program);

// Makes the round of its leaves, and says if it has an obstacle. `parts` is NULL, or has for each kernel
// those that it gives way to, if any.
void loop_find_round(const Liveness *liveness, const KernelList *parts, StepLoop *loop);

// For each kernel of a plan whose kernels are scheduled, the parts that a longer chain is to take, if any.
KernelList *kernels_in_parts(Arena *arena, const Plan *plan);

// Whether the same groups serve both.
bool loops_are_alike(const Program *program, const StepLoop *a, const StepLoop *b);

// A GPU's fused group cannot write in place, so this adds second buffers for all that such a group may write.
// They take memory only if a group uses them.
void loops_reserve_buffers(Program *program);
