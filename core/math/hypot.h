// hypot(x, y), scaled by a power of two where the squares would overflow or vanish.

SC_LONG_FUNCTION sc_fN sc_hypot_fN(sc_fN x, sc_fN y) {
    sc_fN ax = sc_abs_fN(x), ay = sc_abs_fN(y), one = sc_splat_fN(1), infinity = sc_infinity_fN();
    sc_fN big = sc_select_fN(ay > ax, ay, ax), small = sc_select_fN(ay > ax, ax, ay);
    sc_mN huge = big > SC_HYPOT_LIMIT_fN, tiny = big < 1 / SC_HYPOT_LIMIT_fN;
    sc_fN up = sc_splat_fN(SC_HYPOT_SCALE_fN), down = sc_splat_fN(1 / SC_HYPOT_SCALE_fN);
    sc_fN scale = sc_select_fN(huge, down, sc_select_fN(tiny, up, one));
    big *= scale;
    small *= scale;
    sc_fN length = sc_sqrt_fN(sc_fma_fN(big, big, small * small));
    length *= sc_select_fN(huge, up, sc_select_fN(tiny, down, one));
    return sc_select_fN((ax == infinity) | (ay == infinity), infinity, length);
}
