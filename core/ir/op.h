// Every operation that a graph can hold, and the one evaluator that defines their results.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_OPERANDS = 4 };

// A real has the precision of its kernel; scalars are f64. An int fits in 32 bits.
typedef enum { TYPE_TRUTH, TYPE_INT, TYPE_REAL } Type;
typedef enum { PRECISION_F32, PRECISION_F64 } Precision;

typedef enum {
    CLASS_LEAF,       // no operands; see Node for what it names
    CLASS_ARITHMETIC, // operands and result share a type: real, or int for add to max
    CLASS_MATH,       // reals only; defined in core/math/
    CLASS_COMPARE,    // two ints or two reals give a truth
    CLASS_LOGIC,
    CLASS_OTHER,
} OpClass;

// X(tag, name, operands, class, floating-point operations counted, commutative)
#define OPERATIONS(X)                                                                                        \
    X(CONST, "const", 0, LEAF, 0, false)                                                                     \
    X(SLOT, "slot", 0, LEAF, 0, false)         /* a scalar variable */                                       \
    X(CELLS, "cells", 0, LEAF, 0, false)       /* scalar: a level's cell count along an axis */              \
    X(ARGUMENT, "argument", 0, LEAF, 0, false) /* a scalar that is handed to a frozen kernel */              \
    X(INDEX, "index", 0, LEAF, 0, false)       /* a cell's index; wraps if the axis is periodic */           \
    X(LOAD, "load", 0, LEAF, 0, false)         /* an array's stored value; wraps likewise */                 \
    X(AT_FACE, "at_face", 0, LEAF, 0, false)   /* the kernel's cell is so many cells from a face */          \
    X(ADD, "add", 2, ARITHMETIC, 1, true)                                                                    \
    X(SUB, "sub", 2, ARITHMETIC, 1, false)                                                                   \
    X(MUL, "mul", 2, ARITHMETIC, 1, true)                                                                    \
    X(NEG, "neg", 1, ARITHMETIC, 0, false)                                                                   \
    X(ABS, "abs", 1, ARITHMETIC, 0, false)                                                                   \
    X(MOD, "mod", 2, ARITHMETIC, 4, false) /* takes the divisor's sign; an int divisor is never 0 */         \
    X(MIN, "min", 2, ARITHMETIC, 1, false) /* (a < b or a != a) ? a : b */                                   \
    X(MAX, "max", 2, ARITHMETIC, 1, false) /* (a > b or a != a) ? a : b */                                   \
    X(DIV, "div", 2, ARITHMETIC, 1, false)                                                                   \
    X(FMA, "fma", 3, ARITHMETIC, 2, false) /* a * b + c, rounded once */                                     \
    X(SQRT, "sqrt", 1, ARITHMETIC, 1, false)                                                                 \
    X(FLOOR, "floor", 1, ARITHMETIC, 1, false)                                                               \
    X(CEIL, "ceil", 1, ARITHMETIC, 1, false)                                                                 \
    X(ROUND, "round", 1, ARITHMETIC, 1, false) /* halves go to even */                                       \
    X(SIGN, "sign", 1, ARITHMETIC, 1, false)   /* a > 0 ? 1 : a < 0 ? -1 : a */                              \
    X(EXP, "exp", 1, MATH, 20, false)                                                                        \
    X(LOG, "log", 1, MATH, 25, false)                                                                        \
    X(SIN, "sin", 1, MATH, 25, false)                                                                        \
    X(COS, "cos", 1, MATH, 25, false)                                                                        \
    X(TAN, "tan", 1, MATH, 35, false)                                                                        \
    X(SINH, "sinh", 1, MATH, 35, false)                                                                      \
    X(COSH, "cosh", 1, MATH, 25, false)                                                                      \
    X(TANH, "tanh", 1, MATH, 35, false)                                                                      \
    X(ATAN2, "atan2", 2, MATH, 35, false)                                                                    \
    X(POW, "pow", 2, MATH, 70, false)                                                                        \
    X(HYPOT, "hypot", 2, MATH, 10, false)                                                                    \
    X(RESCALING, "rescaling", 1, MATH, 3, false) /* the power of two that takes |a| into [2, 4) */           \
    X(DITHER, "dither", 2, MATH, 3, false)       /* a as an f16, rounded up or down by the share b */        \
    X(LT, "lt", 2, COMPARE, 0, false)                                                                        \
    X(LE, "le", 2, COMPARE, 0, false)                                                                        \
    X(EQ, "eq", 2, COMPARE, 0, true)                                                                         \
    X(NE, "ne", 2, COMPARE, 0, true)                                                                         \
    X(AND, "and", 2, LOGIC, 0, false) /* among scalars, the second operand only if it is needed */           \
    X(OR, "or", 2, LOGIC, 0, false)                                                                          \
    X(NOT, "not", 1, LOGIC, 0, false)                                                                        \
    X(IS_FINITE, "isfinite", 1, OTHER, 0, false)                                                             \
    X(TO_REAL, "to_real", 1, OTHER, 0, false)   /* of an int or a truth */                                   \
    X(SELECT, "select", 3, OTHER, 0, false)     /* condition, if true, if false */                           \
    X(GUARD, "guard", 3, OTHER, 0, false)       /* a select that is rarely true: condition, rule, load */    \
    X(RANDOM, "random", 4, OTHER, 0, false)     /* a scalar seed, and the cell's indices on a level */       \
    X(FETCH, "fetch", 3, OTHER, 0, false)       /* an array's stored value at three indices; see Node */     \
    X(IN_RANGE, "in_range", 3, OTHER, 0, false) /* a, if b is an index below c; else it stops the run */     \
    X(DEFERRED, "deferred", 4, OTHER, 0, false) /* only in the evaluator's formulas, never in a Program */   \
    X(AS_WRITTEN, "as_written", 1, OTHER, 0,                                                                 \
      false)                                  /* hides its operand from the simplifier; never frozen */      \
    X(TABLE, "table", 1, OTHER, 0, false)     /* scalar: a table's entry; a bad index stops the run */       \
    X(ON_GRID, "on_grid", 2, OTHER, 0, false) /* scalar: a coordinate; stops the run unless b holds */       \
    X(WHOLE, "whole", 1, OTHER, 0, false)     /* scalar: see nearly_whole; any other value stops the run */

#define OP_ENUMERATOR(tag, ...) OP_##tag,
typedef enum { OPERATIONS(OP_ENUMERATOR) OP_COUNT } Op;

typedef struct {
    const char *name;
    int operands;
    OpClass op_class;
    int flops;
    bool commutative;
} OpInfo;

extern const OpInfo op_table[OP_COUNT];

// Values travel as doubles: truths are 0 or 1, and an f32 is held exactly. Pass PRECISION_F64 for an int
// result. Leaves, and the operations from OP_RANDOM on, need more than their operands, and are the caller's.
void op_apply_many(Op op, Precision precision, int count, const double *const operands[], double *results);
double op_apply(Op op, Precision precision, const double operands[]);

// The language's `random`. `cell` is ix + nx * (iy + ny * iz), modulo 2^64.
double op_random(int64_t seed, uint64_t cell);
// For a dither, in a third of the instructions. It has only the 13 bits that an f32 has beyond an f16's, so
// that adding it to the last of those rounds nothing.
double op_coarse_random(int64_t seed, uint64_t cell);

static inline bool op_can_stop_run(Op op) {
    return op == OP_IN_RANGE || op == OP_TABLE || op == OP_ON_GRID || op == OP_WHOLE;
}
