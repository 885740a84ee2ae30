// Running in one-copy mode, which core/ir/one_copy.h describes. It only chooses regions, and where they go.
#pragma once

#include "io/output.h"
#include "runtime/state/launchers.h"

typedef struct {
    LaunchState *launches;
    bool writes_files;
    bool box_is_in_place; // the last launch left nothing to copy back
} OneCopyState;

// Launches a group whose range is not empty, slab by slab if it slides.
bool one_copy_launch(OneCopyState *state, int group, Error *error);

// The kernel that waits to work this field out for its `write`, or -1. It serves two copies too.
int piecewise_kernel(const OneCopyState *state, int field);
// For a `write` with such fields, whose components in the request have no data.
bool piecewise_write(OneCopyState *state, Outputs *outputs, Arena *arena, const Write *write,
                     const WriteRequest *request, Error *error);
