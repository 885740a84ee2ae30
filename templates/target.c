typedef __INT64_TYPE__ sc_wide;
typedef __UINT64_TYPE__ sc_bits;
typedef __PTRDIFF_TYPE__ sc_offset;
#define SC_SHARED
#define SC_INFINITY __builtin_inff()
#define SC_NAN __builtin_nanf("")
typedef union {
    void *pointer;
    float f32;
    double f64;
    __INT32_TYPE__ i32;
    sc_wide i64;
} sc_word;
typedef void sc_cells(const sc_word *words, const int *low, const int *high);

// Non-temporal stores must be in order before another thread reads them.
SC_FUNCTION void sc_fence(void) {
#ifdef __SSE2__
    __builtin_ia32_sfence();
#endif
}

SC_FUNCTION int sc_grains(int low, int high, int grain) { return (high - 1) / grain - low / grain + 1; }

// Narrows a range to one of `parts` about equal ones.
SC_FUNCTION void sc_narrow(int *low, int *high, int grain, int part, int parts) {
    const sc_wide first = *low / grain, grains = sc_grains(*low, *high, grain);
    const sc_wide start = (first + grains * part / parts) * grain;
    const sc_wide end = (first + grains * (part + 1) / parts) * grain;
    if (end < *high) *high = (int)end;
    if (start > *low) *low = start < *high ? (int)start : *high;
}

// Slabs along the slowest axis that has a grain for every thread, or else along the one with the most. Large
// slabs are cut again, across the march where there is one.
SC_FUNCTION void sc_share(sc_cells *cells, const sc_word *words, const int *low, const int *high, int threads,
                          const int *grain, double cell_bytes) {
    if (threads <= 1) {
        cells(words, low, high);
        sc_fence();
        return;
    }
    int axis = 2, grains = 0;
    double bytes = cell_bytes;
    for (int other = 2; other >= 0; other--) {
        const int count = sc_grains(low[other], high[other], grain[other]);
        if (grains < threads && count > grains) axis = other, grains = count;
        bytes *= high[other] - low[other];
    }
    const int parts = bytes > threads * 0x1p21 ? 4 : 1, across = high[1] - low[1] >= 128 ? 1 : axis;
    sc_claims claims[threads];
    __builtin_memset(claims, 0, sizeof claims);
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static, 1)
#endif
    for (int thread = 0; thread < threads; thread++) {
        for (int n, helped = 0;
             (n = sc_next_piece(claims, threads, threads * parts, thread, &helped)) >= 0;) {
            int from[3] = {low[0], low[1], low[2]}, to[3] = {high[0], high[1], high[2]};
            sc_narrow(&from[axis], &to[axis], grain[axis], n / parts, threads);
            if (from[axis] >= to[axis]) continue;
            sc_narrow(&from[across], &to[across], grain[across], n % parts, parts);
            if (from[across] < to[across]) cells(words, from, to);
        }
        sc_fence();
    }
}
