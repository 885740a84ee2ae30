// The kernels of one standalone file, scheduled for arrays that have no padding.
#pragma once

#include "backends/library/library.h"
#include "backends/standalone/interface.h"
#include "backends/unit.h"

typedef struct {
    KernelCode code; // without an entry if the kernel is never launched
    int number;      // among the file's entries
    // GPU: it moves `pack` cells at once, so rows must start and end at whole packs, and it needs periodic
    // axes of `least_cells`.
    int pack, least_cells[MAX_AXES];
    bool fills_padding; // the last pack may reach into it
    bool needs_nvidia;  // in OpenCL
} KernelVariant;

typedef struct {
    KernelVariant general;      // for any grid, arrays and device
    VEC(KernelVariant) quicker; // GPU: the runtime's own schedules, of which the first that applies is taken
    int cell_bytes;
    int plane_bytes, radius; // CPU: blocks of rows are sized by these, unless the first is 0
} StandaloneKernel;

typedef struct {
    Unit unit;
    StandaloneKernel *kernels; // for each of the program's
    VEC(KernelVariant) entries;
} StandaloneKernels;

// Prints the kernels that the interface launches.
bool standalone_kernels_generate(const Interface *interface, Dialect dialect, const LibraryRequest *request,
                                 StandaloneKernels *result, Error *error);
// In functions.c: the host functions that launch them.
const char *standalone_functions(const Interface *interface, const StandaloneKernels *kernels);
