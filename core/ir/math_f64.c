// The math functions in f64, on the host.
#define REAL double
#define BITS uint64_t
#define SC_LIBM(name) name
#define CONSTANTS "core/math/constants_f64.h"
#define APPLY math_apply_f64

#include "core/ir/math_host.h"
