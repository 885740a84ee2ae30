// Build with -cl-fp32-correctly-rounded-divide-sqrt.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Truths combine by & and |, which never branch.
#ifdef __has_warning
#if __has_warning("-Wbitwise-instead-of-logical")
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#endif
#endif

#define SC_FUNCTION static inline __attribute__((always_inline, unused))
#define SC_LONG_FUNCTION SC_FUNCTION
#define SC_SHARED __local
#define sc_count_up(count) atomic_inc(count)
#define SC_INFINITY as_float(0x7f800000)
#define SC_NAN as_float(0x7fc00000)

typedef $R sc_f$N;
typedef $I sc_i$N;
typedef u$I sc_u$N;
typedef long sc_wide;
typedef ulong sc_bits;
SC_FUNCTION u$I sc_bits_f$N($R a) { return as_u$I(a); }
SC_FUNCTION $R sc_from_bits_f$N(u$I a) { return as_$R(a); }
SC_FUNCTION $R sc_real_f$N($I a) { return ($R)a; }
SC_FUNCTION $R sc_fma_f$N($R a, $R b, $R c) { return fma(a, b, c); }
SC_FUNCTION $R sc_sqrt_f$N($R a) { return sqrt(a); }
SC_FUNCTION $R sc_abs_f$N($R a) { return fabs(a); }
SC_FUNCTION $R sc_$Q_f$N($R a) { return $C(a); }
