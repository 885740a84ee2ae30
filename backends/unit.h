// One source file: the helpers that its kernels use, and then the kernels.
#pragma once

#include "backends/print.h"
#include "gen/schedule/schedule.h"

// Starts as {dialect, {.arena = arena}}.
typedef struct {
    Dialect dialect;
    Text functions;

    bool is_stripped;         // see tree_name
    bool is_static;           // C: only this file calls the kernels
    const Spelling *spelling; // NULL for the dialect's own
    const char *templates;    // NULL, or more helpers for the kernels to use
} Unit;

// Lowers and prints a chain as the function `code->entry`, and fills in all of `code` but its source.
bool unit_add(Unit *unit, const Chain *chain, const Schedule *schedule, KernelCode *code, Error *error);
// Every helper that the kernels may use, as helpers_add_used takes them.
const char *unit_templates(const Unit *unit);
const char *unit_source(const Unit *unit);
