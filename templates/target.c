// How C kernels are called, and how threads share one.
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

// Streaming stores must be in order before another thread reads them.
SC_FUNCTION void sc_fence(void) {
#ifdef __SSE2__
    __builtin_ia32_sfence();
#endif
}

// Slabs along the slowest axis that has a grain for every thread, or else along the one with the most.
SC_FUNCTION void sc_share(sc_cells *cells, const sc_word *words, const int *low, const int *high, int threads,
                          const int *grain) {
    if (threads <= 1) {
        cells(words, low, high);
        sc_fence();
        return;
    }
    int axis = 2, grains = 0;
    for (int other = 2; other >= 0 && grains < threads; other--) {
        const int count = (high[other] - 1) / grain[other] - low[other] / grain[other] + 1;
        if (count > grains) axis = other, grains = count;
    }
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static, 1)
#endif
    for (int thread = 0; thread < threads; thread++) {
        int from[3] = {low[0], low[1], low[2]}, to[3] = {high[0], high[1], high[2]};
        const sc_wide first = low[axis] / grain[axis];
        const sc_wide start = (first + (sc_wide)grains * thread / threads) * grain[axis];
        const sc_wide end = (first + (sc_wide)grains * (thread + 1) / threads) * grain[axis];
        if (start > from[axis]) from[axis] = (int)start;
        if (end < to[axis]) to[axis] = (int)end;
        if (from[axis] < to[axis]) cells(words, from, to);
        sc_fence();
    }
}
