// What the CPU is, how many threads it runs and how much memory and cache it has.
#include "runtime/devices/host.h"

#include "runtime/devices/host_compiler.h"
#include "runtime/machine/cgroups.h"
#include "runtime/machine/cores.h"
#include "templates/cpu_rules.h"
#include "templates/cpu_state.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 1024 };

static bool starts_with(const char *line, const char *start) {
    return strncmp(line, start, strlen(start)) == 0;
}

// Visits the lines before the first empty one, which in /proc/cpuinfo are the first processor's.
static void each_line(const char *path, void (*visit)(void *context, const char *line), void *context) {
    FILE *file = fopen(path, "re");
    if (!file) return;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, file) > 1) visit(context, line);
    free(line);
    fclose(file);
}

static void note_fact(void *context, const char *line) {
    DeviceInfo *info = context;
    const char *colon = strstr(line, ": ");
    if (colon && starts_with(line, "model name"))
        snprintf(info->name, sizeof info->name, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
    // The name comes before the flags.
    if (starts_with(line, "flags") && strstr(line, " avx512f"))
        info->limits.kind = starts_with(info->name, "AMD") ? TARGET_CPU_AVX512_AMD : TARGET_CPU_AVX512;
    if (colon && starts_with(line, "MemAvailable"))
        info->limits.free_bytes = strtoll(colon + 1, NULL, 10) * 1024;
}

static void hash_feature(void *hash, const char *line) {
    static const char *const keys[] = {"vendor_id", "cpu family", "model", "flags",
                                       "Features",  "CPU ",       "cpu\t", "isa"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (starts_with(line, keys[i])) sha256_add_string(hash, line);
}

void host_hash_cpu(Sha256 *hash) {
    each_line("/proc/cpuinfo", hash_feature, hash);
}

static bool read_kibibytes(char **text, char follower, int64_t *bytes) {
    long long count = strtoll(*text, text, 10);
    bool is_valid = count > 0 && count <= INT32_MAX && *(*text)++ == follower;
    if (is_valid) *bytes = count * 1024;
    return is_valid;
}

// A virtual machine may report caches that it has only a small share of, so the user can say better.
static bool find_caches(Device *device, Error *error) {
    const sc_caches caches = sc_read_caches();
    int64_t ranks = ranks_standing(device->request.ranks).local_size; // they share the last cache too
    int64_t threads = device->info.threads, own = caches.own_bytes,
            last = sc_last_caches(caches, threads * ranks) / ranks;
    char *given = getenv("STENCILC_CPU_CACHES"), *rest = given;
    if (given && *given && !(read_kibibytes(&rest, ',', &own) && read_kibibytes(&rest, '\0', &last)))
        return error_set(
            error, STATUS_BAD_INPUT,
            "STENCILC_CPU_CACHES is '%s'; give a core's own cache and the last one in KiB, as in "
            "512,32768",
            given);
    device->info.limits.cache_bytes = own;
    device->last_cache_bytes = MAX(last, own * threads);
    device->info.limits.cache_share_bytes = device->last_cache_bytes / threads;
    return true;
}

// A control group's limit counts, since passing it kills the process with no message.
static int64_t usable_memory(void) {
    return (int64_t)fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                         cgroups_memory_bytes());
}

bool host_open(Device *device, Error *error) {
    const DeviceRequest *request = &device->request;
    Backend backend = request->backend;
    if (request->has_number && request->number != 0)
        return device_number_refused(backend, request->number, 1, error);
    if (request->threads < 0 || request->threads > MOST_THREADS)
        return error_set(error, STATUS_BAD_INPUT, "the number of threads must be from 1 to %d", MOST_THREADS);
    int threads = request->threads ? request->threads : MIN(cores_default_threads(), MOST_THREADS);
    device->is_host = true;
    device->info = (DeviceInfo){
        .backend = backend,
        .name = "CPU",
        .dialect = backend == BACKEND_OMP ? DIALECT_OMP : DIALECT_COUNT,
        .limits = {.compute_units = threads, .group_threads = 1},
        .threads = threads,
        .memory_bytes = usable_memory(),
        .has_f64 = true,
    };
    snprintf(device->info.driver, sizeof device->info.driver, "%s",
             backend == BACKEND_OMP ? host_compiler_command() : "interpreter");
    each_line("/proc/cpuinfo", note_fact, &device->info);
    each_line("/proc/meminfo", note_fact, &device->info);
    return find_caches(device, error);
}

int host_threads_for(const Device *device, int64_t bytes) {
    return sc_threads_worth_waking((double)bytes, device->info.threads);
}

void host_rest_threads(const Device *device, int threads) {
    if (threads > 1 && device->request.shares_cores) omp_pause_resource_all(omp_pause_soft);
}

bool host_finish(Device *device, Error *error) {
    (void)device, (void)error;
    return true;
}
