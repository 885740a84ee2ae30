#include "gen/passes/touches.h"

static void touch(Touches *touches, int array, int how) {
    int before = use_of(touches, array);
    if (!before) VEC_PUSH(touches->uses.arena, touches->arrays, array);
    node_map_set(&touches->uses, array + 1, before | how);
}

Touches touches_of(Passes *passes, const Kernel *kernel) {
    NodeList nodes = kernel_nodes(passes->graph, kernel, passes->scratch);
    Touches touches = {{.arena = passes->scratch}, .nodes = nodes.count};
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        if (node_reads_array(node))
            touch(&touches, node->ref,
                  IS_READ | (is_centre_load(passes->program, node) ? 0 : IS_READ_OFF_CENTRE));
    }
    VEC_EACH (store, kernel->stores) touch(&touches, store->array, IS_STORED);
    return touches;
}
