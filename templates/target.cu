// NVRTC has no headers, so f16 is converted by PTX.
SC_FUNCTION float sc_decode_f16(unsigned short element) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element));
    return value;
}

SC_FUNCTION unsigned short sc_encode_f16(float value) {
    unsigned short element;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element) : "f"(value));
    return element;
}

#define sc_lane_shift_f$N(value, up)                                                                         \
    ((up) > 0 ? __shfl_down_sync(~0U, value, up) : __shfl_up_sync(~0U, value, -(up)))

#define sc_any_in_warp(flag) __any_sync(~0U, flag)
#define sc_warp_wide(value) __shfl_sync(~0U, value, 0)

// It gives no instruction, but the compiler can neither move it nor see through it.
SC_FUNCTION int sc_here(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

SC_FUNCTION void sc_prefetch(const void *at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// It gives no instruction, but the value must have been asked for by here.
SC_FUNCTION void sc_pin_f32(float value) { asm volatile("" ::"f"(value)); }

SC_FUNCTION void sc_pin_f64(double value) { asm volatile("" ::"d"(value)); }

// Work-groups are one thread high, which the compiler does not know.
SC_FUNCTION float sc_settled_f32(float value) {
    return __uint_as_float(__float_as_uint(value) ^ threadIdx.y);
}

SC_FUNCTION double sc_settled_f64(double value) {
    return __longlong_as_double(__double_as_longlong(value) ^ threadIdx.y);
}
