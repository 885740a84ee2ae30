// sinh, cosh and tanh: from exp, or from a series near 0, where the exponentials would cancel.

SC_LONG_FUNCTION sc_fN sc_sinh_fN(sc_fN x) {
    sc_fN a = sc_abs_fN(x), z = a * a;
    sc_fN half_exp = sc_scaled_exp_fN(a, sc_splat_fN(0), -1);
    sc_fN series = sc_fma_fN(a * z, sc_sinh_series_fN(z), a);
    return sc_times_sign_fN(sc_select_fN(a < 1, series, half_exp - 0.25f / half_exp), x);
}

SC_LONG_FUNCTION sc_fN sc_cosh_fN(sc_fN x) {
    sc_fN half_exp = sc_scaled_exp_fN(sc_abs_fN(x), sc_splat_fN(0), -1);
    return half_exp + 0.25f / half_exp;
}

SC_LONG_FUNCTION sc_fN sc_tanh_fN(sc_fN x) {
    sc_fN a = sc_abs_fN(x), z = a * a;
    sc_fN series = sc_fma_fN(a * z, sc_tanh_series_fN(z), a);
    return sc_times_sign_fN(sc_select_fN(a < 0.625f, series, 1 - 2 / (sc_exp_fN(a + a) + 1)), x);
}
