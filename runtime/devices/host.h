// The CPU and its memory, which `ref` and `omp` share.
#pragma once

#include "runtime/devices/interface.h"

bool host_open(Device *device, Error *error);
// Adds the CPU's model and features, on which -march=native depends.
void host_hash_cpu(Sha256 *hash);

// All of the device's threads, or one for work on so few bytes that waking the others would take longer.
int host_threads_for(const Device *device, int64_t bytes);
// Call it after work on several threads: it stops them from spinning if others need the cores.
void host_rest_threads(const Device *device, int threads);

bool host_allocate(Device *device, Buffer *buffer, Error *error);
void host_release(Device *device, Buffer *buffer);
bool host_read(Device *device, const Buffer *from, int64_t offset, int64_t bytes, void *to, Error *error);
bool host_write(Device *device, const Buffer *to, int64_t offset, int64_t bytes, const void *from,
                Error *error);
bool host_copy(Device *device, const Buffer *to, const Buffer *from, Error *error);
bool host_finish(Device *device, Error *error);

#define HOST_OPS                                                                                             \
    .open = host_open, .allocate = host_allocate, .release = host_release, .read = host_read,                \
    .write = host_write, .copy = host_copy, .finish = host_finish

// As host_copy, with stores that bypass the cache. The buffers are whole pages.
void host_streaming_copy(const Device *device, const Buffer *to, const Buffer *from);
