// One source file: the templates that its kernels need, and then the kernels.
#pragma once

#include "backends/print.h"
#include "gen/schedule/schedule.h"

// Starts as {dialect, {.arena = arena}}.
typedef struct {
    Dialect dialect;
    Text functions;
    Needs needs;
    const Spelling *spelling; // NULL for the dialect's own
} Unit;

// Lowers and prints a chain as the function `code->entry`, and fills in all of `code` but its source.
bool unit_add(Unit *unit, const Chain *chain, const Schedule *schedule, KernelCode *code, Error *error);
const char *unit_source(const Unit *unit);
