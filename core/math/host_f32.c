// The math functions in f32, on the host.
#include <stdint.h>

typedef float sc_fN;
typedef uint32_t sc_uN;
#define LIBM(name) name##f
#define CONSTANTS "core/math/constants_f32.h"
#define APPLY math_apply_f32

#include "core/math/host.h"
