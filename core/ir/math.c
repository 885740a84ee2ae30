// Hands out the math functions: as text for kernels, and as values on the host.
#include "core/ir/math.h"

#include "core/base/embedded.h"

#include <ctype.h>
#include <string.h>

#define USER(tag) ((uint64_t)1 << OP_##tag)
_Static_assert(OP_COUNT <= 64, "a set of operations is one word");

// In dependency order, each with the operations that need it.
static const struct {
    const char *path;
    uint64_t users;
} sources[] = {
    {"core/math/exp.h", USER(EXP) | USER(SINH) | USER(COSH) | USER(TANH) | USER(POW)},
    {"core/math/log.h", USER(LOG) | USER(POW)},
    {"core/math/pow.h", USER(POW)},
    {"core/math/hyperbolic.h", USER(SINH) | USER(COSH) | USER(TANH)},
    {"core/math/trig.h", USER(SIN) | USER(COS) | USER(TAN)},
    {"core/math/atan2.h", USER(ATAN2)},
    {"core/math/hypot.h", USER(HYPOT)},
    {"core/math/rescaling.h", USER(RESCALING)},
    {"core/math/mod.h", USER(MOD)},
};

// Whether `n` is the N of a name that ends in _fN, _uN or _mN.
static bool is_width(const char *source, const char *n) {
    return n - source >= 2 && n[-2] == '_' && strchr("fum", n[-1]) && !isalnum((unsigned char)n[1]);
}

static void append_source(Text *text, const char *path, Precision precision) {
    const char *source = embedded_text(path), *copied = source;
    text_add(text, "\n");
    for (const char *n = strchr(source, 'N'); n; n = strchr(n + 1, 'N')) {
        if (!is_width(source, n)) continue;
        text_add_bytes(text, copied, n - copied);
        text_add(text, precision == PRECISION_F32 ? "32" : "64");
        copied = n + 1;
    }
    text_add(text, copied);
}

static void append_precision(Text *text, const bool used[OP_COUNT], Precision precision) {
    static const char *const constants[] = {"core/math/constants_f32.h", "core/math/constants_f64.h"};
    uint64_t wanted = 0;
    for (int op = 0; op < OP_COUNT; op++)
        if (used[op] && (op_table[op].op_class == CLASS_MATH || op == OP_MOD)) wanted |= (uint64_t)1 << op;
    if (!wanted) return;
    append_source(text, constants[precision], precision);
    append_source(text, "core/math/parts.h", precision);
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)
        if (sources[i].users & wanted) append_source(text, sources[i].path, precision);
}

void math_append(Text *text, const MathSet *set) {
    append_precision(text, set->used[PRECISION_F32], PRECISION_F32);
    append_precision(text, set->used[PRECISION_F64], PRECISION_F64);
}

double math_apply(Op op, Precision precision, double a, double b) {
    return precision == PRECISION_F32 ? math_apply_f32(op, (float)a, (float)b) : math_apply_f64(op, a, b);
}
