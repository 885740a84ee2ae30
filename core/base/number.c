#include "core/base/number.h"
#include "templates/launch_rules.h"

#include <math.h>
#include <string.h>

__extension__ typedef __int128 Int128;

static Int128 magnitude(Int128 a) {
    return a < 0 ? -a : a;
}

static Int128 common_divisor(Int128 a, Int128 b) {
    while (b) {
        Int128 rest = a <= INT64_MAX && b <= INT64_MAX ? (int64_t)a % (int64_t)b : a % b;
        a = b;
        b = rest;
    }
    return a;
}

// The ratio is rounded only once, even where its two parts do not fit in a double.
static double nearest_double(int64_t numerator, int64_t denominator) {
    if (numerator == 0) return 0;
    uint64_t top = (uint64_t)magnitude(numerator);
    int shift = 62 + __builtin_clzll(top) - __builtin_clzll((uint64_t)denominator);
    Int128 scaled = (Int128)top << shift;
    uint64_t quotient = (uint64_t)(scaled / denominator) | (scaled % denominator != 0);
    return copysign(ldexp((double)quotient, -shift), (double)numerator);
}

static Number inexact(double value) {
    return (Number){.value = value};
}

// `fallback` is the result if the ratio does not fit.
static Number reduced(Int128 numerator, Int128 denominator, double fallback) {
    Int128 divisor = common_divisor(magnitude(numerator), magnitude(denominator));
    if (denominator == 0 || divisor == 0) return inexact(fallback);
    if (denominator < 0) divisor = -divisor;
    numerator /= divisor;
    denominator /= divisor;
    if (magnitude(numerator) > INT64_MAX || denominator > INT64_MAX) return inexact(fallback);
    return (Number){nearest_double((int64_t)numerator, (int64_t)denominator), (int64_t)numerator,
                    (int64_t)denominator};
}

Number number_whole(int64_t whole) {
    return whole == INT64_MIN ? inexact((double)whole) : (Number){(double)whole, whole, 1};
}

Number number_ratio(int64_t numerator, int64_t denominator) {
    return reduced(numerator, denominator, (double)numerator / (double)denominator);
}

Number number_from_double(double value) {
    bool negative_zero = value == 0 && signbit(value);
    if (negative_zero || !(fabs(value) <= 0x1p53) || value != floor(value)) return inexact(value);
    return number_whole((int64_t)value);
}

bool number_is_exact(Number a) {
    return a.denominator != 0;
}

bool number_is_whole(Number a) {
    return a.denominator == 1;
}

bool number_is(Number a, int64_t whole) {
    return a.denominator == 1 && a.numerator == whole;
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

bool number_same(Number a, Number b) {
    return a.numerator == b.numerator && a.denominator == b.denominator &&
           bits_of(a.value) == bits_of(b.value);
}

static bool both_exact(Number a, Number b) {
    return number_is_exact(a) && number_is_exact(b);
}

bool number_less(Number a, Number b) {
    if (!both_exact(a, b)) return a.value < b.value;
    return (Int128)a.numerator * b.denominator < (Int128)b.numerator * a.denominator;
}

Number number_add(Number a, Number b) {
    if (!both_exact(a, b)) return number_from_double(a.value + b.value);
    return reduced((Int128)a.numerator * b.denominator + (Int128)b.numerator * a.denominator,
                   (Int128)a.denominator * b.denominator, a.value + b.value);
}

Number number_sub(Number a, Number b) {
    return number_add(a, number_neg(b));
}

Number number_mul(Number a, Number b) {
    if (!both_exact(a, b)) return number_from_double(a.value * b.value);
    return reduced((Int128)a.numerator * b.numerator, (Int128)a.denominator * b.denominator,
                   a.value * b.value);
}

Number number_div(Number a, Number b) {
    if (!both_exact(a, b)) return number_from_double(a.value / b.value);
    return reduced((Int128)a.numerator * b.denominator, (Int128)a.denominator * b.numerator,
                   a.value / b.value);
}

Number number_neg(Number a) {
    if (number_is(a, 0)) return a;
    return number_is_exact(a) ? (Number){-a.value, -a.numerator, a.denominator}
                              : number_from_double(-a.value);
}

Number number_floor(Number a) {
    if (!number_is_exact(a)) return number_from_double(floor(a.value));
    return number_whole(a.numerator / a.denominator - (a.numerator % a.denominator < 0));
}

Number number_power(Number base, int64_t exponent) {
    Number result = number_whole(1);
    for (uint64_t left = (uint64_t)magnitude(exponent); left; left /= 2) {
        if (left % 2) result = number_mul(result, base);
        if (left > 1) base = number_mul(base, base);
    }
    return exponent < 0 ? number_div(number_whole(1), result) : result;
}

bool nearly_whole(double value, int64_t *whole) {
    if (!sc_is_whole(value)) return false;
    *whole = (int64_t)rint(value);
    return true;
}
