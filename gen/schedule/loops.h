// The loops of a program whose steps could share a pass over memory.
#pragma once

#include "core/ir/plan.h"

typedef struct {
    const Action *action; // a `repeat`, or the body of a routine that may be run many times
    int64_t most_steps;   // if the count is a constant, else INT64_MAX
    ActionList leaves;
    Round round;
    const char *obstacle; // NULL, or why its steps cannot be fused
} StepLoop;

typedef VEC(StepLoop) StepLoops;

// Every innermost `repeat` that updates a field, and the routines of kernels and procs.
StepLoops loops_find(Arena *arena, const Program *program);

// Whether the same groups serve both.
bool loops_are_alike(const StepLoop *a, const StepLoop *b);

// A GPU's fused group cannot write in place, so this adds second buffers for all that such loops write.
// They take memory only if a group uses them.
void loops_reserve_buffers(Program *program);
