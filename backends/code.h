// From a frozen program to kernel text: schedules are chosen, lowered and printed.
#pragma once

#include "core/base/text.h"
#include "gen/lower/lower.h"
#include "gen/schedule/request.h"

typedef struct {
    Dialect dialect;
    DeviceLimits limits;
    ScheduleRequest schedule;
    // NULL gives each kernel a source of its own, to compile and cache apart. Otherwise all kernels share
    // one source, and their entries start with this C name.
    const char *library_prefix;
} CodeRequest;

// Gives each group that has a schedule its entry and source. The prefix is as in CodeRequest.
bool print_plan(Arena *arena, Plan *plan, const Function *functions, const char *library_prefix,
                Error *error);
// Each function with its names and comments, and without the helpers.
void dump_functions(Text *text, const Plan *plan, const Function *functions);

// A typical device, for code that is generated away from the one it will run on.
DeviceLimits code_default_limits(Dialect dialect);

// Fails, as bad input, if the requested schedule does not fit the device. Call it under arena_protect.
bool code_generate(Arena *arena, const Program *program, const CodeRequest *request, Plan *code,
                   Error *error);
