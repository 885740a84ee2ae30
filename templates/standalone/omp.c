// ---- Launching on the CPU

#ifdef _OPENMP
#include <omp.h>
#endif
#include <unistd.h>

typedef struct {
    void (*function)(const sc_word *words, const int *low, const int *high, int threads);
    int cell_bytes;
} sc_kernel;

SC_HOST_FUNCTION double sc_cache_bytes(int level, double usual) {
#ifdef _SC_LEVEL3_CACHE_SIZE
    const long bytes = sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE);
    if (bytes > 0) return (double)bytes;
#endif
    (void)level;
    return usual;
}

// So many rows of the planes that a stencil needs stay in a core's cache.
SC_HOST_FUNCTION sc_argument sc_block_rows(int64_t nx, int plane_bytes, int radius) {
    const double rows = sc_cache_bytes(2, 512 << 10) / 2 / plane_bytes / (double)nx;
    return sc_int(sc_clamped(rows - 2 * radius, radius ? 4 * radius : 1, 1 << 30));
}

SC_HOST_FUNCTION int sc_threads_for(double bytes) {
#ifdef _OPENMP
    if (bytes >= fmax(192 << 10, omp_get_max_threads() * (16 << 10))) return omp_get_max_threads();
#endif
    (void)bytes;
    return 1;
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
    const int outgrows_cache = bytes > 1.5 * (1 << 20) && bytes > 1.5 * fmax(sc_cache_bytes(3, 32 << 20),
                                                                             threads * sc_cache_bytes(2, 0));
    sc_fill_in(arguments, count, SC_STREAMING, sc_int(outgrows_cache));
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
