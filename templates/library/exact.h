// ---- The same bits under any compiler flags, or a refusal

#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ ||                         \
    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__
#error "fast-math flags would change the results: compile this file with -fno-fast-math"
#endif
#if __FLT_EVAL_METHOD__ < 0 || __FLT_EVAL_METHOD__ == 1 || __FLT_EVAL_METHOD__ == 2
#error "x87 arithmetic would change the results: compile this file with -msse2 -mfpmath=sse"
#endif

#if defined SC_ONLY_TEST
// The command line has set the arithmetic of the code above, so the test must get the same.
#elif defined __clang__
#pragma float_control(precise, on)
#pragma clang fp contract(off)
#elif !defined __CUDA_ARCH__
#ifdef __NVCC__
#pragma nv_diag_suppress 1675 // it passes on the pragma that it does not know
#endif
#pragma GCC optimize("fp-contract=off", "no-math-errno", "no-trapping-math")
#endif

// Some flags, such as clang's -ffp-contract=fast, override the pragmas and show only in the arithmetic.
static int sc_is_exact(void) {
    static const volatile double given[] = {1 + 1.0 / (1 << 30), 1 + 1.0 / (1 << 29), 1e20, 5, 5.0 / 3};
    const double factor = given[0], square = given[1], large = given[2], five = given[3];
    return sizeof 0.1 == sizeof(double) && factor * factor - square == 0 && five + large - large == 0 &&
           five / 3 == given[4];
}
