// What the two halves of the `opencl` back end share.
#pragma once

#include "runtime/devices/interface.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

// The loader is opened at run time, so that the same binary runs on machines without one.
// clang-format off
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) \
    X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFinish) \
    X(clFlush) X(clWaitForEvents) X(clReleaseEvent) \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clCreateBuffer) \
    X(clReleaseMemObject) X(clEnqueueFillBuffer) X(clEnqueueReadBuffer) \
    X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clCreateProgramWithSource) \
    X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramInfo) \
    X(clGetProgramBuildInfo) X(clReleaseProgram) X(clCreateKernel) \
    X(clReleaseKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) \
    X(clEnqueueNDRangeKernel)
// clang-format on
#define OPENCL_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)

typedef struct {
    OPENCL_FUNCTIONS(OPENCL_MEMBER)
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_mem pinned; // what Device.pinned maps
    cl_event last_move;
    bool divides_correctly;
    bool keeps_own_cache;
    size_t parameter_bytes;
} OpenCl;

bool opencl_check(cl_int result, const char *action, Error *error);

// opencl_kernels.c
bool opencl_build(Device *device, const char *source, bool wide_offsets, void **module, Error *error);
void opencl_unload(Device *device, void *module);
bool opencl_bind(Device *device, void *module, Launch *launch, Error *error);
void opencl_unbind(Device *device, Launch *launch);
bool opencl_launch(Device *device, const Launch *launch, Error *error);
