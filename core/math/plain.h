// The vocabulary of the math functions on plain values, for the host and for standalone files' scalars.
// The includer defines sc_fN, sc_uN, sc_mN, SC_FUNCTION and SC_LIBM.
// clang-format off
#pragma once

#define SC_LONG_FUNCTION SC_FUNCTION
#define sc_splat_fN(a) ((sc_fN)(a))
#define sc_splat_uN(a) ((sc_uN)(a))
#define sc_not_mN(m) (!(m))
#define sc_any_mN(m) (m)
#define sc_fma_fN SC_LIBM(fma)
#define sc_fms_fN(a, b, c) sc_fma_fN(a, b, -(c))
#define sc_fnma_fN(a, b, c) sc_fma_fN(-(a), b, c)
#define sc_sqrt_fN SC_LIBM(sqrt)
#define sc_abs_fN SC_LIBM(fabs)
#define sc_round_fN SC_LIBM(rint)
#define sc_floor_fN SC_LIBM(floor)
#define sc_ceil_fN SC_LIBM(ceil)
SC_FUNCTION sc_fN sc_select_fN(sc_mN m, sc_fN a, sc_fN b) { return m ? a : b; }
SC_FUNCTION sc_uN sc_bits_fN(sc_fN a) { sc_uN bits; memcpy(&bits, &a, sizeof bits); return bits; }
SC_FUNCTION sc_fN sc_from_bits_fN(sc_uN bits) { sc_fN a; memcpy(&a, &bits, sizeof a); return a; }
