// What a solver can learn of its operator when compiling.
#pragma once

#include "gen/evaluate/builtins/builtins.h"

BuiltinFunction builtin_apparent_widths, builtin_least_cells;
