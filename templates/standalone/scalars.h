// ---- Scalars, which the host works out in f64

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SC_HOST_FUNCTION static inline __attribute__((unused))
#define SC_HOST_LONG_FUNCTION SC_HOST_FUNCTION

typedef double sc_host_f64;
typedef uint64_t sc_host_u64;
typedef int sc_host_m64;
#define sc_host_splat_f64(a) ((double)(a))
#define sc_host_splat_u64(a) ((uint64_t)(a))
#define sc_host_not_m64(m) (!(m))
#define sc_host_any_m64(m) (m)
#define sc_host_fma_f64 fma
#define sc_host_fms_f64(a, b, c) fma(a, b, -(c))
#define sc_host_fnma_f64(a, b, c) fma(-(a), b, c)
#define sc_host_sqrt_f64 sqrt
#define sc_host_abs_f64 fabs
#define sc_host_round_f64 rint
#define sc_host_floor_f64 floor
#define sc_host_ceil_f64 ceil
#define sc_host_isfinite_f64(a) (isfinite(a) != 0)

SC_HOST_FUNCTION double sc_host_select_f64(int m, double a, double b) {
    return m ? a : b;
}

SC_HOST_FUNCTION double sc_host_min_f64(double a, double b) {
    return a < b || a != a ? a : b;
}

SC_HOST_FUNCTION double sc_host_max_f64(double a, double b) {
    return a > b || a != a ? a : b;
}

SC_HOST_FUNCTION double sc_host_sign_f64(double a) {
    return a > 0 ? 1 : a < 0 ? -1 : a;
}

SC_HOST_FUNCTION uint64_t sc_host_bits_f64(double a) {
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

SC_HOST_FUNCTION double sc_host_from_bits_f64(uint64_t bits) {
    double a;
    memcpy(&a, &bits, sizeof a);
    return a;
}

SC_HOST_FUNCTION int sc_is_whole(double a) {
    return fabs(a) < 9223372036854775808.0 && fabs(a - rint(a)) <= 1e-9 * fmax(1, fabs(a));
}

SC_HOST_FUNCTION int sc_is_index(double a, int count) {
    return sc_is_whole(a) && rint(a) >= 0 && rint(a) < count;
}

// NaN gives `low`.
SC_HOST_FUNCTION double sc_clamped(double a, double low, double high) {
    return a > low ? (a < high ? a : high) : low;
}
