// The memory roof: how fast a device copies. The better of its library's copy and a plain kernel counts.
#include "core/base/clock.h"
#include "core/base/embedded.h"
#include "runtime/devices/host.h"

#include <stdlib.h>

enum {
    CELL_BYTES = 16,
    CHUNK_BYTES = 4 << 20,
    GROUP_THREADS = 256,
    LEAST_CPU_BYTES = 256 << 20,
    TIMES_THE_CACHE = 4,
    MOST_COPIES = 16,
};

static const int64_t gpu_bytes = (int64_t)2 << 30;
// Long enough to hide the wait for a GPU.
static const double least_seconds = 0.01;

typedef struct CopyTest {
    Buffer to, from;
    void *module;
    KernelParameter parameters[2];
    Word words[2];
    KernelCode code;
    Launch launch;
} CopyTest;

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

// The kernel has no first tile: the largest test needs no second launch.
static bool make_kernel(Device *device, CopyTest *test, Error *error) {
    int threads = GROUP_THREADS;
    while (threads > 1 && threads > device->info.limits.group_threads) threads /= 2;
    test->parameters[0] = test->parameters[1] = (KernelParameter){.kind = PARAMETER_ARRAY};
    test->words[0].pointer = test->to.handle;
    test->words[1].pointer = test->from.handle;
    test->code = (KernelCode){.entry = "copy_cells",
                              .parameters = {test->parameters, 2, 2},
                              .tile = {threads, 1, 1},
                              .group = {threads, 1, 1}};
    test->launch = (Launch){.high = {(int32_t)(test->to.bytes / CELL_BYTES), 1, 1},
                            .code = &test->code,
                            .parameters = test->words};
    if (device->is_host) return true;
    const char *source =
        embedded_text(device->info.dialect == DIALECT_CUDA ? "templates/copy.cu" : "templates/copy.cl");
    return device_ready_compiler(device, error) &&
           device->ops->build(device, source, false, &test->module, error) &&
           device->ops->bind(device, test->module, &test->launch, error);
}

static bool make_test(Device *device, Error *error) {
    CopyTest *test = device->copy_test = calloc(1, sizeof *test);
    if (!test) return error_out_of_memory(error);
    int64_t bytes = test_bytes(device);
    const char *what = "measuring the copy bandwidth";
    if (device_allocate(device, bytes, what, &test->to, error) &&
        device_allocate(device, bytes, what, &test->from, error) &&
        fill_with_noise(device, &test->from, error) && make_kernel(device, test, error))
        return true;
    copy_test_free(device);
    return false;
}

void copy_test_free(Device *device) {
    CopyTest *test = device->copy_test;
    if (!test) return;
    if (test->launch.function) device->ops->unbind(device, &test->launch);
    if (test->module) device->ops->unload(device, test->module);
    device_release(device, &test->to);
    device_release(device, &test->from);
    free(test);
    device->copy_test = NULL;
}

static bool time_copies(Device *device, bool by_kernel, int copies, double *seconds_each, Error *error) {
    CopyTest *test = device->copy_test;
    if (!device->ops->finish(device, error)) return false;
    double began = clock_seconds();
    for (int i = 0; i < copies; i++) {
        if (by_kernel && device->is_host)
            host_streaming_copy(test->words, test->launch.low, test->launch.high, device->info.threads);
        else if (!(by_kernel ? device->ops->launch(device, &test->launch, error)
                             : device->ops->copy(device, &test->to, &test->from, error)))
            return false;
    }
    bool finished = device->ops->finish(device, error);
    *seconds_each = (clock_seconds() - began) / copies;
    return finished;
}

bool device_copy_bandwidth(Device *device, double *bytes_per_second, Error *error) {
    if (!device->copy_test && !make_test(device, error)) return false;
    *bytes_per_second = 0;
    for (int by_kernel = 0; by_kernel <= 1; by_kernel++) {
        double first = 0, rest = 0;
        if (!time_copies(device, by_kernel, 1, &first, error)) return false;
        if (!time_copies(device, by_kernel, (int)MIN(1 + least_seconds / first, MOST_COPIES), &rest, error))
            return false;
        *bytes_per_second =
            MAX(*bytes_per_second, 2 * (double)device->copy_test->to.bytes / MIN(first, rest));
    }
    if (device->is_host) host_rest_threads(device, device->info.threads);
    return true;
}
