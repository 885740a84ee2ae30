// The arithmetic of generated CUDA: every value is a scalar. Compile with --fmad=false.
#define SC_FUNCTION static __device__ __forceinline__ __attribute__((unused))
#define SC_LONG_FUNCTION static __device__ inline __attribute__((unused))
#ifndef SC_REAL
#define SC_REAL(type) type
#endif

#define SC_VOCABULARY(N, real, integer, f)                                                                   \
    typedef SC_REAL(real) sc_f##N;                                                                           \
    typedef integer sc_i##N;                                                                                 \
    typedef unsigned integer sc_u##N;                                                                        \
    typedef bool sc_m##N;                                                                                    \
    SC_DEFINE(sc_f##N sc_splat_f##N(sc_f##N a), a)                                                           \
    SC_DEFINE(sc_i##N sc_splat_i##N(sc_i##N a), a)                                                           \
    SC_DEFINE(sc_u##N sc_splat_u##N(sc_u##N a), a)                                                           \
    SC_DEFINE(bool sc_splat_m##N(int a), a != 0)                                                             \
    SC_DEFINE(bool sc_not_m##N(bool m), !m)                                                                  \
    SC_DEFINE(int sc_any_m##N(bool m), m)                                                                    \
    SC_DEFINE(bool sc_select_m##N(bool m, bool a, bool b), m ? a : b)                                        \
    SC_DEFINE(sc_i##N sc_select_i##N(bool m, sc_i##N a, sc_i##N b), m ? a : b)                               \
    SC_DEFINE(sc_f##N sc_select_f##N(bool m, sc_f##N a, sc_f##N b), m ? a : b)                               \
    SC_DEFINE(sc_f##N sc_fma_f##N(real a, real b, real c), __fma##f##_rn(a, b, c))                           \
    SC_DEFINE(sc_f##N sc_fms_f##N(real a, real b, real c), sc_fma_f##N(a, b, -c))                            \
    SC_DEFINE(sc_f##N sc_fnma_f##N(real a, real b, real c), sc_fma_f##N(-a, b, c))                           \
    SC_DEFINE(sc_f##N sc_fnms_f##N(real a, real b, real c), sc_fma_f##N(-a, b, -c))                          \
    SC_DEFINE(sc_f##N sc_abs_f##N(sc_f##N a), fabs##f(a))                                                    \
    SC_DEFINE(sc_f##N sc_round_f##N(sc_f##N a), rint##f(a))                                                  \
    SC_DEFINE(sc_f##N sc_floor_f##N(sc_f##N a), floor##f(a))                                                 \
    SC_DEFINE(sc_f##N sc_ceil_f##N(sc_f##N a), ceil##f(a))
#define SC_DEFINE(head, value)                                                                               \
    SC_FUNCTION head {                                                                                       \
        return value;                                                                                        \
    }

SC_VOCABULARY(32, float, int, f)
SC_DEFINE(sc_u32 sc_bits_f32(sc_f32 a), __float_as_uint(a))
SC_DEFINE(sc_f32 sc_from_bits_f32(sc_u32 a), __uint_as_float(a))
SC_DEFINE(sc_f32 sc_real_f32(sc_i32 a), __int2float_rn(a))
SC_DEFINE(sc_f32 sc_sqrt_f32(sc_f32 a), __fsqrt_rn(a))

#ifdef SC_F64
SC_VOCABULARY(64, double, long long, )
SC_DEFINE(sc_u64 sc_bits_f64(sc_f64 a), (sc_u64)__double_as_longlong(a))
SC_DEFINE(sc_f64 sc_from_bits_f64(sc_u64 a), __longlong_as_double((sc_i64)a))
SC_DEFINE(sc_f64 sc_real_f64(sc_i64 a), __ll2double_rn(a))
SC_DEFINE(sc_f64 sc_sqrt_f64(sc_f64 a), __dsqrt_rn(a))
#endif
