// Compile with --fmad=false.
#define SC_FUNCTION static __device__ __forceinline__ __attribute__((unused))
#define SC_LONG_FUNCTION static __device__ inline __attribute__((unused))
#define SC_SHARED
#define sc_count_up(count) atomicAdd(count, 1)
#define SC_INFINITY __int_as_float(0x7f800000)
#define SC_NAN __int_as_float(0x7fc00000)
// The GPU's generation, which an OpenCL driver of NVIDIA's is told too.
#define SC_NVIDIA (__CUDA_ARCH__ / 100)
#ifndef SC_REAL
#define SC_REAL(type) type
#endif

typedef SC_REAL($R) sc_f$N;
typedef int sc_i32;
typedef unsigned sc_u32;
typedef long long sc_i64;
typedef unsigned long long sc_u64;
typedef long long sc_wide;
typedef unsigned long long sc_bits;
SC_FUNCTION sc_f$N sc_fma_f$N($R a, $R b, $R c) { return __fma$F_rn(a, b, c); }
SC_FUNCTION sc_f$N sc_abs_f$N(sc_f$N a) { return fabs$F(a); }
SC_FUNCTION sc_f$N sc_$Q_f$N(sc_f$N a) { return $C$F(a); }
SC_FUNCTION sc_u32 sc_bits_f32(sc_f32 a) { return __float_as_uint(a); }
SC_FUNCTION sc_u64 sc_bits_f64(sc_f64 a) { return (sc_u64)__double_as_longlong(a); }
SC_FUNCTION sc_f32 sc_from_bits_f32(sc_u32 a) { return __uint_as_float(a); }
SC_FUNCTION sc_f64 sc_from_bits_f64(sc_u64 a) { return __longlong_as_double((sc_i64)a); }
SC_FUNCTION sc_f32 sc_real_f32(sc_i32 a) { return __int2float_rn(a); }
SC_FUNCTION sc_f64 sc_real_f64(sc_i64 a) { return __ll2double_rn(a); }
SC_FUNCTION sc_f32 sc_sqrt_f32(sc_f32 a) { return __fsqrt_rn(a); }
SC_FUNCTION sc_f64 sc_sqrt_f64(sc_f64 a) { return __dsqrt_rn(a); }
