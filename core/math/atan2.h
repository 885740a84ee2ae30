// atan2(y, x) = n pi/4 + atan(t), with |t| <= 1/2.

SC_LONG_FUNCTION sc_fN sc_atan2_fN(sc_fN y, sc_fN x) {
    sc_fN zero = sc_splat_fN(0), one = sc_splat_fN(1), ax = sc_abs_fN(x), ay = sc_abs_fN(y);
    sc_mN steep = ay > ax, leftward = sc_times_sign_fN(one, x) < 0;
    sc_fN small = sc_select_fN(steep, ax, ay), big = sc_select_fN(steep, ay, ax);

    // Near the diagonal, measure from it. Halving keeps the sum finite.
    sc_mN diagonal = (small + small > big) | (small == sc_infinity_fN());
    sc_fN scale = sc_select_fN(big > 1, sc_splat_fN(0.5f), one);
    sc_fN t = sc_select_fN(diagonal, (small - big) * scale, small) /
              sc_select_fN(diagonal, sc_fma_fN(small, scale, big * scale), big);
    t = sc_select_fN(small == big, zero, t);

    sc_fN n = sc_select_fN(diagonal, one, zero);
    n = sc_select_fN(steep, 2 - n, n);
    n = sc_select_fN(leftward, 4 - n, n);
    t = sc_select_fN(steep, -t, t);
    t = sc_select_fN(leftward, -t, t);

    sc_pair_fN base = sc_product_fN(n, sc_splat_fN(SC_HALF_PI_HI_fN / 2));
    sc_pair_fN sum = sc_ordered_sum_fN(base.hi, t);
    sc_fN z = t * t, lo = sum.lo + sc_fma_fN(n, sc_splat_fN(SC_HALF_PI_MID_fN / 2), base.lo);
    return sc_times_sign_fN(sum.hi + sc_fma_fN(t * z, sc_atan_series_fN(z), lo), y);
}
