// What the two halves of the `opencl` back end share.
#pragma once

#include "runtime/devices/interface.h"
#include "runtime/devices/opencl_api.h"

enum { OPENCL_CONSTANTS(DRIVER_CONSTANT) };

typedef struct {
    OPENCL_FUNCTIONS(DRIVER_MEMBER)
    ClDevice device;
    ClContext context;
    ClQueue queue;
    bool divides_correctly;
    bool keeps_own_cache;
    size_t parameter_bytes;
} OpenCl;

bool opencl_check(ClResult result, const char *action, Error *error);

// opencl_kernels.c
bool opencl_build(Device *device, const char *source, bool wide_offsets, void **module, Error *error);
void opencl_unload(Device *device, void *module);
bool opencl_bind(Device *device, void *module, Launch *launch, Error *error);
void opencl_unbind(Device *device, Launch *launch);
bool opencl_launch(Device *device, Launch *launch, Error *error);
