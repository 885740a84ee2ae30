// The runtime's own kernels, which are CUDA and OpenCL alike; see runtime/devices/helpers.c.
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define FUNCTION static
#define GLOBAL __global
#define RESTRICT restrict
#define THREAD get_global_id(0)
#define THREADS get_global_size(0)
#define ROW get_group_id(1)
#define RAISE_TO atomic_max
typedef long i64;
typedef ulong u64;
#else
#define KERNEL extern "C" __global__
#define FUNCTION static __device__
#define GLOBAL
#define RESTRICT __restrict__
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
#define ROW blockIdx.y
#define RAISE_TO atomicMax
typedef long long i64;
typedef unsigned long long u64;
#endif

// Bounds the cells of an array that are NaN or infinite, as runtime/devices/non_finite.c does on the host.
// The array starts at the word `start`, and a word holds 2^`packing` elements. Adding `carries` to a word's
// `exponents` reaches the sign of each element that is not finite.
KERNEL void find_non_finite(GLOBAL const u64 *words, GLOBAL int *marks, i64 start, i64 first, i64 end,
                            i64 packing, u64 exponents, u64 carries, i64 nx, i64 row, i64 ny, i64 slot) {
    words += start;
    int own[6] = {0, 0, 0, 0, 0, 0};
    int exponent = (int)(exponents >> 48);
    for (i64 word = (first >> packing) + THREAD; word << packing < end; word += THREADS) {
        i64 from = word << packing, to = (word + 1) << packing;
        if (to <= end && !(((words[word] & exponents) + carries) & 0x8000800080008000)) continue;
        for (i64 at = from < first ? first : from; at < to && at < end; at++) {
            int top = ((GLOBAL const unsigned short *)words)[((at + 1) << (2 - packing)) - 1];
            if ((top & exponent) != exponent || at % row >= nx) continue;
            int cell[3] = {(int)(at % row), (int)(at / row % ny), (int)(at / row / ny)};
            for (int axis = 0; axis < 3; axis++) {
                own[axis] = max(own[axis], 0x7fffffff - cell[axis]);
                own[3 + axis] = max(own[3 + axis], cell[axis] + 1);
            }
        }
    }
    for (int i = 0; i < 6; i++)
        if (own[i]) RAISE_TO(marks + 6 * slot + i, own[i]);
}

// The copy that measures the memory roof: 16 bytes a thread, in whole work-groups.
KERNEL void copy_cells(GLOBAL uint4 *RESTRICT to, GLOBAL const uint4 *RESTRICT from) {
    to[THREAD] = from[THREAD];
}

#define FOUR(X, n) X(n##0), X(n##1), X(n##2), X(n##3)
#define EACH(X) FOUR(X, a), FOUR(X, b), FOUR(X, c), FOUR(X, d), FOUR(X, e), FOUR(X, f), FOUR(X, g), FOUR(X, h)
#define PARAMETER(name) GLOBAL uint4 *name
#define CHOOSE(name) cells = row-- == 0 ? name : cells

// Each row of threads copies within one of 32 buffers.
KERNEL void copy_within(EACH(PARAMETER), i64 to, i64 from, i64 count) {
    GLOBAL uint4 *cells = a0;
    int row = ROW;
    EACH(CHOOSE);
    for (i64 i = THREAD; i < count; i += THREADS) cells[to + i] = cells[from + i];
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#if defined(cl_khr_fp64) || !defined(__OPENCL_VERSION__)
// Combines a reduction's partial results sixteen at a time, in the tree of templates/reduce_rules.h.
// Lines of `count` pieces at `from` become lines of `folded` at `to`. The first sixteen lack `missing`
// pieces. A piece has a value for each of the `reductions`, whose kinds take two bits each: sum, min or max.
KERNEL void fold_pieces(GLOBAL double *partials, i64 from, i64 to, i64 results, i64 count, i64 folded,
                        i64 missing, i64 reductions, i64 kinds) {
    for (i64 result = THREAD; result < results; result += THREADS) {
        const i64 reduction = result % reductions, piece = result / reductions;
        const i64 line = piece / folded, first = piece % folded * 16 - missing;
        const int kind = (int)(kinds >> 2 * reduction) & 3;
        const double huge = 1e308, neutral = kind == 0 ? 0 : (kind == 1 ? huge : -huge) * huge;
        double values[16];
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const i64 at = first + i;
            values[i] = at >= 0 && at < count ? partials[from + (line * count + at) * reductions + reduction]
                                              : neutral;
        }
#pragma unroll
        for (int pair = 0; pair < 15; pair++) {
            // Each result goes where a value was used up, so the pairs of the next round follow in turn.
            const double a = values[2 * pair % 16], b = values[(2 * pair + 1) % 16];
            values[pair] = kind == 0 ? a + b : a != a || (kind == 1 ? a < b : a > b) ? a : b;
        }
        partials[to + result] = values[14];
    }
}

#define EIGHT(f, n) f(n##0), f(n##1), f(n##2), f(n##3), f(n##4), f(n##5), f(n##6), f(n##7)
#define FORMULA(f)                                                                                           \
    EIGHT(f, a), EIGHT(f, b), EIGHT(f, c), EIGHT(f, d), EIGHT(f, e), EIGHT(f, g), EIGHT(f, h), EIGHT(f, i),  \
        EIGHT(f, j), EIGHT(f, k), EIGHT(f, l), EIGHT(f, m)
#define DECLARED(word) i64 word
#define NAMED(word)                                                                                          \
    { word }

// One thread works out a formula of runtime/awaited.c, whose operations are those of core/ir/op.c.
KERNEL void work_out_scalars(GLOBAL double *table, GLOBAL const double *results, FORMULA(DECLARED)) {
    if (THREAD > 0) return;
    union {
        i64 word;
        double value;
    } at[96] = {FORMULA(NAMED)};
    for (int i = 0; i < 96 && at[i].word; i++) {
        const i64 word = at[i].word;
        const int code = (int)(word & 255);
        if (code == 1) table[word >> 16] = at[word >> 8 & 255].value;
        if (code == 2) at[i].word = at[i + 1].word, i++;
        if (code == 3) at[i].value = results[word >> 8];
        if (code <= 3) continue;
        const double a = at[word >> 8 & 255].value, b = at[word >> 16 & 255].value,
                     c = at[word >> 24 & 255].value;
        double value = a;
        switch (code) {
        case 4: value = a + b; break;
        case 5: value = a - b; break;
        case 6: value = a * b; break;
        case 7: value = a / b; break;
        case 8: value = fma(a, b, c); break;
        case 9: value = sqrt(a); break;
        case 10: value = -a; break;
        case 11: value = fabs(a); break;
        case 12: value = a < b || a != a || (a == b && copysign(1.0, a) < 0) ? a : b; break;
        case 13: value = a > b || a != a || (a == b && copysign(1.0, a) > 0) ? a : b; break;
        case 14: value = a < b; break;
        case 15: value = a <= b; break;
        case 16: value = a == b; break;
        case 17: value = a != b; break;
        case 18: value = a != 0 && b != 0; break;
        case 19: value = a != 0 || b != 0; break;
        case 20: value = a == 0; break;
        case 21: value = a - a == 0; break;
        case 23: value = a != 0 ? b : c; break;
        default: break;
        }
        at[i].value = value;
    }
}
#endif
