// sin, cos and tan of k pi/2 + r, with pi/2 in three parts (Cody and Waite's reduction).

typedef struct {
    sc_pair_fN sine, cosine; // of r
    sc_mN odd, second_half;  // k mod 4 is 1 or 3; is 2 or 3
} sc_angle_fN;

// Takes whole turns off a huge angle, at an absolute error near a * epsilon^2.
SC_FUNCTION sc_fN sc_unwind_fN(sc_fN a) {
    while (sc_any_mN(sc_abs_fN(a) > SC_TRIG_LIMIT_fN)) {
        sc_fN k = 4 * sc_round_fN(a * (SC_TWO_OVER_PI_fN / 4));
        sc_fN rest = sc_fnma_fN(k, sc_splat_fN(SC_HALF_PI_HI_fN), a);
        rest = sc_fnma_fN(k, sc_splat_fN(SC_HALF_PI_MID_fN), rest);
        a = sc_select_fN(sc_abs_fN(a) > SC_TRIG_LIMIT_fN, rest, a);
    }
    return a;
}

// a - k pi/2.
SC_FUNCTION sc_pair_fN sc_past_quadrant_fN(sc_fN a, sc_fN k) {
    sc_fN first = sc_fnma_fN(k, sc_splat_fN(SC_HALF_PI_HI_fN), a); // exact
    sc_pair_fN second = sc_product_fN(k, sc_splat_fN(-SC_HALF_PI_MID_fN));
    // Exact in either order, since `first` has no bits below those of `second`.
    sc_pair_fN sum = sc_ordered_sum_fN(first, second.hi);
    return sc_ordered_sum_fN(sum.hi, sum.lo + sc_fnma_fN(k, sc_splat_fN(SC_HALF_PI_LO_fN), second.lo));
}

// Of |x|.
SC_FUNCTION sc_angle_fN sc_reduce_angle_fN(sc_fN x) {
    sc_fN a = sc_unwind_fN(sc_abs_fN(x)), shifter = sc_splat_fN(1.5f * SC_UNIT_SPACING_fN);
    sc_fN shifted = sc_fma_fN(a, sc_splat_fN(SC_TWO_OVER_PI_fN), shifter); // its lowest bits are k's
    sc_pair_fN r = sc_past_quadrant_fN(a, shifted - shifter), square = sc_product_fN(r.hi, r.hi);
    sc_fN z = square.hi;
    sc_angle_fN angle;
    angle.cosine = sc_ordered_sum_fN(sc_splat_fN(1), -0.5f * z);
    angle.sine.hi = r.hi;
    angle.sine.lo = sc_fma_fN(r.hi * z, sc_sin_series_fN(z), r.lo * angle.cosine.hi);
    angle.cosine.lo += sc_fms_fN(z * z, sc_cos_series_fN(z), sc_fma_fN(r.hi, r.lo, 0.5f * square.lo));
    angle.odd = (sc_bits_fN(shifted) & 1) != 0;
    angle.second_half = (sc_bits_fN(shifted) & 2) != 0;
    return angle;
}

SC_LONG_FUNCTION sc_fN sc_sin_fN(sc_fN x) {
    sc_angle_fN angle = sc_reduce_angle_fN(x);
    sc_fN y = sc_select_fN(angle.odd, angle.cosine.hi + angle.cosine.lo, angle.sine.hi + angle.sine.lo);
    return sc_times_sign_fN(sc_select_fN(angle.second_half, -y, y), x);
}

SC_LONG_FUNCTION sc_fN sc_cos_fN(sc_fN x) {
    sc_angle_fN angle = sc_reduce_angle_fN(x);
    sc_fN y = sc_select_fN(angle.odd, -(angle.sine.hi + angle.sine.lo), angle.cosine.hi + angle.cosine.lo);
    return sc_select_fN(angle.second_half, -y, y);
}

SC_LONG_FUNCTION sc_fN sc_tan_fN(sc_fN x) {
    sc_angle_fN angle = sc_reduce_angle_fN(x);
    sc_pair_fN s = sc_ordered_sum_fN(angle.sine.hi, angle.sine.lo);
    sc_pair_fN c = sc_ordered_sum_fN(angle.cosine.hi, angle.cosine.lo);
    sc_pair_fN top = {sc_select_fN(angle.odd, -c.hi, s.hi), sc_select_fN(angle.odd, -c.lo, s.lo)};
    sc_pair_fN bottom = {sc_select_fN(angle.odd, s.hi, c.hi), sc_select_fN(angle.odd, s.lo, c.lo)};
    sc_fN inverse = 1 / bottom.hi, quotient = top.hi * inverse;
    sc_fN remainder = sc_fnma_fN(quotient, bottom.hi, top.hi) + sc_fnma_fN(quotient, bottom.lo, top.lo);
    return sc_times_sign_fN(sc_fma_fN(remainder, inverse, quotient), x);
}
