// From a frozen program to its plan for one device: a schedule for each kernel, and fused groups for loops.
#pragma once

#include "core/ir/plan.h"
#include "gen/schedule/schedule.h"

// The groups lack their code. It fails, as bad input, if the requested schedule does not fit the device.
bool schedule_program(Arena *arena, const Program *program, Target target, Plan *plan, Error *error);
