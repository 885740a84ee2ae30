// The processor's own prefetcher stops at each page's end.
#define sc_prefetch(at, ahead) __builtin_prefetch((const void *)((__UINTPTR_TYPE__)(at) + (ahead)))
#define sc_prefetch_far(at) __builtin_prefetch(at, 0, 2)
// Stores complete in order, so each one that missed the cache would hold up all the others.
#define sc_prefetch_to_write(at) __builtin_prefetch((const void *)((__UINTPTR_TYPE__)(at) + 256), 1)

SC_FUNCTION float sc_half_to_float(unsigned short half) {
    const unsigned exponent = half >> 10 & 31, rest = half & 0x7fffU;
    sc_word size = {.i32 = (int)((rest << 13) + ((exponent == 31 ? 224U : 112U) << 23))};
    if (exponent == 0) size.f32 = (float)rest * 0x1p-24f;
    return half & 0x8000 ? -size.f32 : size.f32;
}

SC_FUNCTION unsigned short sc_half_from_float(float value) {
    const unsigned bits = (unsigned)(sc_word){.f32 = value}.i32, sign = bits >> 16 & 0x8000,
                   size = bits & 0x7fffffff;
    if (size >= 0x477ff000) return (unsigned short)(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (size < 0x38800000) // adding a half leaves just a subnormal f16's digits, rounded
        return (unsigned short)(sign | ((sc_word){.f32 = __builtin_fabsf(value) + 0.5f}.i32 & 0x7ff));
    return (unsigned short)(sign | (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}

// A vector's worth of f32s from and to f16s, whatever the kernel's precision.
typedef short sc_halves __attribute__((vector_size(SC_VECTOR_BYTES / 2)));

SC_FUNCTION sc_f32 sc_widen_halves(sc_halves halves) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_vcvtph2ps512_mask)
    return __builtin_ia32_vcvtph2ps512_mask(halves, (sc_f32){0}, -1, 4);
#elif SC_AVX2 && defined(__F16C__) && SC_HAS(__builtin_ia32_vcvtph2ps256)
    return __builtin_ia32_vcvtph2ps256(halves);
#else
    sc_f32 values = {0};
    SC_EACH(SC_LANES_32) values[lane] = sc_half_to_float((unsigned short)halves[lane]);
    return values;
#endif
}

SC_FUNCTION sc_halves sc_narrow_to_halves(sc_f32 values) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_vcvtps2ph512_mask)
    return __builtin_ia32_vcvtps2ph512_mask(values, 0, (sc_halves){0}, -1);
#elif SC_AVX2 && defined(__F16C__) && SC_HAS(__builtin_ia32_vcvtps2ph256)
    return __builtin_ia32_vcvtps2ph256(values, 0);
#else
    sc_halves halves = {0};
    SC_EACH(SC_LANES_32) halves[lane] = (short)sc_half_from_float(values[lane]);
    return halves;
#endif
}

// A non-temporal store bypasses the cache.
typedef long long sc_vector __attribute__((vector_size(SC_VECTOR_BYTES), may_alias));
SC_FUNCTION void sc_nontemporal(void *to, sc_vector bytes) {
#if SC_HAS(__builtin_nontemporal_store)
    __builtin_nontemporal_store(bytes, (sc_vector *)to);
#elif SC_AVX512
    __builtin_ia32_movntdq512(to, bytes);
#elif SC_AVX2
    __builtin_ia32_movntdq256(to, bytes);
#elif SC_VECTOR_BYTES == 16 && defined(__SSE2__)
    __builtin_ia32_movntdq(to, bytes);
#else
    __builtin_memcpy(to, &bytes, sizeof bytes);
#endif
}

enum { SC_VECTORS_IN_LINE = 64 / SC_VECTOR_BYTES };

SC_FUNCTION void sc_flush_line(void *to, const void *held) {
#pragma GCC unroll 4
    for (int i = 0; i < SC_VECTORS_IN_LINE; i++)
        sc_nontemporal((sc_vector *)to + i, ((const sc_vector *)held)[i]);
}

// Written so that the compiler sees the zero where a vector is a whole cache line.
SC_FUNCTION int sc_place_in_line(int x, int lanes) { return x & (SC_VECTORS_IN_LINE - 1) * lanes; }

SC_FUNCTION sc_i$N sc_indices_i$N(int first) {
    static const __INT$N_TYPE__ counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    sc_i$N indices;
    __builtin_memcpy(&indices, counting, sizeof indices);
    return indices + first;
}

SC_FUNCTION sc_i$N sc_min_i$N(sc_i$N a, sc_i$N b) { return sc_select_i$N(a < b, a, b); }
SC_FUNCTION sc_i$N sc_max_i$N(sc_i$N a, sc_i$N b) { return sc_select_i$N(a > b, a, b); }
SC_FUNCTION sc_i$N sc_abs_i$N(sc_i$N a) { return sc_max_i$N(a, -a); }

SC_FUNCTION sc_i$N sc_mod_i$N(sc_i$N a, sc_i$N b) {
    if (!sc_any_m$N((b & (b - 1)) != 0)) return a & (b - 1);
    if (sc_any_m$N((a < 0) | (a >= b))) SC_EACH(SC_LANES_$N) a[lane] = sc_mod((int)a[lane], (int)b[lane]);
    return a;
}

// The lanes with these numbers, among those of `a` and then `b`.
SC_FUNCTION sc_f$N sc_pick_f$N(sc_f$N a, sc_f$N b, sc_i$N from) {
#ifdef __clang__
    const sc_f$N both[] = {a, b};
    SC_EACH(SC_LANES_$N) a[lane] = both[from[lane] / SC_LANES_$N][from[lane] % SC_LANES_$N];
    return a;
#else
    return __builtin_shuffle(a, b, from);
#endif
}
SC_FUNCTION sc_f$N sc_even_lanes_f$N(sc_f$N a, sc_f$N b) { return sc_pick_f$N(a, b, 2 * sc_indices_i$N(0)); }
SC_FUNCTION sc_f$N sc_doubled_lanes_f$N(sc_f$N a, int x) {
    return sc_pick_f$N(a, a, sc_indices_i$N(x & 1) >> 1);
}

// Interleaving the first half of the vectors with the second, once for each bit of their count, transposes
// them.
SC_FUNCTION void sc_transpose_f$N(void *square) {
    const sc_i$N lanes = sc_indices_i$N(0), lower = (lanes >> 1) + (lanes & 1) * SC_LANES_$N;
    sc_f$N rows[SC_LANES_$N], mixed[SC_LANES_$N];
    __builtin_memcpy(rows, square, sizeof rows);
#pragma GCC unroll 4
    for (int bit = 1; bit < SC_LANES_$N; bit *= 2) {
#pragma GCC unroll 16
        for (int i = 0; i < SC_LANES_$N; i++)
            mixed[i] =
                sc_pick_f$N(rows[i / 2], rows[i / 2 + SC_LANES_$N / 2], lower + i % 2 * (SC_LANES_$N / 2));
#pragma GCC unroll 16
        for (int i = 0; i < SC_LANES_$N; i++) rows[i] = mixed[i];
    }
    __builtin_memcpy(square, rows, sizeof rows);
}

SC_FUNCTION sc_f$N sc_random_f$N(sc_wide seed, sc_i$N ix, sc_i$N iy, sc_i$N iz, int nx, int ny) {
    sc_f$N values = {0};
    SC_EACH(SC_LANES_$N) values[lane] = sc_random(seed, (int)ix[lane], (int)iy[lane], (int)iz[lane], nx, ny);
    return values;
}

SC_FUNCTION sc_f$N sc_coarse_random_f$N(sc_wide seed, sc_i$N ix, sc_i$N iy, sc_i$N iz, int nx, int ny) {
    sc_f$N values = {0};
    SC_EACH(SC_LANES_$N)
    values[lane] = sc_coarse_random(seed, (int)ix[lane], (int)iy[lane], (int)iz[lane], nx, ny);
    return values;
}

#define SC_CONVERT __builtin_convertvector
// A vector's cells as an array stores them. Loads and stores are named for the storage, then the precision.
typedef $E __attribute__((vector_size(sizeof($E) * SC_LANES_$N), aligned(1))) sc_$S_in_$N;
SC_FUNCTION sc_f$N sc_load_f32_f$N(const float *at) { return SC_CONVERT(*(const sc_f32_in_$N *)at, sc_f$N); }
SC_FUNCTION sc_f$N sc_load_f64_f$N(const double *at) { return SC_CONVERT(*(const sc_f64_in_$N *)at, sc_f$N); }
SC_FUNCTION void sc_store_f32_f$N(float *at, sc_f$N a) { *(sc_f32_in_$N *)at = SC_CONVERT(a, sc_f32_in_$N); }
SC_FUNCTION void sc_store_f64_f$N(double *at, sc_f$N a) { *(sc_f64_in_$N *)at = SC_CONVERT(a, sc_f64_in_$N); }

// gcc widens bytes one by one unless it is told the instruction.
SC_FUNCTION sc_m32 sc_load_truth_f32(const unsigned char *at) {
    typedef char bytes_16 __attribute__((vector_size(16), unused));
    typedef long long words_2 __attribute__((vector_size(16), unused));
    const sc_truth_in_32 bytes = *(const sc_truth_in_32 *)at;
#if SC_AVX512 && SC_HAS(__builtin_ia32_pmovzxbd512_mask)
    return __builtin_ia32_pmovzxbd512_mask((bytes_16)bytes, (sc_i32){0}, -1) != 0;
#elif SC_AVX2 && SC_HAS(__builtin_ia32_pmovzxbd256)
    return __builtin_ia32_pmovzxbd256((bytes_16)(words_2){(long long)bytes, 0}) != 0;
#else
    return SC_CONVERT(bytes, sc_i32) != 0;
#endif
}

SC_FUNCTION sc_m64 sc_load_truth_f64(const unsigned char *at) {
    const sc_truth_in_64 bytes = *(const sc_truth_in_64 *)at;
    sc_bits word = 0;
    __builtin_memcpy(&word, &bytes, sizeof bytes);
    return word == 0 ? (sc_m64){0} : SC_CONVERT(bytes, sc_i64) != 0;
}

SC_FUNCTION void sc_store_truth_f$N(unsigned char *at, sc_m$N m) {
    *(sc_truth_in_$N *)at = SC_CONVERT(m & 1, sc_truth_in_$N);
}

SC_FUNCTION sc_f32 sc_load_f16_f32(const unsigned short *at) {
    return sc_widen_halves((sc_halves) * (const sc_f16_in_32 *)at);
}
SC_FUNCTION void sc_store_f16_f32(unsigned short *at, sc_f32 a) {
    *(sc_f16_in_32 *)at = (sc_f16_in_32)sc_narrow_to_halves(a);
}

// An f64 vector has half as many lanes: those of the first half of an f32 vector.
#define SC_RESIZED(Type, value)                                                                              \
    __extension__({                                                                                          \
        const __typeof__(value) from = value;                                                                \
        Type to = {0};                                                                                       \
        __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);                     \
        to;                                                                                                  \
    })

SC_FUNCTION sc_f64 sc_load_f16_f64(const unsigned short *at) {
    const sc_f16_in_64 halves = *(const sc_f16_in_64 *)at;
    const sc_f32 values = sc_widen_halves(SC_RESIZED(sc_halves, halves));
    return SC_CONVERT(SC_RESIZED(sc_f32_in_64, values), sc_f64);
}

SC_FUNCTION void sc_store_f16_f64(unsigned short *at, sc_f64 a) {
    const sc_halves halves = sc_narrow_to_halves(SC_RESIZED(sc_f32, SC_CONVERT(a, sc_f32_in_64)));
    *(sc_f16_in_64 *)at = SC_RESIZED(sc_f16_in_64, halves);
}

SC_FUNCTION sc_$L$N sc_load_wrapped_$S_f$N(const $E *row, int x, int count) {
    const int rest = x + SC_LANES_$N <= count ? x : x - count;
    return sc_select_$L$N(sc_indices_i$N(x) < count, sc_load_$S_f$N(row + x), sc_load_$S_f$N(row + rest));
}

SC_FUNCTION sc_$L$N sc_gather_$S_f$N(const $E *row, sc_i$N indices) {
#if $N == 32 && SC_AVX512 && SC_HAS(__builtin_ia32_gathersiv16sf)
    if (sizeof *row == 4) return (sc_$L$N)__builtin_ia32_gathersiv16sf((sc_f32){0}, row, indices, -1, 4);
#elif $N == 64 && SC_AVX512 && SC_HAS(__builtin_ia32_gatherdiv8df)
    typedef long long wide_indices __attribute__((vector_size(64)));
    if (sizeof *row == 8)
        return (sc_$L$N)__builtin_ia32_gatherdiv8df((sc_f64){0}, row, (wide_indices)indices, -1, 8);
#endif
    $E gathered[SC_LANES_$N];
    SC_EACH(SC_LANES_$N) gathered[lane] = row[indices[lane]];
    return sc_load_$S_f$N(gathered);
}

SC_FUNCTION sc_$L$N sc_fetch_$S_f$N(const $E *cells, sc_i$N x, sc_i$N y, sc_i$N z, sc_offset row,
                                    sc_offset plane) {
    $E fetched[SC_LANES_$N];
    SC_EACH(SC_LANES_$N) fetched[lane] = cells[x[lane] + y[lane] * row + z[lane] * plane];
    return sc_load_$S_f$N(fetched);
}

SC_FUNCTION void sc_fill_halos_$S_f$N($E *row, int count, int before, int after) {
    for (int x = -before; x < 0; x++) row[x] = row[sc_wrap(x, count)];
    for (int x = count; x < count + after; x++) row[x] = row[sc_wrap(x, count)];
}

static __attribute__((noinline, unused)) void sc_store_part_$S_f$N($E *at, sc_$L$N a, int first, int end) {
    $E stored[SC_LANES_$N];
    sc_store_$S_f$N(stored, a);
    for (int lane = sc_max(first, 0); lane < sc_min(end, SC_LANES_$N); lane++) at[lane] = stored[lane];
}

// Where the vectors from `x` on that are all false stop.
SC_FUNCTION int sc_first_true_f$N(const unsigned char *row, int x, int end) {
    typedef sc_i32 __attribute__((aligned(1), may_alias)) words;
    while (x + SC_VECTOR_BYTES <= end && !sc_any_m32(*(const words *)(row + x) != 0)) x += SC_VECTOR_BYTES;
    while (x + SC_LANES_$N <= end && !sc_any_m$N(sc_load_truth_f$N(row + x))) x += SC_LANES_$N;
    return x;
}

SC_FUNCTION sc_f64 sc_sum_f64(sc_f64 a, sc_f64 b) { return a + b; }

SC_FUNCTION void sc_accumulate_$K_f64(double *sums, sc_f64 values) {
    sc_store_f64_f64(sums, sc_$K_f64(sc_load_f64_f64(sums), values));
}

SC_FUNCTION void sc_accumulate_$K_f32(double *sums, sc_f32 values) {
    double wide[SC_LANES_32];
    sc_store_f64_f32(wide, values);
    sc_accumulate_$K_f64(sums, sc_load_f64_f64(wide));
    sc_accumulate_$K_f64(sums + SC_LANES_64, sc_load_f64_f64(wide + SC_LANES_64));
}
