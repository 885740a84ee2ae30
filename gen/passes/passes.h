// The passes that freeze a program's kernels; core/ir/kernel.h says what that means.
#pragma once

#include "core/base/text.h"
#include "core/ir/program.h"

// It starts as {0}.
typedef struct {
    bool skip_simplifier;   // keeps the arithmetic as it is written
    bool all_in_f64;        // every field and kernel, whatever type the spec gives it
    const char *dump_after; // a pass's name: the kernels as they then are go to `dump`
    Text *dump;
} PassOptions;

// Allocates from the graph's arena, under its own arena_protect. It adds arrays, kernels, instructions and
// routines; the arrays and kernels that were there keep their numbers. `options` may be NULL.
bool passes_freeze(Program *program, const PassOptions *options, Error *error);

// The passes' names in order, then NULL.
const char *passes_name(int index);

// Appends a readable listing of a kernel, frozen or not.
void dump_kernel(Text *text, const Program *program, const Kernel *kernel);
