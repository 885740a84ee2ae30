// The vendors' own min, max and sign differ in their corners. These are IEEE 754's minimum and maximum: a NaN
// passes through, and -0 is below +0. A target that has a quicker way defines it as a macro.
SC_FUNCTION sc_f$N sc_min_f$N(sc_f$N a, sc_f$N b) {
#ifdef SC_MINIMUM_$N
    return SC_MINIMUM_$N(a, b);
#else
    const sc_u$N sign = (sc_bits_f$N(a) | sc_bits_f$N(b)) >> ($N - 1) << ($N - 1);
    return sc_from_bits_f$N(sc_bits_f$N(sc_select_f$N((a < b) | (a != a), a, b)) | sign);
#endif
}

SC_FUNCTION sc_f$N sc_max_f$N(sc_f$N a, sc_f$N b) {
#ifdef SC_MAXIMUM_$N
    return SC_MAXIMUM_$N(a, b);
#else
    const sc_u$N sign = (sc_bits_f$N(a) ^ sc_bits_f$N(b)) >> ($N - 1) << ($N - 1);
    return sc_from_bits_f$N(sc_bits_f$N(sc_select_f$N((a > b) | (a != a), a, b)) & ~sign);
#endif
}

SC_FUNCTION sc_m$N sc_isfinite_f$N(sc_f$N a) { return a * 0 == 0; }

SC_FUNCTION sc_f$N sc_sign_f$N(sc_f$N a) {
    return sc_select_f$N(a > 0, sc_splat_f$N(1), sc_select_f$N(a < 0, sc_splat_f$N(-1), a));
}
