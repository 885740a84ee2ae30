// pow(x, y) = exp(y log(x)). The exponent may reach 745, so the logarithm needs ten more bits than usual.

SC_FUNCTION sc_pair_fN sc_long_atanh_fN(sc_pair_fN s) {
    sc_pair_fN square = sc_product_fN(s.hi, s.hi), cube = sc_product_fN(square.hi, s.hi);
    square.lo = sc_fma_fN(s.hi + s.hi, s.lo, square.lo);
    cube.lo = sc_fma_fN(square.lo, s.hi, sc_fma_fN(square.hi, s.lo, cube.lo));
    sc_fN z = square.hi + square.lo;
    sc_fN past_third = sc_fma_fN(z, sc_pow_series_fN(z), sc_splat_fN(SC_THIRD_LO_fN));
    sc_pair_fN factor = sc_ordered_sum_fN(sc_splat_fN(SC_THIRD_HI_fN), past_third);
    sc_pair_fN tail = sc_product_fN(cube.hi, factor.hi), sum = sc_ordered_sum_fN(s.hi, tail.hi);
    sum.lo += s.lo + sc_fma_fN(cube.lo, factor.hi, sc_fma_fN(cube.hi, factor.lo, tail.lo));
    return sum;
}

SC_FUNCTION sc_pair_fN sc_long_log_fN(sc_fN x) {
    sc_log_parts_fN parts = sc_log_reduce_fN(x);
    sc_pair_fN angle = sc_long_atanh_fN(parts.s), whole = sc_product_fN(parts.k, sc_splat_fN(SC_LN2_HI_fN));
    sc_pair_fN sum = sc_ordered_sum_fN(whole.hi, angle.hi + angle.hi);
    sum.lo += sc_fma_fN(parts.k, sc_splat_fN(SC_LN2_LO_fN), whole.lo) + (angle.lo + angle.lo);
    sum.hi = sc_log_corners_fN(x, sum.hi);
    return sum;
}

SC_LONG_FUNCTION sc_fN sc_pow_fN(sc_fN x, sc_fN y) {
    sc_fN a = sc_abs_fN(x), one = sc_splat_fN(1);
    sc_pair_fN logarithm = sc_long_log_fN(a), exponent = sc_product_fN(y, logarithm.hi);
    sc_mN in_range = sc_abs_fN(exponent.hi) < SC_EXP_LIMIT_fN;
    sc_fN tail = sc_select_fN(in_range, sc_fma_fN(y, logarithm.lo, exponent.lo), sc_splat_fN(0));
    sc_fN power = sc_scaled_exp_fN(exponent.hi, tail, 0);

    sc_mN whole = sc_round_fN(y) == y, odd = whole & (sc_round_fN(y * 0.5f) != y * 0.5f);
    power = sc_select_fN((y == 0) | (a == 1), one, power);
    power = sc_select_fN(odd, sc_times_sign_fN(power, x), power);
    return sc_select_fN((x < 0) & (a < sc_infinity_fN()) & sc_not_mN(whole), sc_nan_fN(), power);
}
