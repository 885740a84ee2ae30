// The caller's arrays have no margins and need not be aligned.
SC_FUNCTION int sc_first_aligned(const void *row, unsigned element_bytes, int x) {
    return x - (int)(((__UINTPTR_TYPE__)row / element_bytes + (unsigned)x) % (64 / element_bytes));
}

SC_FUNCTION void sc_nontemporal_unaligned(void *to, sc_vector bytes) {
    if (__builtin_expect((__UINTPTR_TYPE__)to % SC_VECTOR_BYTES == 0, 1))
        sc_nontemporal(to, bytes);
    else
        __builtin_memcpy(to, &bytes, sizeof bytes);
}

// Stores the vector before `next`. The empty asm keeps the compiler from moving earlier loads behind it.
SC_FUNCTION void sc_store_late(void *next, sc_vector bytes, int is_due) {
    __asm__ volatile("" : : : "memory");
    if (__builtin_expect(is_due, 1)) sc_nontemporal_unaligned((char *)next - sizeof bytes, bytes);
}

SC_FUNCTION void sc_flush_line_unaligned(void *to, const void *held) {
    if ((__UINTPTR_TYPE__)to % 64 == 0) {
        sc_flush_line(to, held);
    } else {
        sc_prefetch_to_write(to);
        __builtin_memcpy(to, held, 64);
    }
}

static __attribute__((noinline, cold, unused)) void
sc_copy_inside(char *to, const char *array, int size, int lanes, sc_offset at, sc_offset elements) {
    const sc_offset first = at < 0 ? 0 : at, count = (at + lanes < elements ? at + lanes : elements) - first;
    __builtin_memset(to, 0, (unsigned)(size * lanes));
    if (count > 0) __builtin_memcpy(to + (first - at) * size, array + first * size, (unsigned)(count * size));
}

// Lanes beyond either end of the array are zeros, which no result depends on.
SC_FUNCTION sc_$L$N sc_load_bounded_$S_f$N(const $E *array, sc_offset at, sc_offset elements) {
    const sc_offset starts = elements < SC_LANES_$N ? 0 : elements - SC_LANES_$N + 1;
    if (__builtin_expect((sc_bits)at < (sc_bits)starts, 1)) return sc_load_$S_f$N(array + at);
    $E inside[SC_LANES_$N];
    sc_copy_inside((char *)inside, (const char *)array, sizeof *array, SC_LANES_$N, at, elements);
    return sc_load_$S_f$N(inside);
}

SC_FUNCTION sc_$L$N sc_load_wrapped_bounded_$S_f$N(const $E *array, sc_offset row, int x, int count,
                                                   sc_offset elements) {
    const sc_$L$N before = sc_load_bounded_$S_f$N(array, row + x, elements);
    if (x + SC_LANES_$N <= count) return before;
    return sc_select_$L$N(sc_indices_i$N(x) < count, before,
                          sc_load_bounded_$S_f$N(array, row + x - count, elements));
}

// Without padding, most rows end in a part of a vector. AVX-512 and AVX2 store that at once.
#if SC_AVX512 && SC_HAS(__builtin_ia32_storeups512_mask)
#define sc_store_part_f$N_f$N(at, a, first, end)                                                             \
    __builtin_ia32_storeu$P512_mask(                                                                         \
        at, a, ~0U << sc_min(sc_max(first, 0), 16) & ~(~0U << sc_min(sc_max(end, 0), 16)))
#elif SC_AVX2 && SC_HAS(__builtin_ia32_maskstoreps256)
#define sc_store_part_f$N_f$N(at, a, first, end)                                                             \
    __builtin_ia32_maskstore$P256((sc_f$N *)(at),                                                            \
                                  (sc_indices_i$N(0) >= (first)) & (sc_indices_i$N(0) < (end)), a)
#endif
