// A comparison of a whole cell-wise value with a scalar, as an interval with whole ends.
#include "gen/passes/pass.h"

typedef struct {
    NodeId subject, scalar;
    bool subject_first;
} Sides;

// Moves one operation from the subject's side to the scalar's. False if there is none to move.
static bool move_across(Graph *graph, Sides *sides) {
    const Node *node = graph_node(graph, sides->subject);
    NodeId a = node->operands[0], b = node->operands[1];
    bool is_sum = node->op == OP_ADD || node->op == OP_SUB;
    if (node->op == OP_NEG)
        *sides = (Sides){a, unary(graph, OP_NEG, sides->scalar), !sides->subject_first};
    else if (is_sum && is_scalar(graph, b))
        *sides = (Sides){a, binary(graph, node->op == OP_ADD ? OP_SUB : OP_ADD, sides->scalar, b),
                         sides->subject_first};
    else if (node->op == OP_ADD && is_scalar(graph, a))
        *sides = (Sides){b, binary(graph, OP_SUB, sides->scalar, a), sides->subject_first};
    else if (node->op == OP_SUB && is_scalar(graph, a))
        *sides = (Sides){b, binary(graph, OP_SUB, a, sides->scalar), !sides->subject_first};
    else
        return false;
    return true;
}

Interval comparison_interval(Graph *graph, NodeId comparison) {
    const Node *node = graph_node(graph, comparison);
    NodeId a = node->operands[0], b = node->operands[1];
    if (op_table[node->op].op_class != CLASS_COMPARE || is_scalar(graph, a) == is_scalar(graph, b))
        return (Interval){0};
    Sides sides = is_scalar(graph, b) ? (Sides){a, b, true} : (Sides){b, a, false};
    while (move_across(graph, &sides)) continue;

    NodeId first_at_least = unary(graph, OP_CEIL, sides.scalar);
    NodeId first_above = binary(graph, OP_ADD, unary(graph, OP_FLOOR, sides.scalar), graph_real(graph, 1));
    if (node->op == OP_EQ || node->op == OP_NE) return (Interval){sides.subject, first_at_least, first_above};
    if (sides.subject_first)
        return (Interval){sides.subject, .high = node->op == OP_LT ? first_at_least : first_above};
    return (Interval){sides.subject, .low = node->op == OP_LT ? first_above : first_at_least};
}
