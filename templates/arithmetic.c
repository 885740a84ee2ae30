// Every value is a vector, and a truth is a lane of all ones or zeros.
// Builtins stand in for <immintrin.h>, which takes longer to compile than most kernels.
#if !defined(SC_VECTOR_BYTES) && defined(__AVX512F__)
#define SC_VECTOR_BYTES 64
#elif !defined(SC_VECTOR_BYTES) && defined(__AVX2__) && defined(__FMA__)
#define SC_VECTOR_BYTES 32
#elif !defined(SC_VECTOR_BYTES)
#define SC_VECTOR_BYTES 16
#endif
#if SC_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define SC_AVX512 1
#elif SC_VECTOR_BYTES == 32 && defined(__AVX2__) && defined(__FMA__)
#define SC_AVX2 1
#endif
#ifdef __has_builtin
#define SC_HAS(builtin) __has_builtin(builtin)
#else
#define SC_HAS(builtin) 0
#endif
#define SC_LANES_$N (SC_VECTOR_BYTES / $B)
#define SC_EACH(lanes) for (int lane = 0; lane < (lanes); lane++)
#define SC_FUNCTION static inline __attribute__((always_inline, unused))
#define SC_LONG_FUNCTION static inline __attribute__((unused))

typedef $R sc_f$N __attribute__((vector_size(SC_VECTOR_BYTES)));
typedef __INT$N_TYPE__ sc_i$N __attribute__((vector_size(SC_VECTOR_BYTES)));
typedef __UINT$N_TYPE__ sc_u$N __attribute__((vector_size(SC_VECTOR_BYTES)));
typedef sc_i$N sc_m$N;

// Subtracting zero spreads a number over the lanes and, unlike adding it, keeps -0.
SC_FUNCTION sc_f$N sc_splat_f$N($R a) { return a - (sc_f$N){0}; }
SC_FUNCTION sc_i$N sc_splat_i$N(__INT$N_TYPE__ a) { return a - (sc_i$N){0}; }
SC_FUNCTION sc_u$N sc_splat_u$N(__UINT$N_TYPE__ a) { return a - (sc_u$N){0}; }
SC_FUNCTION sc_m$N sc_splat_m$N(int a) { return sc_splat_i$N(-(a != 0)); }
SC_FUNCTION sc_u$N sc_bits_f$N(sc_f$N a) { return (sc_u$N)a; }
SC_FUNCTION sc_f$N sc_from_bits_f$N(sc_u$N a) { return (sc_f$N)a; }
SC_FUNCTION sc_f$N sc_real_f$N(sc_i$N a) { return __builtin_convertvector(a, sc_f$N); }
SC_FUNCTION sc_f$N sc_abs_f$N(sc_f$N a) { return (sc_f$N)((sc_i$N)a & __INT$N_MAX__); }
SC_FUNCTION sc_m$N sc_not_m$N(sc_m$N m) { return ~m; }
// gcc makes one blend of the sum of the halves, but two instructions of their union.
SC_FUNCTION sc_i$N sc_select_i$N(sc_m$N m, sc_i$N a, sc_i$N b) { return (m & a) + (~m & b); }
SC_FUNCTION sc_m$N sc_select_m$N(sc_m$N m, sc_m$N a, sc_m$N b) { return sc_select_i$N(m, a, b); }

SC_FUNCTION sc_f$N sc_select_f$N(sc_m$N m, sc_f$N a, sc_f$N b) {
#if SC_AVX2 && SC_HAS(__builtin_ia32_blendvps256)
    return __builtin_ia32_blendv$P256(b, a, (sc_f$N)m);
#else
    return (sc_f$N)sc_select_i$N(m, (sc_i$N)a, (sc_i$N)b);
#endif
}

SC_FUNCTION int sc_any_m32(sc_m32 m) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_cmpd512_mask)
    return __builtin_ia32_cmpd512_mask(m, (sc_m32){0}, 4, -1) != 0;
#elif SC_AVX2 && SC_HAS(__builtin_ia32_movmskps256)
    return __builtin_ia32_movmskps256((sc_f32)m) != 0;
#else
    int any = 0;
    SC_EACH(SC_LANES_32) any |= m[lane];
    return any != 0;
#endif
}
SC_FUNCTION int sc_any_m64(sc_m64 m) { return sc_any_m32((sc_m32)m); }

SC_FUNCTION sc_f$N sc_fma_f$N(sc_f$N a, sc_f$N b, sc_f$N c) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_vfmaddps512_mask)
    return __builtin_ia32_vfmadd$P512_mask(a, b, c, -1, 4);
#elif SC_AVX2 && SC_HAS(__builtin_ia32_vfmaddps256)
    return __builtin_ia32_vfmadd$P256(a, b, c);
#elif SC_HAS(__builtin_elementwise_fma)
    return __builtin_elementwise_fma(a, b, c);
#else
    SC_EACH(SC_LANES_$N) a[lane] = __builtin_fma$F(a[lane], b[lane], c[lane]);
    return a;
#endif
}

// gcc folds a negation into an fma only if nothing else uses it, so these forms are spelled out.
#if SC_AVX512 && SC_HAS(__builtin_ia32_vfnmsubps512_mask)
#define SC_FMA(form, plain) __builtin_ia32_v##form##512_mask(a, b, c, -1, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_vfnmsubps256)
#define SC_FMA(form, plain) __builtin_ia32_v##form##256(a, b, c)
#else
#define SC_FMA(form, plain) plain
#endif
SC_FUNCTION sc_f$N sc_fms_f$N(sc_f$N a, sc_f$N b, sc_f$N c) { return SC_FMA(fmsub$P, sc_fma_f$N(a, b, -c)); }
SC_FUNCTION sc_f$N sc_fnma_f$N(sc_f$N a, sc_f$N b, sc_f$N c) {
    return SC_FMA(fnmadd$P, sc_fma_f$N(-a, b, c));
}
SC_FUNCTION sc_f$N sc_fnms_f$N(sc_f$N a, sc_f$N b, sc_f$N c) {
    return SC_FMA(fnmsub$P, sc_fma_f$N(-a, b, -c));
}

SC_FUNCTION sc_f$N sc_sqrt_f$N(sc_f$N a) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_sqrtps512_mask)
    return __builtin_ia32_sqrt$P512_mask(a, a, -1, 4);
#elif SC_AVX512 && SC_HAS(__builtin_ia32_sqrtps512)
    return __builtin_ia32_sqrt$P512(a, 4);
#elif SC_AVX2 && SC_HAS(__builtin_ia32_sqrtps256)
    return __builtin_ia32_sqrt$P256(a);
#elif SC_HAS(__builtin_elementwise_sqrt)
    return __builtin_elementwise_sqrt(a);
#else
    SC_EACH(SC_LANES_$N) a[lane] = __builtin_sqrt$F(a[lane]);
    return a;
#endif
}

SC_FUNCTION sc_f$N sc_$Q_f$N(sc_f$N a) {
#if SC_AVX512 && SC_HAS(__builtin_ia32_rndscaleps_mask)
    return __builtin_ia32_rndscale$P_mask(a, $M, a, -1, 4);
#elif SC_AVX2 && SC_HAS(__builtin_ia32_roundps256)
    return __builtin_ia32_round$P256(a, $M);
#else
    SC_EACH(SC_LANES_$N) a[lane] = __builtin_$C$F(a[lane]);
    return a;
#endif
}

SC_FUNCTION sc_f$N sc_join_maxima_f$N(sc_f$N a, sc_f$N b) {
    return (sc_f$N)(((sc_i$N)a & (sc_i$N)b) | (((sc_i$N)a | (sc_i$N)b) & __INT$N_MAX__));
}

// x86 gives the second operand of a tie or a NaN, so the two orders together hold the answer.
#if SC_AVX512 && SC_HAS(__builtin_ia32_minps512_mask)
#define SC_X86_CHOICE(name, a, b) __builtin_ia32_##name##512_mask(a, b, a, -1, 4)
#elif SC_AVX512 && SC_HAS(__builtin_ia32_minps512)
#define SC_X86_CHOICE(name, a, b) __builtin_ia32_##name##512(a, b, 4)
#elif SC_AVX2 && SC_HAS(__builtin_ia32_minps256)
#define SC_X86_CHOICE(name, a, b) __builtin_ia32_##name##256(a, b)
#endif
#ifdef SC_X86_CHOICE
#define SC_MINIMUM_$N(a, b) (sc_f$N)((sc_i$N)SC_X86_CHOICE(min$P, a, b) | (sc_i$N)SC_X86_CHOICE(min$P, b, a))
#endif
#ifdef SC_X86_CHOICE
#define SC_MAXIMUM_$N(a, b) sc_join_maxima_f$N(SC_X86_CHOICE(max$P, a, b), SC_X86_CHOICE(max$P, b, a))
#endif
