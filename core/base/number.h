// Compile-time numbers: exact while they are rationals that fit in 64 bits, else f64.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double value;                   // the nearest f64
    int64_t numerator, denominator; // in lowest terms; the denominator is 0 if only `value` is known
} Number;

Number number_whole(int64_t whole);
Number number_ratio(int64_t numerator, int64_t denominator);
// Exact if the value is a whole number of at most 2^53.
Number number_from_double(double value);

bool number_is_exact(Number a);
bool number_is_whole(Number a); // exactly
bool number_is(Number a, int64_t whole);
bool number_same(Number a, Number b);
bool number_less(Number a, Number b);

Number number_add(Number a, Number b);
Number number_sub(Number a, Number b);
Number number_mul(Number a, Number b);
Number number_div(Number a, Number b);
Number number_neg(Number a);
Number number_floor(Number a);
Number number_power(Number base, int64_t exponent);

// The language's rule for counts and indices: true if `value` is within 1e-9 * max(1, |value|) of a whole.
bool nearly_whole(double value, int64_t *whole);
