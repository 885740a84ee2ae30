// Arrays in the CPU's memory: placing them, and copying them.
#include "core/base/poison.h"
#include "core/ir/layout.h"
#include "runtime/devices/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
    // An odd number of cache lines, a little over a page: 64 arrays in a row then start in different sets of
    // every cache, and neighbours start far apart within a page.
    STAGGER_BYTES = 89 * HOST_ALIGNMENT,
    STAGGER_PERIOD = 64,
};

static bool is_mapped(const Buffer *buffer) {
    return buffer->bytes >= HUGE_PAGE_BYTES;
}

// A page lies near the thread that first writes it. Kernels share an array out in the same equal slabs.
static void touch_pages(const Device *device, char *bytes, int64_t length) {
#pragma omp parallel for schedule(static) num_threads(device->info.threads)
    for (int64_t at = 0; at < length; at += PAGE_BYTES) bytes[at] = 0;
    host_rest_threads(device, device->info.threads);
}

// Returns where the usable bytes start.
static char *map_block(Buffer *buffer, size_t bytes) {
    buffer->block_bytes = bytes + HUGE_PAGE_BYTES;
    char *block = mmap(NULL, buffer->block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return NULL;
    buffer->block = block;
    char *start = block + -(uintptr_t)block % HUGE_PAGE_BYTES;
    madvise(start, bytes, MADV_HUGEPAGE);
    return start;
}

static char *allocate_block(Buffer *buffer, size_t bytes) {
    return posix_memalign(&buffer->block, PAGE_BYTES, bytes) == 0 ? memset(buffer->block, 0, bytes) : NULL;
}

bool host_allocate(Device *device, Buffer *buffer, Error *error) {
    size_t stagger = device->buffers_made % STAGGER_PERIOD * STAGGER_BYTES;
    size_t before = HOST_MARGIN_BYTES + (is_mapped(buffer) ? stagger : stagger % PAGE_BYTES);
    size_t bytes = before + buffer->bytes + HOST_MARGIN_BYTES;
    char *start = is_mapped(buffer) ? map_block(buffer, bytes) : allocate_block(buffer, bytes);
    if (!start) return error_out_of_memory(error);
    buffer->handle = start + before;
    if (!is_mapped(buffer)) POISON(start, before - HOST_MARGIN_BYTES);
    if (is_mapped(buffer)) touch_pages(device, buffer->handle, buffer->bytes);
    return true;
}

void host_release(Device *device, Buffer *buffer) {
    (void)device;
    if (is_mapped(buffer))
        munmap(buffer->block, buffer->block_bytes);
    else
        free(buffer->block);
}

bool host_read(Device *device, const Buffer *from, int64_t offset, int64_t bytes, void *to, Error *error) {
    (void)device, (void)error;
    memcpy(to, (const char *)from->handle + offset, bytes);
    return true;
}

bool host_write(Device *device, const Buffer *to, int64_t offset, int64_t bytes, const void *from,
                Error *error) {
    (void)device, (void)error;
    memcpy((char *)to->handle + offset, from, bytes);
    return true;
}

typedef void *CopyFunction(void *to, const void *from, size_t bytes);

static void copy_in_slabs(CopyFunction *copy, char *to, const char *from, int64_t bytes, int threads) {
    int64_t slab = round_up(ceil_div(bytes, threads), PAGE_BYTES);
#pragma omp parallel for schedule(static) num_threads(threads)
    for (int64_t at = 0; at < bytes; at += slab) copy(to + at, from + at, MIN(slab, bytes - at));
}

bool host_copy(Device *device, const Buffer *to, const Buffer *from, Error *error) {
    (void)error;
    copy_in_slabs(memcpy, to->handle, from->handle, from->bytes, device->info.threads);
    return true;
}

#ifdef __x86_64__
#define STREAMING_COPY(name, instructions, Vector, store)                                                    \
    __attribute__((target(instructions))) static void *name(void *to, const void *from, size_t bytes) {      \
        for (size_t i = 0; i < bytes / sizeof(Vector); i++)                                                  \
            store((Vector *)to + i, ((const Vector *)from)[i]);                                              \
        _mm_sfence();                                                                                        \
        return to;                                                                                           \
    }
STREAMING_COPY(stream_16_bytes, "sse2", __m128i, _mm_stream_si128)
STREAMING_COPY(stream_32_bytes, "avx", __m256i, _mm256_stream_si256)
STREAMING_COPY(stream_64_bytes, "avx512f", __m512i, _mm512_stream_si512)

static CopyFunction *widest_streaming_copy(void) {
    if (__builtin_cpu_supports("avx512f")) return stream_64_bytes;
    return __builtin_cpu_supports("avx") ? stream_32_bytes : stream_16_bytes;
}
#else
static CopyFunction *widest_streaming_copy(void) {
    return memcpy;
}
#endif

void host_streaming_copy(const Device *device, const Buffer *to, const Buffer *from) {
    copy_in_slabs(widest_streaming_copy(), to->handle, from->handle, from->bytes, device->info.threads);
}
