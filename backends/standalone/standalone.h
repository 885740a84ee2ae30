// A spec's kernels as plain functions over the caller's own arrays: a header, a Fortran module, and a source
// file for each back end that needs nothing else.
#pragma once

#include "backends/library/library.h"

// It changes the program, which can then no longer run. Call it under arena_protect.
bool standalone_generate(Arena *arena, Program *program, const LibraryRequest *request,
                         GeneratedFiles *library, Error *error);
