// Readable listings of programs and plans, and a check of what frozen kernels promise.
#pragma once

#include "core/base/text.h"
#include "core/ir/plan.h"

// The kernels, frozen or not, with a line for each node; and then each routine's tree.
void dump_program(Text *text, const Program *program);
// What the analysis says of each group, and then each routine's instructions.
void dump_plan(Text *text, const Plan *plan);
// How the values of each fused loop travel on a GPU.
void dump_routes(Text *text, const Plan *plan);
// "loop (heat.stencil:13)"
const char *loop_label(Arena *arena, const Program *program, const Action *loop);

// A failure is a fault of the compiler, not of the spec.
bool check_frozen(const Program *program, Arena *scratch, Error *error);
