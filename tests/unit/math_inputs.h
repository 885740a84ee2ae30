// Arguments for the tests of the math functions: corners, and seeded random numbers.
#pragma once

#include "core/ir/op.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const double corner_sizes[] = {
    0, DBL_TRUE_MIN, DBL_MIN,    FLT_TRUE_MIN, FLT_MIN, 0.5,     1,        2,
    3, 2.5,          0x1p23 + 1, 0x1p52 + 1,   FLT_MAX, DBL_MAX, INFINITY, NAN};
enum { CORNERS = 2 * sizeof corner_sizes / sizeof *corner_sizes };

static inline double corner(int n) {
    return n % 2 ? -corner_sizes[n / 2] : corner_sizes[n / 2];
}

static inline double rounded(double value, Precision precision) {
    return precision == PRECISION_F32 ? (float)value : value;
}

static inline double uniform(unsigned short state[3], double low, double high) {
    return low + (high - low) * (erand48(state) + erand48(state) * 0x1p-48);
}

// Of either sign: near 1, of a moderate size, or of any size from the subnormals up, a third of the time
// each.
static inline double any_number(unsigned short state[3], Precision precision) {
    double reach[] = {2, 12, precision == PRECISION_F32 ? 150 : 1075};
    double exponents = reach[nrand48(state) % 3];
    double size = ldexp(uniform(state, 1, 2), (int)floor(uniform(state, -exponents, exponents)));
    return rounded(erand48(state) < 0.5 ? -size : size, precision);
}
