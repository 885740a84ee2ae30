// ---- The same bits on the GPU under any flags of nvcc

// nvcc neither fuses nor approximates what is written as an intrinsic.
#define SC_EXACT_OPERATION(name)                                                                             \
    static __device__ __forceinline__ __attribute__((unused)) float sc_##name##_rn(float a, float b) {       \
        return __f##name##_rn(a, b);                                                                         \
    }                                                                                                        \
    static __device__ __forceinline__ __attribute__((unused)) double sc_##name##_rn(double a, double b) {    \
        return __d##name##_rn(a, b);                                                                         \
    }
SC_EXACT_OPERATION(mul)
SC_EXACT_OPERATION(div)

// The math functions are written with operators, so they compute in this type.
template <class T> struct sc_exact {
    T value;
    sc_exact() = default;
    __device__ sc_exact(T given) : value(given) {}
    __device__ operator T() const { return value; }
    __device__ sc_exact operator-() const { return -value; }
};

#define SC_EXACT_OVERLOAD(symbol, result, A, B, ...)                                                         \
    template <__VA_ARGS__> __device__ __forceinline__ sc_exact<T> operator symbol(A first, B second) {       \
        const T a = first, b = second;                                                                       \
        return result;                                                                                       \
    }
#define SC_EXACT_OPERATOR(symbol, result)                                                                    \
    SC_EXACT_OVERLOAD(symbol, result, sc_exact<T>, sc_exact<T>, class T)                                     \
    SC_EXACT_OVERLOAD(symbol, result, sc_exact<T>, U, class T, class U)                                      \
    SC_EXACT_OVERLOAD(symbol, result, U, sc_exact<T>, class T, class U)                                      \
    template <class T, class U>                                                                              \
    __device__ __forceinline__ void operator symbol##=(sc_exact<T> &first, U second) {                       \
        first = first symbol second;                                                                         \
    }
SC_EXACT_OPERATOR(+, a + b)
SC_EXACT_OPERATOR(-, a - b)
SC_EXACT_OPERATOR(*, sc_mul_rn(a, b))
SC_EXACT_OPERATOR(/, sc_div_rn(a, b))
#define SC_REAL(type) sc_exact<type>

// No macro tells of --ftz=true, and no intrinsic escapes it. Under it, this kernel does not assemble.
#ifndef __clang__
extern "C" __device__ int __nvvm_reflect(const char *option);
#endif
__global__ void SC_FLAG_CHECK() {
    if (__nvvm_reflect("__CUDA_FTZ")) asm volatile("compile_this_file_without_use_fast_math_or_ftz;");
}
