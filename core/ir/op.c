#include "core/ir/op.h"

#include "core/ir/math.h"

#include <math.h>

#define OP_INFO(tag, name, operands, op_class, flops, commutative)                                           \
    [OP_##tag] = {name, operands, CLASS_##op_class, flops, commutative},
const OpInfo op_table[OP_COUNT] = {OPERATIONS(OP_INFO)};

// Lets `fma` and rounding be instructions where the processor has them.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("fma", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

#define EACH(expression)                                                                                     \
    _Pragma("omp simd") for (int i = 0; i < count; i++) results[i] = (expression);                           \
    break

// An f64 holds more than twice an f32's digits, so rounding these again gives the f32 operation's result.
#define EACH_ROUNDED(expression)                                                                             \
    if (precision == PRECISION_F32) {                                                                        \
        EACH((float)(expression));                                                                           \
    }                                                                                                        \
    EACH(expression)

FOR_EACH_PROCESSOR static void apply(Op op, Precision precision, int count, const double *a, const double *b,
                                     const double *c, double *results) {
    switch (op) {
    case OP_ADD: EACH_ROUNDED(a[i] + b[i]);
    case OP_SUB: EACH_ROUNDED(a[i] - b[i]);
    case OP_MUL: EACH_ROUNDED(a[i] * b[i]);
    case OP_DIV: EACH_ROUNDED(a[i] / b[i]);
    case OP_SQRT: EACH_ROUNDED(sqrt(a[i]));
    case OP_TO_REAL: EACH_ROUNDED(a[i] + 0.0); // an int has no -0
    case OP_FMA:
        if (precision == PRECISION_F32) {
            EACH(fmaf((float)a[i], (float)b[i], (float)c[i]));
        }
        EACH(fma(a[i], b[i], c[i]));
    case OP_NEG: EACH(-a[i]);
    case OP_ABS: EACH(fabs(a[i]));
    case OP_MIN: EACH(a[i] < b[i] || isnan(a[i]) || (a[i] == b[i] && signbit(a[i])) ? a[i] : b[i]);
    case OP_MAX: EACH(a[i] > b[i] || isnan(a[i]) || (a[i] == b[i] && signbit(b[i])) ? a[i] : b[i]);
    case OP_FLOOR: EACH(floor(a[i]));
    case OP_CEIL: EACH(ceil(a[i]));
    case OP_ROUND: EACH(nearbyint(a[i]));
    case OP_SIGN: EACH(a[i] > 0 ? 1 : a[i] < 0 ? -1 : a[i]);
    case OP_LT: EACH(a[i] < b[i]);
    case OP_LE: EACH(a[i] <= b[i]);
    case OP_EQ: EACH(a[i] == b[i]);
    case OP_NE: EACH(a[i] != b[i]);
    case OP_AND: EACH(a[i] != 0 && b[i] != 0);
    case OP_OR: EACH(a[i] != 0 || b[i] != 0);
    case OP_NOT: EACH(a[i] == 0);
    case OP_IS_FINITE: EACH(isfinite(a[i]) != 0);
    case OP_SELECT:
    case OP_GUARD: EACH(a[i] != 0 ? b[i] : c[i]);
    default:
        for (int i = 0; i < count; i++) results[i] = math_apply(op, precision, a[i], b[i]);
    }
}

void op_apply_many(Op op, Precision precision, int count, const double *const operands[], double *results) {
    int last = op_table[op].operands - 1;
    apply(op, precision, count, operands[0], operands[last < 1 ? 0 : 1], operands[last < 2 ? 0 : 2], results);
}

double op_apply(Op op, Precision precision, const double operands[]) {
    int last = op_table[op].operands - 1;
    double result = 0;
    apply(op, precision, 1, operands, operands + (last < 1 ? 0 : 1), operands + (last < 2 ? 0 : 2), &result);
    return result;
}

// One step of SplitMix64.
static uint64_t mix(uint64_t z) {
    z += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

double op_random(int64_t seed, uint64_t cell) {
    return (double)(mix(mix((uint64_t)seed) + cell) >> 40) * 0x1p-24;
}

// Two rounds of Wellons's lowbias32.
double op_coarse_random(int64_t seed, uint64_t cell) {
    uint32_t z =
        (uint32_t)cell * 0x9e3779b1U + (uint32_t)seed * 0x85ebca6bU + (uint32_t)((uint64_t)seed >> 32);
    z = (z ^ (z >> 16)) * 0x7feb352dU;
    z = (z ^ (z >> 15)) * 0x846ca68bU;
    return (z >> 19) * 0x1p-13;
}
