// Prints NAME.h: stencil.h's functions, named and typed for one spec.
#pragma once

#include "core/ir/program.h"

const char *library_header(Arena *arena, const Program *program);
