// The vendors' own min, max and sign differ in their corners. Here a NaN passes through.
SC_FUNCTION sc_f$N sc_min_f$N(sc_f$N a, sc_f$N b) { return sc_select_f$N((a < b) | (a != a), a, b); }
SC_FUNCTION sc_f$N sc_max_f$N(sc_f$N a, sc_f$N b) { return sc_select_f$N((a > b) | (a != a), a, b); }
SC_FUNCTION sc_m$N sc_isfinite_f$N(sc_f$N a) { return a * 0 == 0; }

SC_FUNCTION sc_f$N sc_sign_f$N(sc_f$N a) {
    return sc_select_f$N(a > 0, sc_splat_f$N(1), sc_select_f$N(a < 0, sc_splat_f$N(-1), a));
}
