// Which values in a `write`'s path number its frames, and which tell one series from another.
#pragma once

#include "core/program.h"

// The path without the values that change in the deepest loop.
Template template_of_series(const Program *program, const Template *path, Arena *arena);
