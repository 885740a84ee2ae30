// The constants and polynomials of f64, written by tools/math_constants.py.

#define SC_FRACTION_BITS_fN 52
#define SC_BIAS_fN 1023
#define SC_INFINITY_BITS_fN 0x7ff0000000000000ul
#define SC_ROOT_HALF_BITS_fN 0x3fe6a09e667f3bcdul
#define SC_UNIT_SPACING_fN 4503599627370496.0
#define SC_LEAST_NORMAL_fN 2.2250738585072014e-308
#define SC_EXP_LIMIT_fN 750.0
#define SC_TRIG_LIMIT_fN 100000000000000.0
#define SC_HYPOT_LIMIT_fN 2.5822498780869086e+120
#define SC_HYPOT_SCALE_fN 5.260135901548374e+210
#define SC_LOG2_E_fN 1.4426950408889634
#define SC_TWO_OVER_PI_fN 0.6366197723675814
#define SC_LN2_HI_fN 0.6931471805599453
#define SC_LN2_LO_fN 2.3190468138462996e-17
#define SC_THIRD_HI_fN 0.3333333333333333
#define SC_THIRD_LO_fN 1.850371707708594e-17
#define SC_HALF_PI_HI_fN 1.5707963267948966
#define SC_HALF_PI_MID_fN 6.123233995736766e-17
#define SC_HALF_PI_LO_fN (-1.4973849048591698e-33)

// exp(z) = 1 + z + z^2 P(z), for |z| <= 0.35.
SC_FUNCTION sc_fN sc_exp_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(2.0916329602069553e-09), z, sc_splat_fN(2.5106278405514902e-08));
    p = sc_fma_fN(p, z, sc_splat_fN(2.7557269364682903e-07));
    p = sc_fma_fN(p, z, sc_splat_fN(2.755725282451307e-06));
    p = sc_fma_fN(p, z, sc_splat_fN(2.4801587329336958e-05));
    p = sc_fma_fN(p, z, sc_splat_fN(0.00019841269876871598));
    p = sc_fma_fN(p, z, sc_splat_fN(0.0013888888888882434));
    p = sc_fma_fN(p, z, sc_splat_fN(0.008333333333325543));
    p = sc_fma_fN(p, z, sc_splat_fN(0.04166666666666667));
    p = sc_fma_fN(p, z, sc_splat_fN(0.1666666666666667));
    return sc_fma_fN(p, z, sc_splat_fN(0.5));
}

// atanh(s) = s + s^3 P(s^2), for |s| <= 0.172.
SC_FUNCTION sc_fN sc_log_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.07311609191449932), z, sc_splat_fN(0.07665586313284953));
    p = sc_fma_fN(p, z, sc_splat_fN(0.09091452840980287));
    p = sc_fma_fN(p, z, sc_splat_fN(0.11111105453492373));
    p = sc_fma_fN(p, z, sc_splat_fN(0.14285714313687262));
    p = sc_fma_fN(p, z, sc_splat_fN(0.19999999999948206));
    return sc_fma_fN(p, z, sc_splat_fN(0.3333333333333335));
}

// atanh(s) = s + s^3 / 3 + s^5 P(s^2), for |s| <= 0.172, with ten bits to spare.
SC_FUNCTION sc_fN sc_pow_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.05864706935111231), z, sc_splat_fN(0.058528193022186176));
    p = sc_fma_fN(p, z, sc_splat_fN(0.06667413534963715));
    p = sc_fma_fN(p, z, sc_splat_fN(0.07692297275043682));
    p = sc_fma_fN(p, z, sc_splat_fN(0.0909090916963114));
    p = sc_fma_fN(p, z, sc_splat_fN(0.11111111110819387));
    p = sc_fma_fN(p, z, sc_splat_fN(0.14285714285714698));
    return sc_fma_fN(p, z, sc_splat_fN(0.2));
}

// sin(s) = s + s^3 P(s^2), for |s| <= 0.83.
SC_FUNCTION sc_fN sc_sin_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(-7.579664648715212e-13), z, sc_splat_fN(1.6058405353124218e-10));
    p = sc_fma_fN(p, z, sc_splat_fN(-2.5052105388460922e-08));
    p = sc_fma_fN(p, z, sc_splat_fN(2.755731921676239e-06));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.0001984126984126155));
    p = sc_fma_fN(p, z, sc_splat_fN(0.00833333333333333));
    return sc_fma_fN(p, z, sc_splat_fN(-0.16666666666666666));
}

// cos(s) = 1 - s^2 / 2 + s^4 P(s^2), for |s| <= 0.83.
SC_FUNCTION sc_fN sc_cos_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(-1.1372383959221408e-11), z, sc_splat_fN(2.087599571388941e-09));
    p = sc_fma_fN(p, z, sc_splat_fN(-2.755731650639977e-07));
    p = sc_fma_fN(p, z, sc_splat_fN(2.480158729720093e-05));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.0013888888888886298));
    return sc_fma_fN(p, z, sc_splat_fN(0.041666666666666664));
}

// sinh(s) = s + s^3 P(s^2), for |s| <= 1.
SC_FUNCTION sc_fN sc_sinh_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(7.746178593018827e-13), z, sc_splat_fN(1.6057679623801638e-10));
    p = sc_fma_fN(p, z, sc_splat_fN(2.5052117695907823e-08));
    p = sc_fma_fN(p, z, sc_splat_fN(2.7557319191381816e-06));
    p = sc_fma_fN(p, z, sc_splat_fN(0.00019841269841324198));
    p = sc_fma_fN(p, z, sc_splat_fN(0.008333333333333299));
    return sc_fma_fN(p, z, sc_splat_fN(0.16666666666666666));
}

// tanh(s) = s + s^3 P(s^2), for |s| <= 0.625.
SC_FUNCTION sc_fN sc_tanh_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(6.485163482793113e-06), z, sc_splat_fN(-3.12011014257974e-05));
    p = sc_fma_fN(p, z, sc_splat_fN(9.257116129556769e-05));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.0002375906496055562));
    p = sc_fma_fN(p, z, sc_splat_fN(0.0005896606577757043));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.0014557754120478055));
    p = sc_fma_fN(p, z, sc_splat_fN(0.0035921217511549622));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.008863235103240878));
    p = sc_fma_fN(p, z, sc_splat_fN(0.021869488519008305));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.05396825396789699));
    p = sc_fma_fN(p, z, sc_splat_fN(0.13333333333333042));
    return sc_fma_fN(p, z, sc_splat_fN(-0.3333333333333333));
}

// atan(s) = s + s^3 P(s^2), for |s| <= 0.5.
SC_FUNCTION sc_fN sc_atan_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(-0.009215792047089858), z, sc_splat_fN(0.025006503566489507));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.03806653672057366));
    p = sc_fma_fN(p, z, sc_splat_fN(0.04628024868570153));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.05240099507994713));
    p = sc_fma_fN(p, z, sc_splat_fN(0.05879578429582425));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.06666435677235948));
    p = sc_fma_fN(p, z, sc_splat_fN(0.07692294712540285));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.09090908620322523));
    p = sc_fma_fN(p, z, sc_splat_fN(0.11111111100917376));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.14285714285599188));
    p = sc_fma_fN(p, z, sc_splat_fN(0.19999999999999488));
    return sc_fma_fN(p, z, sc_splat_fN(-0.3333333333333333));
}
