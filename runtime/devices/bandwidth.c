// The memory roof: how fast a device copies. The better of its library's copy and a plain kernel counts.
#include "core/base/clock.h"
#include "runtime/devices/helpers.h"
#include "runtime/devices/host.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 4 << 20, LEAST_CPU_BYTES = 256 << 20, TIMES_THE_CACHE = 4, MOST_COPIES = 16 };

static const int64_t gpu_bytes = (int64_t)2 << 30;
// Long enough to hide the wait for a GPU.
static const double least_seconds = 0.01;

static int64_t test_bytes(const Device *device) {
    int64_t bytes = device_is_gpu(&device->info)
                        ? gpu_bytes
                        : MAX(LEAST_CPU_BYTES, TIMES_THE_CACHE * device->last_cache_bytes);
    bytes = MIN(MIN(bytes, 2 * gpu_bytes), (device->info.memory_bytes - device->allocated_bytes) / 3);
    if (device->largest_buffer) bytes = MIN(bytes, device->largest_buffer);
    return MAX(bytes / CHUNK_BYTES, 1) * CHUNK_BYTES;
}

// Some devices move zeros faster than other data.
static bool fill_with_noise(Device *device, const Buffer *buffer, Error *error) {
    float *chunk = malloc(CHUNK_BYTES);
    if (!chunk) return error_out_of_memory(error);
    for (size_t i = 0; i < CHUNK_BYTES / sizeof *chunk; i++) chunk[i] = (float)(1 + op_random(0, i));
    bool filled = true;
    for (int64_t at = 0; filled && at < buffer->bytes; at += CHUNK_BYTES)
        filled = device->ops->write(device, buffer, at, CHUNK_BYTES, chunk, error);
    free(chunk);
    return filled;
}

static bool make_buffers(Device *device, Error *error) {
    int64_t bytes = test_bytes(device);
    const char *what = "measuring the copy bandwidth";
    if (device_allocate(device, bytes, what, &device->copied_to, error) &&
        device_allocate(device, bytes, what, &device->copied_from, error) &&
        fill_with_noise(device, &device->copied_from, error))
        return true;
    device_release(device, &device->copied_to);
    device_release(device, &device->copied_from);
    return false;
}

// The kernel has no first tile: the largest test needs no second launch.
static bool copy_by_kernel(Device *device, const Buffer *to, const Buffer *from, Error *error) {
    if (device->is_host) {
        host_streaming_copy(device, to, from);
        return true;
    }
    Helper *roof = &device->helpers->roof;
    roof->words[0].pointer = to->handle;
    roof->words[1].pointer = from->handle;
    roof->launch.high[0] = (int32_t)(from->bytes / COPIED_BYTES);
    return device_launch(device, &roof->launch, error);
}

static bool time_copies(Device *device, bool by_kernel, int copies, double *seconds_each, Error *error) {
    if (!device->ops->finish(device, error)) return false;
    double began = clock_seconds();
    for (int i = 0; i < copies; i++)
        if (!(by_kernel ? copy_by_kernel : device->ops->copy)(device, &device->copied_to,
                                                              &device->copied_from, error))
            return false;
    bool finished = device->ops->finish(device, error);
    *seconds_each = (clock_seconds() - began) / copies;
    return finished;
}

bool device_copy_bandwidth(Device *device, double *bytes_per_second, Error *error) {
    if (!device->copied_to.handle && !make_buffers(device, error)) return false;
    if (!device->is_host && !helpers_of(device, error)) return false;
    *bytes_per_second = 0;
    for (int by_kernel = 0; by_kernel <= 1; by_kernel++) {
        double first = 0, rest = 0;
        if (!time_copies(device, by_kernel, 1, &first, error)) return false;
        if (!time_copies(device, by_kernel, (int)MIN(1 + least_seconds / first, MOST_COPIES), &rest, error))
            return false;
        *bytes_per_second = MAX(*bytes_per_second, 2 * (double)device->copied_to.bytes / MIN(first, rest));
    }
    if (device->is_host) host_rest_threads(device, device->info.threads);
    return true;
}
