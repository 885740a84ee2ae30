// On a GPU a lane is a plain value, so most of what the math functions ask of vectors comes to nothing.
typedef bool sc_m$N;
SC_FUNCTION sc_f$N sc_splat_f$N(sc_f$N a) { return a; }
SC_FUNCTION sc_u$N sc_splat_u$N(sc_u$N a) { return a; }
SC_FUNCTION bool sc_not_m$N(bool m) { return !m; }
SC_FUNCTION int sc_any_m$N(bool m) { return m; }
SC_FUNCTION bool sc_select_m$N(bool m, bool a, bool b) { return m ? a : b; }
SC_FUNCTION sc_i$N sc_select_i$N(bool m, sc_i$N a, sc_i$N b) { return m ? a : b; }
SC_FUNCTION sc_f$N sc_select_f$N(bool m, sc_f$N a, sc_f$N b) { return m ? a : b; }
SC_FUNCTION sc_f$N sc_fms_f$N($R a, $R b, $R c) { return sc_fma_f$N(a, b, -c); }
SC_FUNCTION sc_f$N sc_fnma_f$N($R a, $R b, $R c) { return sc_fma_f$N(-a, b, c); }
SC_FUNCTION sc_f$N sc_fnms_f$N($R a, $R b, $R c) { return sc_fma_f$N(-a, b, -c); }

#if SC_NVIDIA >= 8
SC_FUNCTION float sc_ptx_min(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#define SC_MINIMUM_32 sc_ptx_min
#endif

#if SC_NVIDIA >= 8
SC_FUNCTION float sc_ptx_max(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#define SC_MAXIMUM_32 sc_ptx_max
#endif

// Each two neighbouring rows have one of the hardware's barriers. Even pairs meet first, and then odd ones,
// which the first and last row join. There must be an even number of rows, and over four.
#ifdef SC_NVIDIA
SC_FUNCTION void sc_meet_rows(int row, int rows) {
    const int odd_pair = min(max((row + 1) & ~1, 2), rows - 2);
    const int threads = odd_pair == 2 || odd_pair == rows - 2 ? 96 : 64;
    asm volatile("bar.sync %0, 64;" ::"r"(row | 1) : "memory");
    asm volatile("bar.sync %0, %1;" ::"r"(odd_pair), "r"(threads) : "memory");
}
#endif

// The count comes first, and also counts the entries for which there is no room.
SC_FUNCTION void sc_enlist_f$N(SC_SHARED $R *list, int room, int entry) {
    const int place = sc_count_up((SC_SHARED int *)list);
    if (place < room) *(SC_SHARED int *)&list[1 + place] = entry;
}

#define sc_decode_truth(element) ((element) != 0)
#define sc_decode_f$N(element) (element)
#define sc_encode_truth(value) ((unsigned char)(value))
#define sc_encode_f$N(value) (($R)(value))

#ifdef SC_WIDE_OFFSETS
typedef sc_wide sc_offset;
#else
typedef int sc_offset;
#endif
