// Values at a point, which must lie on the grid.
#pragma once

#include "gen/evaluate/builtins/builtins.h"

BuiltinFunction builtin_on_grid;

// The value with the ghost cells blended in that `sample` needs at this point, which is a list of scalars.
// Interpolating that between the centres, and holding it from the last one to the face, is then exact.
const Value *value_towards_faces(Evaluator *ev, const Value *value, ValueList point);
