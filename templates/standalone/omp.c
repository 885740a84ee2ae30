// ---- Launching on the CPU

#ifdef _OPENMP
#include <omp.h>
#endif
#include <stdio.h>

typedef struct {
    void (*function)(const sc_word *words, const int *low, const int *high, int threads);
    int cell_bytes;
} sc_kernel;

typedef struct {
    double own_bytes, last_bytes; // of one core, and of the last cache
    int sharers;                  // of the last
} sc_caches;

SC_HOST_FUNCTION int sc_read_cache_fact(int index, const char *fact, char *line, int size) {
    char path[80];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, fact);
    FILE *file = fopen(path, "r");
    const int found = file && fgets(line, size, file);
    if (file) fclose(file);
    return found;
}

// Each thread asks once. Without an answer it takes usual sizes.
SC_HOST_FUNCTION sc_caches sc_find_caches(void) {
    static __thread sc_caches caches;
    if (caches.sharers) return caches;
    caches = (sc_caches){512 << 10, 32 << 20, INT32_MAX};
    char line[1024];
    for (int index = 2; sc_read_cache_fact(index, "size", line, sizeof line); index++) {
        caches.last_bytes = 1024.0 * (double)strtol(line, NULL, 10);
        if (index == 2) caches.own_bytes = caches.last_bytes;
        if (!sc_read_cache_fact(index, "shared_cpu_map", line, sizeof line)) continue;
        int sharers = 0;
        for (char *at = line; *at >= '0'; at += *at == ',')
            sharers += __builtin_popcountl(strtoul(at, &at, 16));
        if (sharers) caches.sharers = sharers;
    }
#ifdef SC_CACHE_BYTES
    caches.own_bytes = caches.last_bytes = SC_CACHE_BYTES;
#endif
    return caches;
}

SC_HOST_FUNCTION int sc_streams(double bytes, int threads) {
    const sc_caches caches = sc_find_caches();
    return sc_outgrows_caches(bytes, threads * caches.own_bytes,
                              caches.last_bytes * ((threads - 1) / caches.sharers + 1));
}

// So many rows of the planes that a stencil needs stay in cache.
SC_HOST_FUNCTION sc_argument sc_block_rows(int64_t nx, int plane_bytes, int radius) {
    const sc_caches caches = sc_find_caches();
    const long long bytes =
        sc_block_bytes((long long)caches.own_bytes, (long long)(caches.last_bytes / caches.sharers));
    const double rows = (double)bytes / plane_bytes / (double)nx;
    return sc_int(sc_clamped(rows - 2 * radius, radius ? 4 * radius : 1, 1 << 30));
}

SC_HOST_FUNCTION int sc_threads_for(double bytes) {
#ifdef _OPENMP
    return sc_threads_worth_waking(bytes, omp_get_max_threads());
#else
    return sc_threads_worth_waking(bytes, 1);
#endif
}

SC_HOST_FUNCTION void sc_set_team_flushing(sc_control bits, int threads) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads) if (threads > 1)
    if (omp_get_thread_num() > 0) sc_set_flushing(bits);
#endif
    (void)bits, (void)threads;
}

SC_HOST_FUNCTION void sc_launch(sc_call *call, const sc_kernel *kernel, const sc_range *range,
                                sc_argument *arguments, int count) {
    const double bytes = sc_cells_in(range) * kernel->cell_bytes;
    if (call->status || bytes == 0) return;
    const int threads = sc_threads_for(bytes);
    sc_fill_in(arguments, count, SC_STREAMING, sc_int(sc_streams(bytes, threads)));
    sc_word words[count];
    for (int i = 0; i < count; i++) memcpy(&words[i], &arguments[i].value, sizeof *words);
    if (call->flushing) sc_set_team_flushing(0, threads);
    kernel->function(words, range->low, range->high, threads);
    if (call->flushing) sc_set_team_flushing(call->flushing, threads);
}

SC_HOST_FUNCTION void sc_launch_for_partials(sc_call *call, const sc_kernel *kernel, const sc_range *range,
                                             sc_argument *arguments, int count, double *partials,
                                             size_t bytes) {
    (void)bytes;
    sc_fill_in(arguments, count, SC_PARTIALS, sc_array(partials));
    sc_launch(call, kernel, range, arguments, count);
}
