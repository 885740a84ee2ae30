// The predefined names that the language can't state itself. The others are in specs/lib/prelude.stencil.
#pragma once

#include "gen/evaluate/values/scope.h"

// One value for each parameter; NULL for one that was left out.
typedef struct {
    const Value **values;
    int count;
} Arguments;

typedef const Value *BuiltinFunction(Evaluator *ev, const Builtin *self, Arguments arguments);

// Without parameters it is a plain name, worked out wherever it is used.
struct Builtin {
    const char *name, *quoted;
    BuiltinFunction *apply;
    int detail; // tells apart the builtins that share a function
    int required;
    const char *parameters[8];
    bool takes_any_number;
};

#define BUILTIN(called, function, ...)                                                                       \
    { called, "`" called "`", function, .detail = __VA_ARGS__ }

// Each ends with a null name.
extern const Builtin math_builtins[], grid_builtins[], field_builtins[], wall_builtins[];

// Fails if the name is one of the grid's, such as `dx`, which the top level may not hide.
void refuse_grid_name(Evaluator *ev, const Name *name, Range range);

// In algebra.c:
BuiltinFunction builtin_weights, builtin_inverse;
// In data.c:
BuiltinFunction builtin_load;
