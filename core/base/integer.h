// Whole-number arithmetic that C lacks. Divisors are positive.
#pragma once

#include <stdint.h>

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline void lower_to(int *bound, int value) {
    if (value < *bound) *bound = value;
}

static inline void raise_to(int *bound, int value) {
    if (value > *bound) *bound = value;
}

static inline int64_t floor_div(int64_t a, int64_t divisor) {
    return a / divisor - (a % divisor < 0);
}

static inline int64_t floor_mod(int64_t a, int64_t divisor) {
    return a - divisor * floor_div(a, divisor);
}

static inline int64_t ceil_div(int64_t a, int64_t divisor) {
    return -floor_div(-a, divisor);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
    return ceil_div(a, multiple) * multiple;
}
