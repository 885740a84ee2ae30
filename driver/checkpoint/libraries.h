// The library text that a checkpoint goes on with.
//
// A checkpoint carries the libraries that its run saw, and they take the place of the built-in ones. Those of
// the first release carry none. They go on with the built-in ones, but first finish any call that they lie in
// with that release's procs.
#pragma once

#include "driver/checkpoint/terms.h"

// Adds each carried library that is not the built-in one.
bool libraries_read(Arena *arena, Manifest *manifest, Resumption *resumption, Error *error);
// Returns true if the place is in one of the first release's procs. The spec must then be compiled again.
bool libraries_add_former_procs(Arena *arena, const Terms *terms, Manifest *manifest, Resumption *resumption);
// What to tell the user if any step of the run was or will be taken with another library, or NULL.
const char *libraries_warning(Arena *arena, const Terms *terms, Manifest *manifest,
                              const Resumption *resumption);
