// Which values in a `write`'s path number its frames, and which tell one series from another.
#pragma once

#include "core/ir/program.h"

// The path without the values that change in the deepest loop.
Template template_of_series(const Program *program, const Template *path, Arena *arena);

// For each slot, the most loops round an instruction that sets it; 0 if only an initialiser does.
int *slot_depths(const Program *program, Arena *arena);
// The path up to its first value that may change once the initialisers have run.
Template template_settled_start(const Program *program, const Template *path, const int *depths,
                                Arena *arena);
