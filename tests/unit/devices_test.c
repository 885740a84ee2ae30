// The pieces under the back ends: hashing, the cache, the order of reductions, and split launches.
#include "core/base/embedded.h"
#include "runtime/devices/interface.h"
#include "runtime/devices/nvrtc.h"
#include "runtime/devices/reduce.h"
#include "tests/unit/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

static Error error;

static bool digest_is(Sha256 hash, const char *expected) {
    Digest digest = sha256_digest(hash);
    char text[2 * SHA256_BYTES + 1];
    for (int i = 0; i < SHA256_BYTES; i++) snprintf(text + 2 * i, 3, "%02x", digest.bytes[i]);
    return strcmp(text, expected) == 0;
}

// The examples of FIPS 180.
static void test_sha256(void) {
    Sha256 hash = sha256_start();
    sha256_add(&hash, "abc", 3);
    CHECK(digest_is(hash, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
    hash = sha256_start();
    for (int i = 0; i < 100000; i++) sha256_add(&hash, "aaaaaaaaaa", 10);
    CHECK(digest_is(hash, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"));
}

static bool holds(const CacheEntry *entry, const char *expected) {
    size_t length = 0;
    char *contents = cache_read(entry, &length);
    bool same = contents && length == strlen(expected) && strcmp(contents, expected) == 0;
    free(contents);
    return same;
}

static void test_cache_without_a_home(void) {
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    Cache cache = {0};
    if (!CHECK(cache_open(&cache, &error) && cache.is_temporary)) return;
    CacheEntry entry = cache_entry(&cache, sha256_start(), "a", "so"),
               other = cache_entry(&cache, sha256_start(), "b", "so");
    CHECK(!holds(&entry, "code") && cache_write(&entry, "code", 4, &error) && holds(&entry, "code"));
    CHECK(link(entry.path, other.path) == 0 && !holds(&other, "code")); // whole, but another key's
    CHECK(truncate(entry.path, 4 + SHA256_BYTES - 1) == 0 && !holds(&entry, "code"));
    Cache opened = cache;
    cache_close(&cache);
    CHECK(access(opened.folder, F_OK) != 0);
}

static void test_unused_entries_are_evicted(void) {
    Cache cache = {0};
    if (!CHECK(cache_open(&cache, &error))) return;
    CacheEntry entries[] = {cache_entry(&cache, sha256_start(), "used", "so"),
                            cache_entry(&cache, sha256_start(), "unused", "so"),
                            cache_entry(&cache, sha256_start(), "no kernel", "tuned")};
    for (int i = 0; i < COUNT_OF(entries); i++)
        CHECK(cache_write(&entries[i], "code", 4, &error) &&
              utime(entries[i].path, &(struct utimbuf){1, 1}) == 0);
    CHECK(holds(&entries[0], "code"));
    CacheEntry evicting = cache_entry(&cache, sha256_start(), "new", "so");
    evicting.key.bytes[0] = 0;
    CHECK(cache_write(&evicting, "code", 4, &error));
    CHECK(holds(&entries[0], "code") && !holds(&entries[1], "code") && holds(&entries[2], "code"));
    cache_close(&cache);
}

// The tree written out in full, over pieces of the whole grid.
static double whole_tree(const double *values, int count) {
    return count == 1 ? values[0] : whole_tree(values, count / 2) + whole_tree(values + count / 2, count / 2);
}

static void test_a_range_sums_as_if_the_rest_were_zero(void) {
    enum { SIDE = 8 };
    for (int trial = 0; trial < 200; trial++) {
        Pieces pieces = {0};
        for (int axis = 0; axis < MAX_AXES; axis++) {
            pieces.first[axis] = (int64_t)(SIDE * op_random(trial, axis));
            pieces.count[axis] =
                1 + (int64_t)((double)(SIDE - pieces.first[axis]) * op_random(trial, 3 + axis));
        }
        double grid[SIDE * SIDE * SIDE] = {0}, partials[2 * SIDE * SIDE * SIDE] = {0};
        for (int64_t piece = 0; piece < sc_pieces_total(&pieces); piece++) {
            int64_t x = piece % pieces.count[0], row = piece / pieces.count[0];
            int64_t y = pieces.first[1] + row % pieces.count[1], z = pieces.first[2] + row / pieces.count[1];
            double value = exp(20 * op_random(trial, 6 + piece));
            partials[2 * piece + 1] = grid[pieces.first[0] + x + SIDE * (y + SIDE * z)] = value;
        }
        CHECK(sc_reduce_partials(REDUCE_SUM, partials + 1, 2, &pieces) == whole_tree(grid, COUNT_OF(grid)));
    }
}

static void test_extremes_pass_nan_on(void) {
    const Pieces pieces = {.first = {1, 0, 0}, .count = {5, 1, 1}};
    for (ReduceKind kind = REDUCE_MIN; kind <= REDUCE_MAX; kind++)
        for (int at = 0; at <= 5; at++) {
            double partials[] = {3, 1, 5, 2, 4, 0};
            partials[at] = NAN;
            double result = sc_reduce_partials(kind, partials, 1, &pieces);
            CHECK(at < 5 ? isnan(result) : result == (kind == REDUCE_MIN ? 1 : 5));
        }
}

static int64_t next_tile;

static bool follow_part(Device *device, const Launch *launch, Error *unused) {
    (void)device, (void)unused;
    const int64_t *groups = launch->groups;
    CHECK(groups[0] == 2 && groups[1] >= 1 && groups[1] <= 65535 && groups[2] == 1);
    CHECK(launch->parameters[0].i32 == next_tile);
    next_tile += groups[1];
    return true;
}

static void test_long_launches_are_split(void) {
    KernelParameter first_tile = {.kind = PARAMETER_FIRST_TILE, .axis = 1};
    KernelCode code = {.parameters = {&first_tile, 1, 1}, .tile = {32, 4, 1}, .threads = 128};
    Word word = {0};
    Launch launch = {.low = {31, 9, 0}, .high = {33, 600001, 1}, .code = &code, .parameters = &word};
    next_tile = 2;
    Device gpu = {.ops = &(DeviceOps){.launch = follow_part}};
    CHECK(device_launch(&gpu, &launch, &error) && next_tile == 150001);
}

static void test_cuda_text_compiles_without_a_gpu(void) {
    const char *source = embedded_text("templates/helpers.cu");
    Nvrtc nvrtc;
    if (!CHECK(nvrtc_open(&nvrtc, INT_MAX, 90, &(CudaTarget){0}, &error))) return;
    for (int ptx = 0; ptx <= 1; ptx++) {
        char *image = NULL;
        size_t bytes = 0;
        if (!CHECK(nvrtc_compile(&nvrtc, source, &(CudaTarget){.architecture = 90, .ptx = ptx}, &image,
                                 &bytes, &error)))
            continue;
        CHECK(ptx ? strstr(image, ".entry copy_cells") && bytes == strlen(image)
                  : memcmp(image + 1, "ELF", 3) == 0);
        free(image);
    }
}

static void test_bandwidth_and_memory_limits(Backend backend) {
    Device *device = device_open(&(DeviceRequest){.backend = backend}, &error);
    if (!CHECK(device != NULL)) return;
    device->info.memory_bytes = 32 << 20; // keeps the test short
    double rate = 0;
    CHECK(device_copy_bandwidth(device, &rate, &error) && rate > 0 && isfinite(rate));
    Buffer too_large = {0};
    CHECK(!device_allocate(device, 64 << 20, "the array u", &too_large, &error) &&
          error.status == STATUS_SYSTEM);
    CHECK(strstr(error.message, "the array u needs 64 MiB on top of the 16 MiB in use") != NULL);
    device->largest_buffer = 1 << 20;
    CHECK(!device_allocate(device, 2 << 20, "the array u", &too_large, &error));
    CHECK(strstr(error.message, "needs 2 MiB in one buffer") && strstr(error.message, "at most 1 MiB"));
    device_close(device);
}

int main(void) {
    test_sha256();
    test_a_range_sums_as_if_the_rest_were_zero();
    test_extremes_pass_nan_on();
    test_long_launches_are_split();
    test_cuda_text_compiles_without_a_gpu();
    test_bandwidth_and_memory_limits(BACKEND_OMP);
    test_bandwidth_and_memory_limits(BACKEND_OPENCL);
    test_cache_without_a_home();
    test_unused_entries_are_evicted();
    return check_status();
}
