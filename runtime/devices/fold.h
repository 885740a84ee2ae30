// Combining a reduction's many partial results on a GPU, so that few have to come to the host.
#pragma once

#include "runtime/devices/interface.h"
#include "runtime/devices/reduce.h"

bool fold_pays(const Kernel *kernel, const Pieces *pieces);

// Takes the first steps of sc_reduce_partials, in a buffer with room for the partials twice. What is left is
// `pieces`, from the byte `*offset` on.
bool fold_partials(Device *device, const Kernel *kernel, const Buffer *partials, Pieces *pieces,
                   int64_t *offset, Error *error);
