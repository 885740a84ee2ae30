// From a plan's statement trees to its kernels' text.
#pragma once

#include "core/base/text.h"
#include "gen/lower/lower.h"

// Gives each group that has a schedule its entry and source. With no prefix each kernel has a source of its
// own, to compile and cache apart. Otherwise all share one, and their entries start with this C name.
bool print_plan(Arena *arena, Plan *plan, const Function *functions, const char *library_prefix,
                Error *error);
// Each function with its names and comments, and without the helpers.
void dump_functions(Text *text, const Plan *plan, const Function *functions);
