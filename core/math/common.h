// The operations whose corners the vendors define differently. NaN passes through min, max and sign.
#define SC_COMMON(N)                                                                                         \
    SC_FUNCTION sc_f##N sc_min_f##N(sc_f##N a, sc_f##N b) {                                                  \
        return sc_select_f##N((a < b) | (a != a), a, b);                                                     \
    }                                                                                                        \
    SC_FUNCTION sc_f##N sc_max_f##N(sc_f##N a, sc_f##N b) {                                                  \
        return sc_select_f##N((a > b) | (a != a), a, b);                                                     \
    }                                                                                                        \
    SC_FUNCTION sc_f##N sc_sign_f##N(sc_f##N a) {                                                            \
        return sc_select_f##N(a > 0, sc_splat_f##N(1), sc_select_f##N(a < 0, sc_splat_f##N(-1), a));         \
    }                                                                                                        \
    SC_FUNCTION sc_m##N sc_isfinite_f##N(sc_f##N a) {                                                        \
        return a * 0 == 0;                                                                                   \
    }

SC_COMMON(32)
#ifdef SC_F64
SC_COMMON(64)
#endif
