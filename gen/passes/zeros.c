// Puts 0 for x - x within arithmetic. The simplifier leaves such a difference where the small part that it
// works on would lose its only read of x, and with it any NaN. Here the whole kernel is in view: it must
// still read every cell that it did. What the zero is added to or multiplies stays, for the sake of the sign
// of -0.
#include "gen/passes/pass.h"

typedef struct {
    Graph *graph;
    NodeMap is_zero;
} ZeroSearch;

static NodeId cancel_in_operands(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    ZeroSearch *search = context;
    Node node = *graph_node(search->graph, id), cancelled = node;
    bool varies = false;
    int zeros = 0;
    for (int i = 0; i < op_table[node.op].operands; i++) {
        bool is_zero = node_map_get(&search->is_zero, node.operands[i]);
        node.operands[i] = operands[i];
        cancelled.operands[i] =
            is_zero ? graph_const(search->graph, TYPE_REAL, number_from_double(0)) : operands[i];
        varies |= !is_scalar(search->graph, cancelled.operands[i]);
        zeros += is_zero;
    }
    bool is_difference = node.op == OP_SUB && node.type == TYPE_REAL;
    node_map_set(&search->is_zero, id,
                 (is_difference && (zeros == 2 || operands[0] == operands[1])) ||
                     (node.op == OP_ADD && zeros == 2));
    // Arithmetic on constants alone would be a scalar, which a frozen kernel cannot hold.
    return graph_intern(search->graph,
                        varies && op_table[node.op].op_class == CLASS_ARITHMETIC ? cancelled : node);
}

static int count_loads(Passes *passes, const Kernel *kernel) {
    NodeList nodes = kernel_nodes(passes->graph, kernel, passes->scratch);
    int loads = 0;
    VEC_EACH (id, nodes) loads += graph_node(passes->graph, *id)->op == OP_LOAD;
    return loads;
}

void cancel_zeros(Passes *passes, Kernel *kernel) {
    RootList places = root_places(kernel, passes->scratch);
    NodeList before = {0};
    VEC_EACH (place, places) VEC_PUSH(passes->scratch, before, **place);
    int loads = count_loads(passes, kernel);
    rewrite_kernel(passes, kernel, cancel_in_operands,
                   &(ZeroSearch){passes->graph, {.arena = passes->scratch}});
    if (count_loads(passes, kernel) == loads) return;
    VEC_EACH (root, before) *places.items[root - before.items] = *root;
}
