// Building operations: their types, constant folding, and identities that hold for every value.
#include "core/ir/graph.h"

#include <math.h>

static Type result_type(const Graph *graph, const Node *node) {
    OpClass op_class = op_table[node->op].op_class;
    if (op_class == CLASS_COMPARE || op_class == CLASS_LOGIC || node->op == OP_IS_FINITE) return TYPE_TRUTH;
    if (op_class == CLASS_ARITHMETIC) return graph_node(graph, node->operands[0])->type;
    if (node->op == OP_SELECT || node->op == OP_GUARD) return graph_node(graph, node->operands[1])->type;
    return TYPE_REAL;
}

static Number round_to_even(Number a) {
    Number raised = number_add(a, number_ratio(1, 2)), nearest = number_floor(raised);
    bool tie_went_odd = number_is_whole(raised) && nearest.numerator % 2 != 0;
    return tie_went_odd ? number_sub(nearest, number_whole(1)) : nearest;
}

// Not exact unless `a` is a square.
static Number exact_root(Number a) {
    if (a.numerator < 0) return (Number){0};
    Number root = number_ratio(llround(sqrt((double)a.numerator)), llround(sqrt((double)a.denominator)));
    return number_same(number_mul(root, root), a) ? root : (Number){0};
}

// The result on exact operands; an inexact number if there is no exact one.
static Number fold_exactly(Op op, const Number n[]) {
    switch (op) {
    case OP_ADD: return number_add(n[0], n[1]);
    case OP_SUB: return number_sub(n[0], n[1]);
    case OP_MUL: return number_mul(n[0], n[1]);
    case OP_DIV: return number_div(n[0], n[1]);
    case OP_FMA: return number_add(number_mul(n[0], n[1]), n[2]);
    case OP_NEG: return number_neg(n[0]);
    case OP_ABS: return n[0].numerator < 0 ? number_neg(n[0]) : n[0];
    case OP_MOD: return number_sub(n[0], number_mul(n[1], number_floor(number_div(n[0], n[1]))));
    case OP_MIN: return number_less(n[0], n[1]) ? n[0] : n[1];
    case OP_MAX: return number_less(n[1], n[0]) ? n[0] : n[1];
    case OP_FLOOR: return number_floor(n[0]);
    case OP_CEIL: return number_neg(number_floor(number_neg(n[0])));
    case OP_ROUND: return round_to_even(n[0]);
    case OP_SQRT: return exact_root(n[0]);
    case OP_POW: return number_is_whole(n[1]) ? number_power(n[0], n[1].numerator) : (Number){0};
    case OP_LT: return number_whole(number_less(n[0], n[1]));
    case OP_LE: return number_whole(!number_less(n[1], n[0]));
    case OP_EQ: return number_whole(number_same(n[0], n[1]));
    case OP_NE: return number_whole(!number_same(n[0], n[1]));
    default: return (Number){0};
    }
}

// NO_NODE unless every operand is a constant.
static NodeId fold_constants(Graph *graph, const Node *node) {
    Number numbers[MAX_OPERANDS] = {0};
    double values[MAX_OPERANDS] = {0};
    bool exact = true;
    for (int i = 0; i < op_table[node->op].operands; i++) {
        const Node *operand = graph_node(graph, node->operands[i]);
        if (operand->op != OP_CONST) return NO_NODE;
        numbers[i] = operand->number;
        values[i] = operand->number.value;
        exact &= number_is_exact(operand->number);
    }
    int64_t whole = 0;
    if (node->op == OP_WHOLE) return nearly_whole(values[0], &whole) ? graph_real(graph, whole) : NO_NODE;
    if (op_table[node->op].op_class == CLASS_OTHER && node->op != OP_IS_FINITE && node->op != OP_TO_REAL)
        return NO_NODE;
    Number result = exact ? fold_exactly(node->op, numbers) : (Number){0};
    if (!number_is_exact(result)) result = number_from_double(op_apply(node->op, PRECISION_F64, values));
    return graph_const(graph, node->type, result);
}

static bool is(const Graph *graph, NodeId id, int64_t whole) {
    const Node *node = graph_node(graph, id);
    return node->op == OP_CONST && number_is(node->number, whole);
}

// An operand that equals the result, or NO_NODE.
static NodeId fold_identity(const Graph *graph, const Node *node) {
    NodeId a = node->operands[0], b = node->operands[1], c = node->operands[2];
    switch (node->op) {
    case OP_ADD: return is(graph, a, 0) ? b : is(graph, b, 0) ? a : NO_NODE;
    case OP_SUB: return is(graph, b, 0) ? a : NO_NODE;
    case OP_MUL:
    case OP_AND:
        return is(graph, a, 0) || is(graph, b, 1) ? a : is(graph, b, 0) || is(graph, a, 1) ? b : NO_NODE;
    case OP_OR:
        return is(graph, a, 1) || is(graph, b, 0) ? a : is(graph, b, 1) || is(graph, a, 0) ? b : NO_NODE;
    case OP_DIV:
    case OP_POW: return is(graph, b, 1) ? a : NO_NODE;
    case OP_MIN:
    case OP_MAX: return a == b ? a : NO_NODE;
    case OP_NEG:
    case OP_NOT: return graph_node(graph, a)->op == node->op ? graph_node(graph, a)->operands[0] : NO_NODE;
    case OP_SELECT:
    case OP_GUARD: return is(graph, a, 1) || b == c ? b : is(graph, a, 0) ? c : NO_NODE;
    default: return NO_NODE;
    }
}

static NodeId build(Graph *graph, Node node) {
    NodeId folded = fold_constants(graph, &node);
    if (folded == NO_NODE) folded = fold_identity(graph, &node);
    if (folded != NO_NODE) return folded;
    if (op_table[node.op].commutative && node.operands[0] > node.operands[1]) {
        NodeId first = node.operands[1];
        node.operands[1] = node.operands[0];
        node.operands[0] = first;
    }
    return graph_intern(graph, node);
}

NodeId(graph_op)(Graph *graph, Op op, NodeId a, NodeId b, NodeId c) {
    Node node = {.op = op, .operands = {a, b, c}};
    node.type = result_type(graph, &node);
    return build(graph, node);
}

NodeId graph_guard(Graph *graph, NodeId condition, NodeId value, NodeId otherwise, const char *rule) {
    return build(
        graph, (Node){OP_GUARD, graph_node(graph, value)->type, {condition, value, otherwise}, .rule = rule});
}

NodeId graph_rebuild(Graph *graph, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    Node node = *graph_node(graph, id);
    bool changed = false;
    for (int i = 0; i < op_table[node.op].operands; i++) {
        changed |= node.operands[i] != operands[i];
        node.operands[i] = operands[i];
    }
    if (!changed) return id;
    if (op_table[node.op].op_class != CLASS_OTHER || node.op == OP_SELECT || node.op == OP_GUARD)
        node.type = result_type(graph, &node);
    return build(graph, node);
}
