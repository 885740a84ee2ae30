// Whole numbers of up to 46 bits in an f32 kernel, each as two f32s.
//
// `high` is what plain f32 arithmetic gives, and `low` collects what that rounds off, by Knuth's two-sum and
// by fma. For whole numbers both are whole, and their sum is exact. For others `low` is rounded to a whole
// number before it counts, so small values come out as they would without it.
#pragma once

#include "gen/passes/pass.h"

typedef struct {
    NodeId high, low;
} Wide;

Wide wide_of_scalar(Graph *graph, NodeId scalar);
Wide wide_of_int(Graph *graph, NodeId integer);
// For OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_MIN and OP_MAX; for OP_NEG and OP_ABS, `b` is not used.
Wide wide_apply(Graph *graph, Op op, Wide a, Wide b);
Wide wide_select(Graph *graph, NodeId condition, Wide chosen, Wide other);
// floor(a / b).
Wide wide_quotient(Graph *graph, Wide a, Wide b);
NodeId wide_compare(Graph *graph, Op op, Wide a, Wide b);
NodeId wide_rounded(Graph *graph, Wide a);
// Tells whether it is a positive constant whose remainders add up exactly in f32.
bool is_small_divisor(const Graph *graph, NodeId divisor);
