// Fingerprints of scalars, and their rounding to f32.
#include "gen/passes/scalars.h"

static const uint64_t PRIME = (UINT64_C(1) << 61) - 1;

static Fingerprint times(Fingerprint a, Fingerprint b) {
    return (uint64_t)(__extension__(unsigned __int128) a * b % PRIME);
}

static Fingerprint inverse(Fingerprint a) {
    Fingerprint result = 1;
    for (uint64_t exponent = PRIME - 2; exponent; exponent /= 2, a = times(a, a))
        if (exponent % 2) result = times(result, a);
    return result;
}

Fingerprint fingerprint_sum(Fingerprint a, Fingerprint b) {
    return (a + b) % PRIME;
}

static Fingerprint arbitrary(NodeId id) {
    uint64_t mixed = (uint64_t)id * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9U % PRIME;
}

static int rational_operands(const Node *node) {
    Op op = node->op;
    return op == OP_NEG ? 1 : op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV ? 2 : 0;
}

static Fingerprint combine(const Node *node, NodeId id, Fingerprint a, Fingerprint b) {
    switch (node->op) {
    case OP_ADD: return fingerprint_sum(a, b);
    case OP_SUB: return fingerprint_sum(a, PRIME - b);
    case OP_NEG: return times(a, PRIME - 1);
    case OP_MUL: return times(a, b);
    case OP_DIV: return b ? times(a, inverse(b)) : arbitrary(id);
    default:
        if (node->op != OP_CONST || !number_is_exact(node->number)) return arbitrary(id);
        return times((uint64_t)(node->number.numerator % (int64_t)PRIME + (int64_t)PRIME),
                     inverse((uint64_t)node->number.denominator));
    }
}

// A chain of scalars may be far longer than the stack is deep.
Fingerprint fingerprint_of(Fingerprints *fingerprints, NodeId scalar) {
    NodeMap *known = &fingerprints->known;
    NodeList path = {0};
    if (!node_map_get(known, scalar)) VEC_PUSH(known->arena, path, scalar);
    while (path.count) {
        NodeId id = path.items[path.count - 1], missing = NO_NODE;
        const Node *node = graph_node(fingerprints->graph, id);
        Fingerprint operands[2] = {0};
        for (int i = 0; i < rational_operands(node); i++) {
            int place = node_map_get(known, node->operands[i]);
            if (place)
                operands[i] = fingerprints->prints.items[place - 1];
            else
                missing = node->operands[i];
        }
        if (missing != NO_NODE) {
            VEC_PUSH(known->arena, path, missing);
            continue;
        }
        VEC_PUSH(known->arena, fingerprints->prints, combine(node, id, operands[0], operands[1]));
        node_map_set(known, id, fingerprints->prints.count);
        path.count--;
    }
    return fingerprints->prints.items[node_map_get(known, scalar) - 1];
}

NodeId scalar_if_finite(Graph *graph, NodeId scalar, NodeId value, NodeId otherwise) {
    return graph_op(graph, OP_SELECT, unary(graph, OP_IS_FINITE, scalar), value, otherwise);
}

// Veltkamp's splitting: adding 2^29 times an f64 to it pushes out all but its first 24 bits.
NodeId scalar_in_f32(Graph *graph, NodeId scalar) {
    const Node *node = graph_node(graph, scalar);
    if (node->op == OP_CONST)
        return graph_const(graph, TYPE_REAL, number_from_double((float)node->number.value));
    NodeId large = binary(graph, OP_MUL, scalar, graph_real(graph, F32_SPLITTER));
    NodeId rounded = binary(graph, OP_SUB, large, binary(graph, OP_SUB, large, scalar));
    return scalar_if_finite(graph, large, rounded, scalar);
}
