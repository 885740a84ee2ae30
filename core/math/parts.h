// What the math functions share: signs, powers of two, and numbers of twice the precision.

// The sum hi + lo, left unrounded.
typedef struct {
    sc_fN hi, lo;
} sc_pair_fN;

// Exact if |a| >= |b| or a is 0.
SC_FUNCTION sc_pair_fN sc_ordered_sum_fN(sc_fN a, sc_fN b) {
    sc_fN hi = a + b;
    sc_pair_fN sum = {hi, (a - hi) + b};
    return sum;
}

SC_FUNCTION sc_pair_fN sc_product_fN(sc_fN a, sc_fN b) {
    sc_fN hi = a * b;
    sc_pair_fN product = {hi, sc_fms_fN(a, b, hi)};
    return product;
}

SC_FUNCTION sc_fN sc_infinity_fN(void) { return sc_from_bits_fN(sc_splat_uN(SC_INFINITY_BITS_fN)); }

SC_FUNCTION sc_fN sc_nan_fN(void) {
    return sc_from_bits_fN(sc_splat_uN(SC_INFINITY_BITS_fN | SC_INFINITY_BITS_fN >> 1));
}

// -a if the sign bit of b is set, else a.
SC_FUNCTION sc_fN sc_times_sign_fN(sc_fN a, sc_fN b) {
    return sc_from_bits_fN(sc_bits_fN(a) ^ (sc_bits_fN(b) & sc_bits_fN(sc_splat_fN(-0.0f))));
}

// For a whole k that is a normal exponent. Adding UNIT_SPACING puts a whole number into the lowest bits.
SC_FUNCTION sc_fN sc_two_to_fN(sc_fN k) {
    return sc_from_bits_fN(sc_bits_fN(k + (SC_UNIT_SPACING_fN + SC_BIAS_fN)) << SC_FRACTION_BITS_fN);
}
