// The steps of a reduction. A NaN passes through min and max.
SC_FUNCTION double sc_combine_sum(double a, double b) { return a + b; }
SC_FUNCTION double sc_combine_min(double a, double b) { return a < b || a != a ? a : b; }
SC_FUNCTION double sc_combine_max(double a, double b) { return a > b || a != a ? a : b; }

SC_FUNCTION double sc_fold_$K(SC_SHARED double *lanes) {
    for (int apart = 16; apart > 0; apart /= 2)
        for (int i = 0; i < apart; i++) lanes[i] = sc_combine_$K(lanes[i], lanes[i + apart]);
    return lanes[0];
}
