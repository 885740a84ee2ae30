// What CUDA kernels need besides arithmetic. NVRTC has no headers, so f16 is converted by PTX.
typedef long long sc_wide;
typedef unsigned long long sc_bits;
#ifdef SC_WIDE_OFFSETS
typedef sc_wide sc_offset;
#else
typedef int sc_offset;
#endif

#define SC_SHARED
#define SC_INFINITY __int_as_float(0x7f800000)
#define SC_NAN __int_as_float(0x7fc00000)

#define sc_decode_truth(element) ((element) != 0)
#define sc_decode_f32(element) (element)
#define sc_decode_f64(element) (element)
#define sc_encode_truth(value) ((unsigned char)(value))
#define sc_encode_f32(value) ((float)(value))
#define sc_encode_f64(value) ((double)(value))
#define sc_encode_f16(value) sc_half_from_float((float)(value))

SC_FUNCTION float sc_decode_f16(unsigned short element) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element));
    return value;
}

SC_FUNCTION unsigned short sc_half_from_float(float value) {
    unsigned short element;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element) : "f"(value));
    return element;
}

#define sc_lane_shift_f32(value, up)                                                                         \
    ((up) > 0 ? __shfl_down_sync(~0U, value, sc_abs(up)) : __shfl_up_sync(~0U, value, sc_abs(up)))
#define sc_lane_shift_f64 sc_lane_shift_f32

SC_FUNCTION void sc_prefetch(const void *at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

// Groups are one thread high, which the compiler does not know.
SC_FUNCTION float sc_settled_f32(float value) {
    return __uint_as_float(__float_as_uint(value) ^ threadIdx.y);
}

SC_FUNCTION double sc_settled_f64(double value) {
    return __longlong_as_double(__double_as_longlong(value) ^ threadIdx.y);
}
