// The steps of a reduction. A NaN passes through min and max.
#ifdef SC_F64
#define SC_REDUCTION(kind, combined)                                                                         \
    SC_FUNCTION double sc_combine_##kind(double a, double b) {                                               \
        return combined;                                                                                     \
    }                                                                                                        \
    SC_FUNCTION double sc_fold_##kind(SC_SHARED double *lanes) {                                             \
        for (int apart = 16; apart > 0; apart /= 2)                                                          \
            for (int i = 0; i < apart; i++) lanes[i] = sc_combine_##kind(lanes[i], lanes[i + apart]);        \
        return lanes[0];                                                                                     \
    }

SC_REDUCTION(sum, a + b)
SC_REDUCTION(min, a < b || a != a ? a : b)
SC_REDUCTION(max, a > b || a != a ? a : b)
#endif
