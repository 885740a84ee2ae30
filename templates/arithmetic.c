// The arithmetic of generated C: every value is a vector, and a truth is a lane of all ones or zeros.
// Builtins stand in for <immintrin.h>, which takes longer to compile than most kernels.
#ifndef SC_VECTOR_BYTES
#if defined(__AVX512F__)
#define SC_VECTOR_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define SC_VECTOR_BYTES 32
#else
#define SC_VECTOR_BYTES 16
#endif
#endif
#define SC_LANES_32 (SC_VECTOR_BYTES / 4)
#define SC_LANES_64 (SC_VECTOR_BYTES / 8)

#define SC_FUNCTION static inline __attribute__((always_inline, unused))
#define SC_LONG_FUNCTION static inline __attribute__((unused))

#ifdef __has_builtin
#define SC_HAS(builtin) __has_builtin(builtin)
#else
#define SC_HAS(builtin) 0
#endif
#if SC_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define SC_AVX512 1
#elif SC_VECTOR_BYTES == 32 && defined(__AVX2__) && defined(__FMA__)
#define SC_AVX2 1
#endif

// The operations that C has no operator for. `p` is x86's name for the type: ps or pd.
#define SC_EACH_LANE(N, value)                                                                               \
    __extension__({                                                                                          \
        sc_f##N result = a;                                                                                  \
        for (int lane = 0; lane < SC_LANES_##N; lane++) result[lane] = value;                                \
        result;                                                                                              \
    })
#define SC_LIBM_32(name) __builtin_##name##f
#define SC_LIBM_64(name) __builtin_##name

#if SC_AVX512 && SC_HAS(__builtin_ia32_vfmaddps512_mask)
#define SC_FMA(N, p) __builtin_ia32_vfmadd##p##512_mask(a, b, c, -1, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_vfmaddps256)
#define SC_FMA(N, p) __builtin_ia32_vfmadd##p##256(a, b, c)
#elif SC_HAS(__builtin_elementwise_fma)
#define SC_FMA(N, p) __builtin_elementwise_fma(a, b, c)
#else
#define SC_FMA(N, p) SC_EACH_LANE(N, SC_LIBM_##N(fma)(a[lane], b[lane], c[lane]))
#endif

// gcc folds a negation into an fma only if nothing else uses it, so these forms are spelled out.
#if SC_AVX512 && SC_HAS(__builtin_ia32_vfnmsubps512_mask)
#define SC_SIGNED_FMA(p, form, plain) __builtin_ia32_v##form##p##512_mask(a, b, c, -1, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_vfnmsubps256)
#define SC_SIGNED_FMA(p, form, plain) __builtin_ia32_v##form##p##256(a, b, c)
#else
#define SC_SIGNED_FMA(p, form, plain) plain
#endif

#if SC_AVX512 && SC_HAS(__builtin_ia32_sqrtps512_mask)
#define SC_SQRT(N, p) __builtin_ia32_sqrt##p##512_mask(a, a, -1, 4)
#elif SC_AVX512 && SC_HAS(__builtin_ia32_sqrtps512)
#define SC_SQRT(N, p) __builtin_ia32_sqrt##p##512(a, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_sqrtps256)
#define SC_SQRT(N, p) __builtin_ia32_sqrt##p##256(a)
#elif SC_HAS(__builtin_elementwise_sqrt)
#define SC_SQRT(N, p) __builtin_elementwise_sqrt(a)
#else
#define SC_SQRT(N, p) SC_EACH_LANE(N, SC_LIBM_##N(sqrt)(a[lane]))
#endif

#if SC_AVX512 && SC_HAS(__builtin_ia32_rndscaleps_mask)
#define SC_ROUND(N, p, mode, name) __builtin_ia32_rndscale##p##_mask(a, mode, a, -1, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_roundps256)
#define SC_ROUND(N, p, mode, name) __builtin_ia32_round##p##256(a, mode)
#else
#define SC_ROUND(N, p, mode, name) SC_EACH_LANE(N, SC_LIBM_##N(name)(a[lane]))
#endif

#if SC_AVX2 && SC_HAS(__builtin_ia32_blendvps256)
#define SC_SELECT(N, p) __builtin_ia32_blendv##p##256(b, a, (sc_f##N)m)
#else
#define SC_SELECT(N, p) (sc_f##N) sc_select_i##N(m, (sc_i##N)a, (sc_i##N)b)
#endif

// Subtracting zero spreads a number over the lanes and, unlike adding it, keeps -0.
// A select adds its halves: gcc makes one blend of that, but two instructions of their union.
#define SC_VOCABULARY(N, real, p)                                                                            \
    typedef real sc_f##N __attribute__((vector_size(SC_VECTOR_BYTES)));                                      \
    typedef __INT##N##_TYPE__ sc_i##N __attribute__((vector_size(SC_VECTOR_BYTES)));                         \
    typedef __UINT##N##_TYPE__ sc_u##N __attribute__((vector_size(SC_VECTOR_BYTES)));                        \
    typedef sc_i##N sc_m##N;                                                                                 \
    SC_DEFINE(sc_f##N sc_splat_f##N(real a), a - (sc_f##N){0})                                               \
    SC_DEFINE(sc_i##N sc_splat_i##N(__INT##N##_TYPE__ a), a - (sc_i##N){0})                                  \
    SC_DEFINE(sc_u##N sc_splat_u##N(__UINT##N##_TYPE__ a), a - (sc_u##N){0})                                 \
    SC_DEFINE(sc_m##N sc_splat_m##N(int a), sc_splat_i##N(-(a != 0)))                                        \
    SC_DEFINE(sc_u##N sc_bits_f##N(sc_f##N a), (sc_u##N)a)                                                   \
    SC_DEFINE(sc_f##N sc_from_bits_f##N(sc_u##N a), (sc_f##N)a)                                              \
    SC_DEFINE(sc_f##N sc_real_f##N(sc_i##N a), __builtin_convertvector(a, sc_f##N))                          \
    SC_DEFINE(sc_m##N sc_not_m##N(sc_m##N m), ~m)                                                            \
    SC_DEFINE(sc_i##N sc_select_i##N(sc_m##N m, sc_i##N a, sc_i##N b), (m & a) + (~m & b))                   \
    SC_DEFINE(sc_m##N sc_select_m##N(sc_m##N m, sc_m##N a, sc_m##N b), sc_select_i##N(m, a, b))              \
    SC_DEFINE(sc_f##N sc_select_f##N(sc_m##N m, sc_f##N a, sc_f##N b), SC_SELECT(N, p))                      \
    SC_DEFINE(sc_f##N sc_fma_f##N(sc_f##N a, sc_f##N b, sc_f##N c), SC_FMA(N, p))                            \
    SC_DEFINE(sc_f##N sc_fms_f##N(sc_f##N a, sc_f##N b, sc_f##N c),                                          \
              SC_SIGNED_FMA(p, fmsub, sc_fma_f##N(a, b, -c)))                                                \
    SC_DEFINE(sc_f##N sc_fnma_f##N(sc_f##N a, sc_f##N b, sc_f##N c),                                         \
              SC_SIGNED_FMA(p, fnmadd, sc_fma_f##N(-a, b, c)))                                               \
    SC_DEFINE(sc_f##N sc_fnms_f##N(sc_f##N a, sc_f##N b, sc_f##N c),                                         \
              SC_SIGNED_FMA(p, fnmsub, sc_fma_f##N(-a, b, -c)))                                              \
    SC_DEFINE(sc_f##N sc_sqrt_f##N(sc_f##N a), SC_SQRT(N, p))                                                \
    SC_DEFINE(sc_f##N sc_abs_f##N(sc_f##N a), (sc_f##N)((sc_i##N)a & __INT##N##_MAX__))                      \
    SC_DEFINE(sc_f##N sc_round_f##N(sc_f##N a), SC_ROUND(N, p, 8, rint))                                     \
    SC_DEFINE(sc_f##N sc_floor_f##N(sc_f##N a), SC_ROUND(N, p, 9, floor))                                    \
    SC_DEFINE(sc_f##N sc_ceil_f##N(sc_f##N a), SC_ROUND(N, p, 10, ceil))
#define SC_DEFINE(head, value)                                                                               \
    SC_FUNCTION head {                                                                                       \
        return value;                                                                                        \
    }

SC_VOCABULARY(32, float, ps)

SC_FUNCTION int sc_any_m32(sc_m32 m) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_cmpd512_mask)
    return __builtin_ia32_cmpd512_mask(m, (sc_m32){0}, 4, -1) != 0;
#elif SC_AVX2 && SC_HAS(__builtin_ia32_movmskps256)
    return __builtin_ia32_movmskps256((sc_f32)m) != 0;
#else
    int any = 0;
    for (int lane = 0; lane < SC_LANES_32; lane++) any |= m[lane];
    return any != 0;
#endif
}

#ifdef SC_F64
SC_VOCABULARY(64, double, pd)

SC_FUNCTION int sc_any_m64(sc_m64 m) {
    return sc_any_m32((sc_m32)m);
}
#endif
