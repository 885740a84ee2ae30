// Vectors in the caller's arrays, which have no margins and need not be aligned.

SC_FUNCTION int sc_first_aligned(const void *row, unsigned element_bytes, int x) {
    return x - (int)(((__UINTPTR_TYPE__)row / element_bytes + (unsigned)x) % (64 / element_bytes));
}

SC_FUNCTION void sc_stream_unaligned(void *to, sc_vector bytes) {
    if (__builtin_expect((__UINTPTR_TYPE__)to % SC_VECTOR_BYTES == 0, 1))
        sc_stream(to, bytes);
    else
        __builtin_memcpy(to, &bytes, sizeof bytes);
}

// Streams the vector before `next`. The empty asm keeps the compiler from moving earlier loads behind it.
SC_FUNCTION void sc_stream_late(void *next, sc_vector bytes, int is_due) {
    __asm__ volatile("" : : : "memory");
    if (__builtin_expect(is_due, 1)) sc_stream_unaligned((char *)next - sizeof bytes, bytes);
}

SC_FUNCTION void sc_stream_held_unaligned(void *to, const void *held) {
    if ((__UINTPTR_TYPE__)to % 64 == 0) {
        sc_stream_held(to, held);
    } else {
        sc_prefetch_to_write(to);
        __builtin_memcpy(to, held, 64);
    }
}

// Lanes beyond either end of the array are zeros, which no result depends on.
#define SC_BOUNDED_ACCESS(storage, element, N, letter)                                                       \
    SC_FUNCTION sc_##letter##N sc_load_bounded_##storage##_f##N(const element *array, sc_offset at,          \
                                                                sc_offset elements) {                        \
        const sc_offset starts = elements < SC_LANES_##N ? 0 : elements - SC_LANES_##N + 1;                  \
        if (__builtin_expect((sc_bits)at < (sc_bits)starts, 1)) return sc_load_##storage##_f##N(array + at); \
        element inside[SC_LANES_##N];                                                                        \
        sc_copy_inside(inside, array, sizeof(element), SC_LANES_##N, at, elements);                          \
        return sc_load_##storage##_f##N(inside);                                                             \
    }                                                                                                        \
    SC_FUNCTION sc_##letter##N sc_load_wrapped_bounded_##storage##_f##N(                                     \
        const element *array, sc_offset row, int x, int count, sc_offset elements) {                         \
        const sc_##letter##N before = sc_load_bounded_##storage##_f##N(array, row + x, elements);            \
        if (x + SC_LANES_##N <= count) return before;                                                        \
        return sc_select_##letter##N(sc_indices_i##N(x) < count, before,                                     \
                                     sc_load_bounded_##storage##_f##N(array, row + x - count, elements));    \
    }

static __attribute__((noinline, cold, unused)) void
sc_copy_inside(void *to, const void *array, int size, int lanes, sc_offset at, sc_offset elements) {
    const sc_offset first = at < 0 ? 0 : at, end = at + lanes < elements ? at + lanes : elements;
    __builtin_memset(to, 0, (unsigned)(size * lanes));
    if (first < end)
        __builtin_memcpy((char *)to + (first - at) * size, (const char *)array + first * size,
                         (unsigned)((end - first) * size));
}

#define SC_BOUNDED_VECTORS(N)                                                                                \
    SC_BOUNDED_ACCESS(truth, unsigned char, N, m)                                                            \
    SC_BOUNDED_ACCESS(f16, unsigned short, N, f)                                                             \
    SC_BOUNDED_ACCESS(f32, float, N, f)                                                                      \
    SC_BOUNDED_ACCESS(f64, double, N, f)

SC_BOUNDED_VECTORS(32)
#ifdef SC_F64
SC_BOUNDED_VECTORS(64)
#endif

// Without padding, most rows end in a part of a vector. AVX-512 and AVX2 store that at once.
#if SC_AVX512 && SC_HAS(__builtin_ia32_storeups512_mask)
SC_FUNCTION unsigned sc_lanes_between(int first, int end) {
    return ~0U << sc_min(sc_max(first, 0), 16) & ~(~0U << sc_min(sc_max(end, 0), 16));
}
#define sc_store_part_f32_f32(at, value, first, end)                                                         \
    __builtin_ia32_storeups512_mask(at, value, sc_lanes_between(first, end))
#define sc_store_part_f64_f64(at, value, first, end)                                                         \
    __builtin_ia32_storeupd512_mask(at, value, (unsigned char)sc_lanes_between(first, end))
#elif SC_AVX2 && SC_HAS(__builtin_ia32_maskstoreps256)
#define sc_store_part_f32_f32(at, value, first, end)                                                         \
    __builtin_ia32_maskstoreps256((sc_f32 *)(at),                                                            \
                                  (sc_indices_i32(0) >= (first)) & (sc_indices_i32(0) < (end)), value)
#define sc_store_part_f64_f64(at, value, first, end)                                                         \
    __builtin_ia32_maskstorepd256((sc_f64 *)(at),                                                            \
                                  (sc_indices_i64(0) >= (first)) & (sc_indices_i64(0) < (end)), value)
#endif
