// Sparse lattices on a CPU. The tables hold 32-bit integers, and a word of the map is two of them.
typedef __INT32_TYPE__ __attribute__((may_alias)) sc_listed;
typedef __INT32_TYPE__ __attribute__((vector_size(4 * SC_LANES_$N), aligned(4), may_alias)) sc_places_$N;

SC_FUNCTION int sc_list_plane(const float *table, int number) { return ((const sc_listed *)table)[number]; }
SC_FUNCTION sc_i$N sc_list_place_i$N(const float *table, int number) {
    return SC_CONVERT(*(const sc_places_$N *)(table + number), sc_i$N);
}

// A call would spill every vector around it, so this is only for where a gather is not one instruction.
static __attribute__((noinline, unused, pure)) sc_$L$N sc_gather_far_$S_f$N(const $E *row, sc_i$N indices) {
    return sc_gather_$S_f$N(row, indices);
}

// The neighbours of consecutive entries mostly lie within two vectors of the first's, and a shuffle of those
// is much quicker than a gather.
SC_FUNCTION int sc_are_near_i$N(sc_i$N beyond_first) {
#if $N == 32 && SC_AVX512 && SC_HAS(__builtin_ia32_ptestmd512)
    return __builtin_expect(!__builtin_ia32_ptestmd512(beyond_first, sc_splat_i32(-2 * SC_LANES_32), -1), 1);
#else
    return __builtin_expect(!sc_any_m$N((beyond_first & -2 * SC_LANES_$N) != 0), 1);
#endif
}

// As sc_pick, in fewer instructions than gcc finds for AVX2, or clang for either.
SC_FUNCTION sc_f$N sc_pick_near_f$N(sc_f$N a, sc_f$N b, sc_i$N from) {
#if $N == 32 && SC_AVX2 && SC_HAS(__builtin_ia32_permvarsf256)
    return __builtin_ia32_blendvps256(__builtin_ia32_permvarsf256(a, from),
                                      __builtin_ia32_permvarsf256(b, from), (sc_f32)((sc_u32)from << 28));
#elif $N == 32 && SC_AVX512 && SC_HAS(__builtin_ia32_vpermi2varps512)
    return __builtin_ia32_vpermi2varps512(a, from, b);
#else
    return sc_pick_f$N(a, b, from);
#endif
}

SC_FUNCTION sc_f$N sc_gather_entries_$S_f$N(const $E *entries, sc_i$N found) {
    const sc_i$N indices = found ^ found >> ($N - 1), beyond_first = indices - indices[0];
    const $E *first = entries + indices[0];
    sc_prefetch(first, 512);
    if (sc_are_near_i$N(beyond_first))
        return sc_pick_near_f$N((sc_f$N)sc_load_$S_f$N(first), (sc_f$N)sc_load_$S_f$N(first + SC_LANES_$N),
                                beyond_first);
#if SC_AVX512
    if (8 * sizeof *entries == $N) return (sc_f$N)sc_gather_$S_f$N(entries, indices);
#endif
    return (sc_f$N)sc_gather_far_$S_f$N(entries, indices);
}

// A solid cell gives the complement of the next entry, which is negative.
static __attribute__((noinline, unused, pure)) sc_i$N sc_find_far_i$N(const float *map, sc_i$N word,
                                                                      sc_i$N x) {
    SC_EACH(SC_LANES_$N) {
        const sc_listed *both = (const sc_listed *)map + 2 * word[lane];
        const unsigned own = 1U << (x[lane] & 31);
        x[lane] = (both[1] + __builtin_popcount(both[0] & (own - 1))) ^ -!(both[0] & own);
    }
    return x;
}

SC_FUNCTION sc_i32 sc_count_bits(sc_u32 bits) {
#if SC_AVX512 && defined(__AVX512VPOPCNTDQ__) && SC_HAS(__builtin_ia32_vpopcountd_v16si)
    return __builtin_ia32_vpopcountd_v16si((sc_i32)bits);
#else
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return (sc_i32)(((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
#endif
}

// One half of each lane's word, among as many from `first` on as a vector has f32s.
SC_FUNCTION sc_u32 sc_half_of_words(const float *first, sc_i32 word, int half) {
    const sc_f32 halves = sc_pick_f32(sc_load_f32_f32(first), sc_load_f32_f32(first + SC_LANES_32),
                                      2 * sc_indices_i32(0) + half);
#if SC_AVX2 && SC_HAS(__builtin_ia32_permvarsf256)
    return (sc_u32)__builtin_ia32_permvarsf256(halves, word);
#else
    return (sc_u32)sc_pick_near_f32(halves, halves, word);
#endif
}

SC_FUNCTION sc_i32 sc_is_solid(const float *first, sc_i32 word, sc_i32 bit) {
    return (sc_half_of_words(first, word + (bit >> 5), 0) & sc_splat_u32(1) << (sc_u32)(bit & 31)) == 0;
}

// For the cell `step` along the row from x, whose words count from `first`. The three steps share one count.
SC_FUNCTION sc_i32 sc_find_near_i32(const float *first, sc_i32 word, sc_i32 x, int step) {
    const sc_u32 below = sc_half_of_words(first, word, 0) & ((sc_splat_u32(1) << (sc_u32)(x & 31)) - 1);
    const sc_i32 entry = (sc_i32)sc_half_of_words(first, word, 1) + sc_count_bits(below);
    const sc_i32 is_solid = sc_is_solid(first, word, (x & 31) + step);
    if (step == 0) return entry ^ is_solid;
    return (step > 0 ? entry + 1 + sc_is_solid(first, word, x & 31) : entry - 1 - is_solid) ^ is_solid;
}

SC_FUNCTION sc_i64 sc_find_near_i64(const float *first, sc_i64 word, sc_i64 x, int step) {
    const sc_i32 found = sc_find_near_i32(first, SC_RESIZED(sc_i32, SC_CONVERT(word, sc_places_64)),
                                          SC_RESIZED(sc_i32, SC_CONVERT(x, sc_places_64)), step);
    return SC_CONVERT(SC_RESIZED(sc_places_64, found), sc_i64);
}

// Whether some lane's word, or one beside it, lies outside those from the one before `first` on.
SC_FUNCTION int sc_words_stray_i$N(sc_i$N word, int first) {
    return sc_any_m$N((word < first) | (word > first + SC_LANES_32 - 3));
}

SC_FUNCTION sc_i$N sc_find_entry_i$N(const float *map, sc_i$N word, sc_i$N x) {
    const int first = (int)word[0];
    if (!sc_words_stray_i$N(word, first)) return sc_find_near_i$N(map + 2 * first, word - first, x, 0);
#if $N == 32 && SC_AVX512
    const sc_u32 bits = (sc_u32)sc_gather_f32_f32(map, 2 * word), own = sc_splat_u32(1) << (sc_u32)(x & 31);
    return ((sc_i32)sc_gather_f32_f32(map + 1, 2 * word) + sc_count_bits(bits & (own - 1))) ^
           ((bits & own) == 0);
#else
    return sc_find_far_i$N(map, word, x);
#endif
}

SC_FUNCTION void sc_flush_run(void *to, const void *held, int bytes, int nontemporal) {
    if (!nontemporal) {
        __builtin_memcpy(to, held, (unsigned)bytes);
        return;
    }
#pragma GCC unroll 4
    for (int at = 0; at < bytes; at += 64) sc_flush_line((char *)to + at, (const char *)held + at);
}
