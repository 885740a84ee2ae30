// The remainder with the divisor's sign, by exact long division. One digit serves quotients up to 2^23 or
// 2^52.

// For a quotient of at most UNIT_SPACING, which rounding can make one too large but never too small.
SC_FUNCTION sc_fN sc_mod_digit_fN(sc_fN rest, sc_fN divisor) {
    sc_fN less = sc_fnma_fN(sc_floor_fN(rest / divisor), divisor, rest);
    return sc_select_fN(rest < divisor, rest, sc_select_fN(less < 0, less + divisor, less));
}

SC_LONG_FUNCTION sc_fN sc_mod_fN(sc_fN a, sc_fN b) {
    sc_fN rest = sc_abs_fN(a), divisor = sc_abs_fN(b), place = divisor;
    for (;;) {
        sc_fN next = place * SC_UNIT_SPACING_fN;
        sc_mN fits = (next < rest) & (next > 0);
        if (!sc_any_mN(fits)) break;
        place = sc_select_fN(fits, next, place);
    }
    rest = sc_mod_digit_fN(rest, place);
    while (sc_any_mN(place > divisor)) {
        place = sc_select_fN(place > divisor, place * (1 / SC_UNIT_SPACING_fN), place);
        rest = sc_mod_digit_fN(rest, place);
    }
    sc_mN opposite = sc_times_sign_fN(sc_times_sign_fN(rest, a), b) < 0;
    return sc_times_sign_fN(sc_select_fN(opposite, divisor - rest, rest), b);
}
