// The math functions in f32, on the host.
#define REAL float
#define BITS uint32_t
#define SC_LIBM(name) name##f
#define CONSTANTS "core/math/constants_f32.h"
#define APPLY math_apply_f32

#include "core/ir/math_host.h"
