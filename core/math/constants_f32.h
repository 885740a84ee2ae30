// The constants and polynomials of f32, written by tools/math_constants.py.

#define SC_FRACTION_BITS_fN 23
#define SC_BIAS_fN 127
#define SC_INFINITY_BITS_fN 0x7f800000u
#define SC_ROOT_HALF_BITS_fN 0x3f3504f3u
#define SC_UNIT_SPACING_fN 8.388608e+06f
#define SC_LEAST_NORMAL_fN 1.1754944e-38f
#define SC_EXP_LIMIT_fN 110.0f
#define SC_TRIG_LIMIT_fN 1e+06f
#define SC_HYPOT_LIMIT_fN 1.1258999e+15f
#define SC_HYPOT_SCALE_fN 1.2379401e+27f
#define SC_LOG2_E_fN 1.442695f
#define SC_TWO_OVER_PI_fN 0.63661975f
#define SC_LN2_HI_fN 0.6931472f
#define SC_LN2_LO_fN (-1.9046542e-09f)
#define SC_THIRD_HI_fN 0.33333334f
#define SC_THIRD_LO_fN (-9.934108e-09f)
#define SC_HALF_PI_HI_fN 1.5707964f
#define SC_HALF_PI_MID_fN (-4.371139e-08f)
#define SC_HALF_PI_LO_fN (-1.7151245e-15f)

// exp(z) = 1 + z + z^2 P(z), for |z| <= 0.35.
SC_FUNCTION sc_fN sc_exp_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.0001989273f), z, sc_splat_fN(0.0013934545f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.00833331f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.041666456f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.16666667f));
    return sc_fma_fN(p, z, sc_splat_fN(0.5f));
}

// atanh(s) = s + s^3 P(s^2), for |s| <= 0.172.
SC_FUNCTION sc_fN sc_log_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.14792559f), z, sc_splat_fN(0.19994333f));
    return sc_fma_fN(p, z, sc_splat_fN(0.33333343f));
}

// atanh(s) = s + s^3 / 3 + s^5 P(s^2), for |s| <= 0.172, with ten bits to spare.
SC_FUNCTION sc_fN sc_pow_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.09562603f), z, sc_splat_fN(0.111022934f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.14285767f));
    return sc_fma_fN(p, z, sc_splat_fN(0.2f));
}

// sin(s) = s + s^3 P(s^2), for |s| <= 0.83.
SC_FUNCTION sc_fN sc_sin_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(2.721424e-06f), z, sc_splat_fN(-0.00019839796f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.008333331f));
    return sc_fma_fN(p, z, sc_splat_fN(-0.16666667f));
}

// cos(s) = 1 - s^2 / 2 + s^4 P(s^2), for |s| <= 0.83.
SC_FUNCTION sc_fN sc_cos_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(2.451849e-05f), z, sc_splat_fN(-0.0013888159f));
    return sc_fma_fN(p, z, sc_splat_fN(0.041666664f));
}

// sinh(s) = s + s^3 P(s^2), for |s| <= 1.
SC_FUNCTION sc_fN sc_sinh_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(2.8062802e-06f), z, sc_splat_fN(0.00019838102f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.008333339f));
    return sc_fma_fN(p, z, sc_splat_fN(0.16666667f));
}

// tanh(s) = s + s^3 P(s^2), for |s| <= 0.625.
SC_FUNCTION sc_fN sc_tanh_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.0022927448f), z, sc_splat_fN(-0.008343945f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.021768918f));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.053959258f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.13333304f));
    return sc_fma_fN(p, z, sc_splat_fN(-0.33333334f));
}

// atan(s) = s + s^3 P(s^2), for |s| <= 0.5.
SC_FUNCTION sc_fN sc_atan_series_fN(sc_fN z) {
    sc_fN p = sc_fma_fN(sc_splat_fN(0.04225686f), z, sc_splat_fN(-0.08235506f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.110068806f));
    p = sc_fma_fN(p, z, sc_splat_fN(-0.142798f));
    p = sc_fma_fN(p, z, sc_splat_fN(0.19999875f));
    return sc_fma_fN(p, z, sc_splat_fN(-0.33333334f));
}
