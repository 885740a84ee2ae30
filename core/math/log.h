// The logarithm: log(2^k m) = k ln(2) + 2 atanh(s), where s = (m - 1) / (m + 1) and 1/2 <= m^2 < 2.

typedef struct {
    sc_fN k;
    sc_pair_fN s;
} sc_log_parts_fN;

// For a finite x > 0.
SC_FUNCTION sc_log_parts_fN sc_log_reduce_fN(sc_fN x) {
    sc_mN subnormal = x < SC_LEAST_NORMAL_fN;
    sc_uN bits = sc_bits_fN(sc_select_fN(subnormal, x * SC_UNIT_SPACING_fN, x));
    sc_uN one = sc_bits_fN(sc_splat_fN(1));
    sc_uN biased = (bits + (one - SC_ROOT_HALF_BITS_fN)) >> SC_FRACTION_BITS_fN;
    sc_fN m = sc_from_bits_fN(bits + one - (biased << SC_FRACTION_BITS_fN));
    sc_fN k = sc_from_bits_fN(biased | sc_bits_fN(sc_splat_fN(SC_UNIT_SPACING_fN))) -
              (SC_UNIT_SPACING_fN + SC_BIAS_fN);

    sc_pair_fN divisor = sc_ordered_sum_fN(sc_splat_fN(1), m);
    sc_fN inverse = 1 / divisor.hi, s = (m - 1) * inverse;
    sc_fN remainder = sc_fnma_fN(s, divisor.lo, sc_fnma_fN(s, divisor.hi, m - 1));
    sc_log_parts_fN parts = {sc_select_fN(subnormal, k - SC_FRACTION_BITS_fN, k), {s, remainder * inverse}};
    return parts;
}

// `usual` if x is finite and positive, else log(x).
SC_FUNCTION sc_fN sc_log_corners_fN(sc_fN x, sc_fN usual) {
    sc_fN corner = sc_select_fN(x == 0, -sc_infinity_fN(), sc_select_fN(x < 0, sc_nan_fN(), x));
    return sc_select_fN((x > 0) & (x < sc_infinity_fN()), usual, corner);
}

SC_LONG_FUNCTION sc_fN sc_log_fN(sc_fN x) {
    sc_log_parts_fN parts = sc_log_reduce_fN(x);
    sc_fN s = parts.s.hi, z = s * s;
    sc_fN tail = sc_fma_fN(s * z, sc_log_series_fN(z), parts.s.lo);
    sc_fN hi = sc_fma_fN(parts.k, sc_splat_fN(SC_LN2_HI_fN), s + s);
    return sc_log_corners_fN(x, hi + sc_fma_fN(parts.k, sc_splat_fN(SC_LN2_LO_fN), tail + tail));
}
