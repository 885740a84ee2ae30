// Small whole and half powers become products, square roots and reciprocals.
#include "gen/passes/pass.h"

#include <math.h>

// Each product adds half an ulp, so beyond this `pow` is the more accurate.
enum { MAX_EXPONENT = 16 };

static NodeId whole_power(Graph *graph, NodeId base, int exponent) {
    if (exponent == 0) return graph_real(graph, 1);
    NodeId half = whole_power(graph, base, exponent / 2);
    NodeId square = binary(graph, OP_MUL, half, half);
    return exponent % 2 ? binary(graph, OP_MUL, square, base) : square;
}

static NodeId expand_power(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    Graph *graph = context;
    if (graph_node(graph, id)->op != OP_POW || !is_constant(graph, operands[1]))
        return graph_rebuild(graph, id, operands);
    double exponent = graph_node(graph, operands[1])->number.value, halves = 2 * fabs(exponent);
    if (halves != floor(halves) || halves > 2 * MAX_EXPONENT) return graph_rebuild(graph, id, operands);
    NodeId power = whole_power(graph, operands[0], (int)halves / 2);
    if ((int)halves % 2) power = binary(graph, OP_MUL, power, unary(graph, OP_SQRT, operands[0]));
    return exponent < 0 ? binary(graph, OP_DIV, graph_real(graph, 1), power) : power;
}

void expand_powers(Passes *passes, Kernel *kernel) {
    rewrite_kernel(passes, kernel, expand_power, passes->graph);
}
