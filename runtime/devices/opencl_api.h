// The parts of OpenCL 1.2 that are used. The tests compare them with Khronos's headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier): OpenCL's own tags
typedef struct _cl_platform_id *ClPlatform;
typedef struct _cl_device_id *ClDevice;
typedef struct _cl_context *ClContext;
typedef struct _cl_command_queue *ClQueue;
typedef struct _cl_mem *ClBuffer;
typedef struct _cl_program *ClProgram;
typedef struct _cl_kernel *ClKernel;
typedef struct _cl_event *ClEvent;
// NOLINTEND(bugprone-reserved-identifier)
typedef int32_t ClResult; // 0 is success

// X(our name, Khronos's, value)
#define OPENCL_CONSTANTS(X)                                                                                  \
    X(RESULT_ALLOCATION_FAILURE, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                       \
    X(RESULT_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES, -5)                                                      \
    X(RESULT_OUT_OF_HOST_MEMORY, CL_OUT_OF_HOST_MEMORY, -6)                                                  \
    X(RESULT_BAD_GROUP_SIZE, CL_INVALID_WORK_GROUP_SIZE, -54)                                                \
    X(RESULT_BAD_GROUP_SIDE, CL_INVALID_WORK_ITEM_SIZE, -55)                                                 \
    X(PLATFORM_NAME, CL_PLATFORM_NAME, 0x0902)                                                               \
    X(DEVICE_TYPE, CL_DEVICE_TYPE, 0x1000)                                                                   \
    X(DEVICE_VENDOR, CL_DEVICE_VENDOR_ID, 0x1001)                                                            \
    X(DEVICE_COMPUTE_UNITS, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                             \
    X(DEVICE_GROUP_THREADS, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                           \
    X(DEVICE_LARGEST_BUFFER, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                           \
    X(DEVICE_PARAMETER_BYTES, CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)                                          \
    X(DEVICE_F32, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                        \
    X(DEVICE_CACHE_BYTES, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E)                                           \
    X(DEVICE_MEMORY, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                      \
    X(DEVICE_LOCAL_BYTES, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                  \
    X(DEVICE_NAME, CL_DEVICE_NAME, 0x102B)                                                                   \
    X(DEVICE_DRIVER_VERSION, CL_DRIVER_VERSION, 0x102D)                                                      \
    X(DEVICE_VERSION, CL_DEVICE_VERSION, 0x102F)                                                             \
    X(DEVICE_F64, CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                        \
    X(DEVICE_IS_GPU, CL_DEVICE_TYPE_GPU, 4)                                                                  \
    X(FLOAT_SUBNORMALS, CL_FP_DENORM, 1)                                                                     \
    X(FLOAT_CORRECT_DIVISION, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)                                      \
    X(BUFFER_READ_WRITE, CL_MEM_READ_WRITE, 1)                                                               \
    X(BUFFER_PINNED, CL_MEM_ALLOC_HOST_PTR, 16)                                                              \
    X(MAP_FOR_READING, CL_MAP_READ, 1)                                                                       \
    X(MAP_FOR_WRITING, CL_MAP_WRITE, 2)                                                                      \
    X(PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARY_SIZES, 0x1165)                                                 \
    X(PROGRAM_BINARIES, CL_PROGRAM_BINARIES, 0x1166)                                                         \
    X(PROGRAM_BUILD_LOG, CL_PROGRAM_BUILD_LOG, 0x1183)                                                       \
    X(KERNEL_GROUP_THREADS, CL_KERNEL_WORK_GROUP_SIZE, 0x11B0)

#define OPENCL_ALL_DEVICES 0xFFFFFFFFU
#define OPENCL_QUERY uint32_t, size_t, void *, size_t *
#define OPENCL_EVENTS uint32_t, const ClEvent *, ClEvent *

// X(our name, the symbol, result, parameters)
#define OPENCL_FUNCTIONS(X)                                                                                  \
    X(platforms, clGetPlatformIDs, ClResult, (uint32_t, ClPlatform *, uint32_t *))                           \
    X(platform_info, clGetPlatformInfo, ClResult, (ClPlatform, OPENCL_QUERY))                                \
    X(devices, clGetDeviceIDs, ClResult, (ClPlatform, uint64_t, uint32_t, ClDevice *, uint32_t *))           \
    X(device_info, clGetDeviceInfo, ClResult, (ClDevice, OPENCL_QUERY))                                      \
    X(context_create, clCreateContext, ClContext,                                                            \
      (const intptr_t *, uint32_t, const ClDevice *, void (*)(const char *, const void *, size_t, void *),   \
       void *, ClResult *))                                                                                  \
    X(context_release, clReleaseContext, ClResult, (ClContext))                                              \
    X(queue_create, clCreateCommandQueue, ClQueue, (ClContext, ClDevice, uint64_t, ClResult *))              \
    X(queue_release, clReleaseCommandQueue, ClResult, (ClQueue))                                             \
    X(finish, clFinish, ClResult, (ClQueue))                                                                 \
    X(flush, clFlush, ClResult, (ClQueue))                                                                   \
    X(event_wait, clWaitForEvents, ClResult, (uint32_t, const ClEvent *))                                    \
    X(event_release, clReleaseEvent, ClResult, (ClEvent))                                                    \
    X(map, clEnqueueMapBuffer, void *,                                                                       \
      (ClQueue, ClBuffer, uint32_t, uint64_t, size_t, size_t, OPENCL_EVENTS, ClResult *))                    \
    X(unmap, clEnqueueUnmapMemObject, ClResult, (ClQueue, ClBuffer, void *, OPENCL_EVENTS))                  \
    X(allocate, clCreateBuffer, ClBuffer, (ClContext, uint64_t, size_t, void *, ClResult *))                 \
    X(release, clReleaseMemObject, ClResult, (ClBuffer))                                                     \
    X(fill, clEnqueueFillBuffer, ClResult,                                                                   \
      (ClQueue, ClBuffer, const void *, size_t, size_t, size_t, OPENCL_EVENTS))                              \
    X(read, clEnqueueReadBuffer, ClResult,                                                                   \
      (ClQueue, ClBuffer, uint32_t, size_t, size_t, void *, OPENCL_EVENTS))                                  \
    X(write, clEnqueueWriteBuffer, ClResult,                                                                 \
      (ClQueue, ClBuffer, uint32_t, size_t, size_t, const void *, OPENCL_EVENTS))                            \
    X(copy, clEnqueueCopyBuffer, ClResult,                                                                   \
      (ClQueue, ClBuffer, ClBuffer, size_t, size_t, size_t, OPENCL_EVENTS))                                  \
    X(program_from_source, clCreateProgramWithSource, ClProgram,                                             \
      (ClContext, uint32_t, const char **, const size_t *, ClResult *))                                      \
    X(program_from_binary, clCreateProgramWithBinary, ClProgram,                                             \
      (ClContext, uint32_t, const ClDevice *, const size_t *, const unsigned char **, ClResult *,            \
       ClResult *))                                                                                          \
    X(program_build, clBuildProgram, ClResult,                                                               \
      (ClProgram, uint32_t, const ClDevice *, const char *, void (*)(ClProgram, void *), void *))            \
    X(program_info, clGetProgramInfo, ClResult, (ClProgram, OPENCL_QUERY))                                   \
    X(build_info, clGetProgramBuildInfo, ClResult, (ClProgram, ClDevice, OPENCL_QUERY))                      \
    X(program_release, clReleaseProgram, ClResult, (ClProgram))                                              \
    X(kernel_create, clCreateKernel, ClKernel, (ClProgram, const char *, ClResult *))                        \
    X(kernel_release, clReleaseKernel, ClResult, (ClKernel))                                                 \
    X(kernel_info, clGetKernelWorkGroupInfo, ClResult, (ClKernel, ClDevice, OPENCL_QUERY))                   \
    X(set_argument, clSetKernelArg, ClResult, (ClKernel, uint32_t, size_t, const void *))                    \
    X(launch, clEnqueueNDRangeKernel, ClResult,                                                              \
      (ClQueue, ClKernel, uint32_t, const size_t *, const size_t *, const size_t *, OPENCL_EVENTS))
