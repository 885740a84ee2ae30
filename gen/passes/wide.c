// The arithmetic of wide.h, written into the graph.
#include "gen/passes/wide.h"

#include "gen/passes/scalars.h"

static const int64_t EXACT_IN_F32 = 1 << 24;

#define choose(graph, condition, chosen, other) graph_op(graph, OP_SELECT, condition, chosen, other)

static Wide narrow(Graph *graph, NodeId value) {
    return (Wide){value, graph_real(graph, 0)};
}

static Wide two_sum(Graph *graph, NodeId a, NodeId b) {
    NodeId sum = binary(graph, OP_ADD, a, b);
    if (is_zero(graph, a) || is_zero(graph, b)) return narrow(graph, sum);
    NodeId from_b = binary(graph, OP_SUB, sum, a), from_a = binary(graph, OP_SUB, sum, from_b);
    return (Wide){sum,
                  binary(graph, OP_ADD, binary(graph, OP_SUB, a, from_a), binary(graph, OP_SUB, b, from_b))};
}

Wide wide_of_scalar(Graph *graph, NodeId scalar) {
    NodeId high = scalar_in_f32(graph, scalar);
    return (Wide){high, binary(graph, OP_SUB, scalar, high)};
}

// A multiple of 128 below 2^31 has at most 24 bits.
Wide wide_of_int(Graph *graph, NodeId integer) {
    NodeId tail = binary(graph, OP_MOD, integer, graph_const(graph, TYPE_INT, number_whole(128)));
    NodeId head = unary(graph, OP_TO_REAL, binary(graph, OP_SUB, integer, tail));
    NodeId high = unary(graph, OP_TO_REAL, integer);
    return (Wide){high,
                  binary(graph, OP_ADD, binary(graph, OP_SUB, head, high), unary(graph, OP_TO_REAL, tail))};
}

// An infinity leaves a NaN in `low`.
static NodeId whole_low(Graph *graph, Wide a) {
    return choose(graph, unary(graph, OP_IS_FINITE, a.low), unary(graph, OP_ROUND, a.low),
                  graph_real(graph, 0));
}

NodeId wide_rounded(Graph *graph, Wide a) {
    return binary(graph, OP_ADD, a.high, whole_low(graph, a));
}

Wide wide_select(Graph *graph, NodeId condition, Wide chosen, Wide other) {
    return (Wide){choose(graph, condition, chosen.high, other.high),
                  choose(graph, condition, chosen.low, other.low)};
}

NodeId wide_compare(Graph *graph, Op op, Wide a, Wide b) {
    NodeId zero = graph_real(graph, 0),
           low = whole_low(graph, (Wide){.low = binary(graph, OP_SUB, a.low, b.low)});
    NodeId is_plain = binary(graph, OP_EQ, low, zero);
    NodeId difference = binary(graph, OP_ADD, binary(graph, OP_SUB, a.high, b.high), low);
    return binary(graph, op, choose(graph, is_plain, a.high, difference),
                  choose(graph, is_plain, b.high, zero));
}

static Wide negated(Graph *graph, Wide a) {
    return (Wide){unary(graph, OP_NEG, a.high), unary(graph, OP_NEG, a.low)};
}

static Wide add(Graph *graph, Wide a, Wide b) {
    Wide sum = two_sum(graph, a.high, b.high);
    return (Wide){sum.high, binary(graph, OP_ADD, sum.low, binary(graph, OP_ADD, a.low, b.low))};
}

static Wide multiply(Graph *graph, Wide a, Wide b) {
    NodeId high = binary(graph, OP_MUL, a.high, b.high);
    NodeId low = graph_op(graph, OP_FMA, a.high, b.high, unary(graph, OP_NEG, high));
    low = binary(graph, OP_ADD, low, binary(graph, OP_MUL, a.high, b.low));
    return (Wide){
        high, binary(graph, OP_ADD, low, binary(graph, OP_MUL, a.low, binary(graph, OP_ADD, b.high, b.low)))};
}

// The same number, with `high` as near to it as can be. A scalar is so already, and would be added in f64.
static Wide normalised(Graph *graph, Wide a) {
    return is_scalar(graph, a.high) ? a : two_sum(graph, a.high, whole_low(graph, a));
}

// Returns false where plain f32 arithmetic is exact on whole numbers, so that it serves all others too.
static NodeId outgrows_f32(Graph *graph, Wide a, Wide b) {
    NodeId size = binary(graph, OP_MAX, unary(graph, OP_ABS, a.high), unary(graph, OP_ABS, b.high));
    return binary(graph, OP_AND, binary(graph, OP_LE, graph_real(graph, EXACT_IN_F32), size),
                  binary(graph, OP_LT, size, graph_real(graph, EXACT_IN_F32 * EXACT_IN_F32)));
}

bool is_small_divisor(const Graph *graph, NodeId divisor) {
    Number number = graph_node(graph, divisor)->number;
    return is_constant(graph, divisor) && number_is_whole(number) && number.numerator > 0 &&
           number.numerator <= EXACT_IN_F32 / 4;
}

// Long division with two digits, of which the first has 24 bits. The last may be off by one.
static Wide modulo(Graph *graph, Wide a, Wide b) {
    if (is_small_divisor(graph, b.high)) {
        NodeId rest = binary(graph, OP_ADD, binary(graph, OP_MOD, a.high, b.high), whole_low(graph, a));
        return narrow(graph, binary(graph, OP_MOD, rest, b.high));
    }
    a = normalised(graph, a);
    b = normalised(graph, b);
    Wide rest = a, zero = narrow(graph, graph_real(graph, 0));
    for (int i = 0; i < 2; i++) {
        NodeId digit = unary(graph, OP_ROUND, binary(graph, OP_DIV, rest.high, b.high));
        rest = normalised(graph, add(graph, rest, negated(graph, multiply(graph, narrow(graph, digit), b))));
    }
    NodeId has_other_sign = binary(graph, OP_LT, binary(graph, OP_MUL, rest.high, b.high), zero.high);
    rest = add(graph, rest, wide_select(graph, has_other_sign, b, zero));
    return wide_select(graph, outgrows_f32(graph, a, b), rest,
                       narrow(graph, binary(graph, OP_MOD, a.high, b.high)));
}

Wide wide_quotient(Graph *graph, Wide a, Wide b) {
    Wide multiple = normalised(graph, add(graph, a, negated(graph, modulo(graph, a, b))));
    a = normalised(graph, a);
    b = normalised(graph, b);
    Wide first = narrow(graph, unary(graph, OP_ROUND, binary(graph, OP_DIV, multiple.high, b.high)));
    NodeId left = wide_rounded(graph, add(graph, multiple, negated(graph, multiply(graph, first, b))));
    Wide quotient = {first.high, unary(graph, OP_ROUND, binary(graph, OP_DIV, left, b.high))};
    NodeId plain = unary(graph, OP_FLOOR, binary(graph, OP_DIV, a.high, b.high));
    return wide_select(graph, outgrows_f32(graph, a, b), quotient, narrow(graph, plain));
}

Wide wide_apply(Graph *graph, Op op, Wide a, Wide b) {
    switch (op) {
    case OP_ADD: return add(graph, a, b);
    case OP_SUB: return add(graph, a, negated(graph, b));
    case OP_MUL: return multiply(graph, a, b);
    case OP_MOD: return modulo(graph, a, b);
    case OP_NEG: return negated(graph, a);
    case OP_ABS:
        return wide_select(graph, binary(graph, OP_LT, wide_rounded(graph, a), graph_real(graph, 0)),
                           negated(graph, a), a);
    default: {
        NodeId is_nan = binary(graph, OP_NE, a.high, a.high);
        NodeId wins = op == OP_MIN ? wide_compare(graph, OP_LT, a, b) : wide_compare(graph, OP_LT, b, a);
        return wide_select(graph, binary(graph, OP_OR, wins, is_nan), a, b);
    }
    }
}
