// Scalars leave the kernel and become its arguments; constants are rounded to its precision.
#include "gen/passes/pass.h"

typedef struct {
    Passes *passes;
    Kernel *kernel;
} Hoisting;

static NodeId hoist(const Hoisting *hoisting, NodeId id) {
    const Node *node = graph_node(hoisting->passes->graph, id);
    if (node->cell_wise || (node->op == OP_CONST && node->type != TYPE_REAL)) return id;
    ArgumentKind kind = node->type == TYPE_TRUTH ? ARGUMENT_TRUTH : ARGUMENT_REAL;
    return kernel_argument(hoisting->passes, hoisting->kernel, kind, id);
}

// Nothing is folded here: that would work in another precision than the kernel's.
static NodeId hoist_operands(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    const Hoisting *hoisting = context;
    Node node = *graph_node(hoisting->passes->graph, id);
    if (!node.cell_wise) return id;
    if (node.op == OP_AS_WRITTEN) return operands[0];
    for (int i = 0; i < op_table[node.op].operands; i++) node.operands[i] = hoist(hoisting, operands[i]);
    return graph_intern(hoisting->passes->graph, node);
}

void hoist_scalars(Passes *passes, Kernel *kernel) {
    Hoisting hoisting = {passes, kernel};
    rewrite_kernel(passes, kernel, hoist_operands, &hoisting);
    RootList places = root_places(kernel, passes->scratch);
    VEC_EACH (place, places) **place = hoist(&hoisting, **place);
}
