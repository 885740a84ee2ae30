// The math functions in f64, on the host.
#include <stdint.h>

typedef double sc_fN;
typedef uint64_t sc_uN;
#define LIBM(name) name
#define CONSTANTS "core/math/constants_f64.h"
#define APPLY math_apply_f64

#include "core/math/host.h"
