// NVRTC, which compiles CUDA text. It needs no GPU.
#pragma once

#include "runtime/devices/cuda_api.h"
#include "runtime/devices/interface.h"

typedef struct {
    int architecture; // 90 for sm_90
    bool ptx;         // rather than a cubin
    bool wide_offsets;
    bool flush_subnormals;
} CudaTarget;

typedef struct {
    NVRTC_FUNCTIONS(DRIVER_MEMBER)
    int major, minor;
    Sha256 identity;
} Nvrtc;

// Takes the newest that is no newer than CUDA `most_major` and can compile for this GPU. It stays loaded, and
// needs no closing. The target becomes a cubin for a GPU that it knows, and PTX for one that is newer.
bool nvrtc_open(Nvrtc *nvrtc, int most_major, int architecture, CudaTarget *target, Error *error);
// In nvrtc_search.c. NULL if no such file is found.
void *nvrtc_load_library(const char *file, int major);

// All that the result depends on, besides the source.
Sha256 nvrtc_hash_target(const Nvrtc *nvrtc, const CudaTarget *target);
// The caller frees `*image`, which ends with a zero that `*bytes` does not count. Several threads may be
// here.
bool nvrtc_compile(const Nvrtc *nvrtc, const char *source, const CudaTarget *target, char **image,
                   size_t *bytes, Error *error);
