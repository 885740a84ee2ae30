// Correctly rounded quotients and roots on a GPU.

// NVIDIA's GPUs take a slow path to divide zero, and a field that no wave has reached is all zeros. The
// stand-in is small enough that no divisor but 0 makes its quotient infinite.
SC_FUNCTION sc_f$N sc_div_f$N(sc_f$N a, sc_f$N b) {
#ifdef SC_NVIDIA
    const sc_f$N quotient = sc_select_f$N(a == 0, sc_splat_f$N(1e-18f), a) / b;
    return sc_select_f$N(a == 0, a * quotient, quotient);
#else
    return a / b;
#endif
}

// The same in two steps: a guess, which has no branch, and a check that it is right. See
// gen/lower/common/divisions.c. On other devices the guess is their own result.

#ifdef SC_NVIDIA
// Newton's method on the hardware's estimate. Divisions by one value share it.
SC_FUNCTION sc_f32 sc_reciprocal_f32(sc_f32 b) {
    float r = b;
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(r));
    return sc_fma_f32(r, sc_fnma_f32(b, r, 1), r);
}
#endif

#ifdef SC_NVIDIA
// The last bit is set for the sake of a divisor whose bits are all ones. A reciprocal that would be subnormal
// lacks digits, so the guess must fail.
SC_FUNCTION sc_f64 sc_reciprocal_f64(sc_f64 b) {
    double r = b;
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(r));
    r = sc_from_bits_f64(sc_abs_f64(b) < 1e300 ? sc_bits_f64(r) >> 32 << 32 | 1 : 0);
    const double error = sc_fnma_f64(b, r, 1);
    r = sc_fma_f64(r, sc_fma_f64(error, error, error), r);
    return sc_fma_f64(r, sc_fnma_f64(b, r, 1), r);
}
#endif

// Markstein's correction by the remainder.
SC_FUNCTION sc_f$N sc_guess_div_f$N(sc_f$N a, sc_f$N b) {
#ifdef SC_NVIDIA
    const sc_f$N r = sc_reciprocal_f$N(b), q = a * r;
    return sc_fma_f$N(r, sc_fnma_f$N(b, q, a), q);
#else
    return a / b;
#endif
}

SC_FUNCTION sc_f64 sc_guess_sqrt_f64(sc_f64 a) { return sc_sqrt_f64(a); }

SC_FUNCTION sc_f32 sc_guess_sqrt_f32(sc_f32 a) {
#ifdef SC_NVIDIA
    float r = a;
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(r));
    const sc_f32 root = a * r;
    return sc_fma_f32(sc_fnma_f32(root, root, a), sc_splat_f32(0.5f) * r, root);
#else
    return sc_sqrt_f32(a);
#endif
}

// The remainder is exact unless it underflows. Any other trouble leaves a guess that is tiny or NaN.
#define SC_LEAST_SURE_32 1e-30f
#define SC_LEAST_SURE_64 1e-290

SC_FUNCTION bool sc_is_sure_f$N(sc_f$N a, sc_f$N guess) {
#ifdef SC_NVIDIA
    return (sc_abs_f$N(a) >= SC_LEAST_SURE_$N) & (sc_abs_f$N(guess) >= SC_LEAST_SURE_$N);
#else
    return true;
#endif
}
