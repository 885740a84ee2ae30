// The exponential: exp(x) = 2^k exp(r), with |r| <= ln(2) / 2.

// exp(x + tail) * 2^shift, for a small tail.
SC_FUNCTION sc_fN sc_scaled_exp_fN(sc_fN x, sc_fN tail, int shift) {
    sc_fN limit = sc_splat_fN(SC_EXP_LIMIT_fN);
    x = sc_select_fN(sc_abs_fN(x) > limit, sc_times_sign_fN(limit, x), x);
    sc_fN k = sc_round_fN(x * SC_LOG2_E_fN);
    sc_fN hi = sc_fnma_fN(k, sc_splat_fN(SC_LN2_HI_fN), x); // exact
    sc_fN lo = sc_fnma_fN(k, sc_splat_fN(SC_LN2_LO_fN), tail);
    sc_fN r = hi + lo;
    sc_fN near_one = 1 + (hi + sc_fma_fN(r * r, sc_exp_series_fN(r), lo));
    // Two factors reach the subnormals and infinity.
    sc_fN first = sc_floor_fN(k * 0.5f);
    return near_one * sc_two_to_fN(first) * sc_two_to_fN(k - first + (float)shift);
}

SC_LONG_FUNCTION sc_fN sc_exp_fN(sc_fN x) { return sc_scaled_exp_fN(x, sc_splat_fN(0), 0); }
