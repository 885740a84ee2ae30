// What generated code says about the spec.
#pragma once

#include "core/ir/program.h"

// "step, from heat.stencil:13", safe in a comment.
const char *kernel_title(Arena *arena, const Program *program, const Kernel *kernel);

typedef struct {
    const char *name;    // for name_as_identifier
    const char *formula; // safe in a comment; NULL if the name is the spec's own
} ScalarLabel;

// The spec's name for a scalar, or else one that is made from its formula: dt_over_dx_squared for dt / dx^2.
ScalarLabel scalar_label(Arena *arena, const Program *program, NodeId scalar);
