#include "runtime/ranks/staging.h"

#include "runtime/devices/cuda_api.h"
#include "runtime/devices/opencl.h"

#include <dlfcn.h>
#include <stdlib.h>

// ---- CUDA: copies have a stream of their own, so that they run beside the kernels

enum { CUDA_STAGING_CONSTANTS(DRIVER_CONSTANT) };

typedef struct {
    Staging base;
    CUDA_STAGING_FUNCTIONS(DRIVER_MEMBER)
    CudaStream stream;
} CudaStaging;

#define DRIVER_TABLE CudaStaging
static const DriverSymbol cuda_symbols[] = {CUDA_STAGING_FUNCTIONS(DRIVER_SYMBOL){0}};

static bool cuda_check(CudaResult result, const char *action, Error *error) {
    return result == 0 || error_set(error, STATUS_SYSTEM, "CUDA failed to %s (error %u)", action, result);
}

// The device has loaded the driver and made its context current.
static bool cuda_open(Staging *staging, Error *error) {
    CudaStaging *cuda = (CudaStaging *)staging;
    return driver_find_symbols(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), "NVIDIA's driver", cuda_symbols,
                               cuda, error) &&
           cuda_check(cuda->stream_create(&cuda->stream, STREAM_NON_BLOCKING), "make a stream", error) &&
           cuda_check(cuda->pin(&staging->memory, staging->bytes), "pin memory for halos", error);
}

static void cuda_close(Staging *staging) {
    const CudaStaging *cuda = (CudaStaging *)staging;
    if (staging->memory) cuda->unpin(staging->memory);
    if (cuda->stream) cuda->stream_destroy(cuda->stream);
}

static bool cuda_move(Staging *staging, const Buffer *view, void *host, bool to_host, Error *error) {
    const CudaStaging *cuda = (CudaStaging *)staging;
    CudaPointer planes = (CudaPointer)(uintptr_t)view->handle;
    return cuda_check(to_host ? cuda->read(host, planes, view->bytes, cuda->stream)
                              : cuda->write(planes, host, view->bytes, cuda->stream),
                      "copy a halo", error);
}

static bool cuda_wait(Staging *staging, Error *error) {
    const CudaStaging *cuda = (CudaStaging *)staging;
    return cuda_check(cuda->stream_finish(cuda->stream), "copy a halo", error);
}

static const StagingOps cuda_staging = {sizeof(CudaStaging), cuda_open, cuda_close, cuda_move, cuda_wait};

// ---- OpenCL: copies share the kernels' queue, since two queues must not use one buffer at once

typedef struct {
    Staging base;
    cl_mem pinned;
    cl_event last_move;
} OpenClStaging;

static bool opencl_open(Staging *staging, Error *error) {
    OpenClStaging *own = (OpenClStaging *)staging;
    const OpenCl *cl = staging->device->state;
    cl_int result = 0;
    own->pinned = cl->clCreateBuffer(cl->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, staging->bytes,
                                     NULL, &result);
    if (result == 0)
        staging->memory = cl->clEnqueueMapBuffer(cl->queue, own->pinned, true, CL_MAP_READ | CL_MAP_WRITE, 0,
                                                 staging->bytes, 0, NULL, NULL, &result);
    return opencl_check(result, "pin memory for halos", error);
}

static void forget_move(OpenClStaging *own) {
    const OpenCl *cl = own->base.device->state;
    if (own->last_move) cl->clReleaseEvent(own->last_move);
    own->last_move = NULL;
}

static void opencl_close(Staging *staging) {
    OpenClStaging *own = (OpenClStaging *)staging;
    const OpenCl *cl = staging->device->state;
    forget_move(own);
    if (staging->memory) cl->clEnqueueUnmapMemObject(cl->queue, own->pinned, staging->memory, 0, NULL, NULL);
    cl->clFinish(cl->queue);
    if (own->pinned) cl->clReleaseMemObject(own->pinned);
}

static bool opencl_move(Staging *staging, const Buffer *view, void *host, bool to_host, Error *error) {
    OpenClStaging *own = (OpenClStaging *)staging;
    const OpenCl *cl = staging->device->state;
    forget_move(own);
    cl_event *event = &own->last_move;
    return opencl_check(to_host ? cl->clEnqueueReadBuffer(cl->queue, view->handle, false, view->start,
                                                          view->bytes, host, 0, NULL, event)
                                : cl->clEnqueueWriteBuffer(cl->queue, view->handle, false, view->start,
                                                           view->bytes, host, 0, NULL, event),
                        "copy a halo", error);
}

static bool opencl_wait(Staging *staging, Error *error) {
    OpenClStaging *own = (OpenClStaging *)staging;
    const OpenCl *cl = staging->device->state;
    cl_int result = cl->clFlush(cl->queue);
    if (result == 0 && own->last_move) result = cl->clWaitForEvents(1, &own->last_move);
    forget_move(own);
    return opencl_check(result, "copy a halo", error);
}

static const StagingOps opencl_staging = {sizeof(OpenClStaging), opencl_open, opencl_close, opencl_move,
                                          opencl_wait};

// ---- Either

bool staging_reserve(Device *device, Staging **staging, int64_t bytes, Error *error) {
    if (*staging && (*staging)->bytes >= bytes) return true;
    staging_close(*staging);
    const StagingOps *ops = device->info.backend == BACKEND_CUDA ? &cuda_staging : &opencl_staging;
    *staging = calloc(1, ops->size);
    if (!*staging) return error_out_of_memory(error);
    **staging = (Staging){.ops = ops, .device = device, .bytes = bytes};
    if (ops->open(*staging, error)) return true;
    staging_close(*staging);
    *staging = NULL;
    return false;
}

void staging_close(Staging *staging) {
    if (staging) staging->ops->close(staging);
    free(staging);
}
