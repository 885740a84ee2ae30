// Short kernels are queued, and a run of them that has been seen before goes to the GPU as one CUDA graph,
// which takes a fraction of the time of separate launches.
//
// A *run* is the calls that are queued between two submissions. Runs are the same if their kernels and sizes
// are; only parameters that differ are then updated in the graph. Whatever else goes into the stream submits
// the queue first, so the GPU sees all in order. A loop of two kernels thus gives runs of 120 calls, of which
// the first two go call by call, and the third and all later ones as one graph.
#pragma once

#include "core/ir/abi.h"
#include "runtime/devices/cuda_api.h"

enum { CUDA_STAGING_BYTES = 64 << 10 };

// What a queue needs of its device.
typedef struct {
    void *driver;
    CudaResult (*launch)(CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         CudaStream, void **, void **);
    CudaResult (*copy)(CudaPointer, CudaPointer, size_t, CudaStream);
    CudaStream stream;
    CudaPointer staging; // CUDA_STAGING_BYTES, or 0
} CudaLine;

// It has no padding, so calls can be compared as bytes.
typedef struct {
    CudaFunction function;
    unsigned groups[MAX_AXES], threads, shared_bytes;
    int word_count;
    // If not 0, it writes nothing but so many bytes, where the word `result_word` points.
    int result_bytes, result_word;
} CudaCall;

typedef struct CudaQueue CudaQueue;

// NULL if memory is out. With a driver that is too old for graphs, each launch goes by itself.
CudaQueue *cuda_queue_open(CudaLine line);
void cuda_queue_close(CudaQueue *queue); // accepts NULL

// These need the context to be current. `bytes` is about how much memory the kernel touches.
CudaResult cuda_queue_launch(CudaQueue *queue, const CudaCall *call, const Word *words, int64_t bytes);
// Hands all that is queued to the stream.
CudaResult cuda_queue_submit(CudaQueue *queue);
// Call it before a module is unloaded, once the stream is idle.
void cuda_queue_forget(CudaQueue *queue);
