// One source file: the helpers that its kernels use, and then the kernels.
#pragma once

#include "backends/print.h"

// Starts as {dialect, {.arena = arena}}.
typedef struct {
    Dialect dialect;
    Text functions;
    bool is_stripped;         // see Printer
    bool is_static;           // C: only this file calls the kernels
    const Spelling *spelling; // NULL for the dialect's own
    const char *templates;    // NULL, or more helpers for the kernels to use
} Unit;

// It fails only on a mistake of lowering.
bool unit_add(Unit *unit, const Function *function, const char *entry, Error *error);
const char *unit_source(const Unit *unit);
