SC_FUNCTION float sc_decode_f16(ushort element) {
#ifdef SC_NVIDIA
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element));
    return value;
#else
    return vload_half(0, (const __private half *)&element);
#endif
}

SC_FUNCTION ushort sc_encode_f16(float value) {
    ushort element;
#ifdef SC_NVIDIA
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element) : "f"(value));
#else
    vstore_half_rte(value, 0, (__private half *)&element);
#endif
    return element;
}

// Only NVIDIA's devices are given schedules that shift lanes or steer the cache.
#ifdef SC_NVIDIA
SC_FUNCTION void sc_prefetch(__global const void *at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }
#endif

#ifdef SC_NVIDIA
SC_FUNCTION float sc_lane_shift_f32(float value, int up) {
    float shifted;
    if (up > 0)
        asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, -1;" : "=f"(shifted) : "f"(value), "r"(up));
    else
        asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, -1;" : "=f"(shifted) : "f"(value), "r"(-up));
    return shifted;
}
#endif

#ifdef SC_NVIDIA
SC_FUNCTION int sc_warp_wide(int value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}
#endif

#ifdef SC_NVIDIA
SC_FUNCTION int sc_any_in_warp(int flag) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.s32 %0, 1, 0, p; }"
                 : "+r"(flag));
    return flag;
}
#endif

// It gives no instruction, but the compiler can neither move it nor see through it.
#ifdef SC_NVIDIA
SC_FUNCTION int sc_here(int value) {
    asm volatile("" : "+r"(value));
    return value;
}
#endif

// Launches have no offset, which the compiler does not know.
#define sc_settled_f32(value) as_float(as_uint(value) ^ (uint)get_global_offset(0))
#define sc_settled_f64(value) as_double(as_ulong(value) ^ get_global_offset(0))

#ifdef SC_NVIDIA
SC_FUNCTION double sc_lane_shift_f64(double value, int up) {
    const float2 halves = as_float2(value);
    return as_double((float2)(sc_lane_shift_f32(halves.x, up), sc_lane_shift_f32(halves.y, up)));
}
#endif
