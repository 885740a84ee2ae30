// The arithmetic of generated OpenCL: every value is a scalar.
// Build with -cl-fp32-correctly-rounded-divide-sqrt.
#pragma OPENCL FP_CONTRACT OFF

// Truths combine by & and |, which never branch.
#ifdef __has_warning
#if __has_warning("-Wbitwise-instead-of-logical")
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#endif
#endif

#define SC_FUNCTION static inline __attribute__((always_inline, unused))
#define SC_LONG_FUNCTION SC_FUNCTION

#define SC_VOCABULARY(N, real, integer)                                                                      \
    typedef real sc_f##N;                                                                                    \
    typedef integer sc_i##N;                                                                                 \
    typedef u##integer sc_u##N;                                                                              \
    typedef bool sc_m##N;                                                                                    \
    SC_DEFINE(real sc_splat_f##N(real a), a)                                                                 \
    SC_DEFINE(integer sc_splat_i##N(integer a), a)                                                           \
    SC_DEFINE(u##integer sc_splat_u##N(u##integer a), a)                                                     \
    SC_DEFINE(bool sc_splat_m##N(int a), a != 0)                                                             \
    SC_DEFINE(u##integer sc_bits_f##N(real a), as_u##integer(a))                                             \
    SC_DEFINE(real sc_from_bits_f##N(u##integer a), as_##real(a))                                            \
    SC_DEFINE(real sc_real_f##N(integer a), (real)a)                                                         \
    SC_DEFINE(bool sc_not_m##N(bool m), !m)                                                                  \
    SC_DEFINE(int sc_any_m##N(bool m), m)                                                                    \
    SC_DEFINE(bool sc_select_m##N(bool m, bool a, bool b), m ? a : b)                                        \
    SC_DEFINE(integer sc_select_i##N(bool m, integer a, integer b), m ? a : b)                               \
    SC_DEFINE(real sc_select_f##N(bool m, real a, real b), m ? a : b)                                        \
    SC_DEFINE(real sc_fma_f##N(real a, real b, real c), fma(a, b, c))                                        \
    SC_DEFINE(real sc_fms_f##N(real a, real b, real c), sc_fma_f##N(a, b, -c))                               \
    SC_DEFINE(real sc_fnma_f##N(real a, real b, real c), sc_fma_f##N(-a, b, c))                              \
    SC_DEFINE(real sc_fnms_f##N(real a, real b, real c), sc_fma_f##N(-a, b, -c))                             \
    SC_DEFINE(real sc_sqrt_f##N(real a), sqrt(a))                                                            \
    SC_DEFINE(real sc_abs_f##N(real a), fabs(a))                                                             \
    SC_DEFINE(real sc_round_f##N(real a), rint(a))                                                           \
    SC_DEFINE(real sc_floor_f##N(real a), floor(a))                                                          \
    SC_DEFINE(real sc_ceil_f##N(real a), ceil(a))
#define SC_DEFINE(head, value)                                                                               \
    SC_FUNCTION head {                                                                                       \
        return value;                                                                                        \
    }

SC_VOCABULARY(32, float, int)

#ifdef SC_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
SC_VOCABULARY(64, double, long)
#endif
