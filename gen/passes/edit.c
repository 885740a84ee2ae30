// Walks over kernels, and changes to kernels and plans, that several passes share.
#include "gen/passes/pass.h"

#include <math.h>

RootList root_places(Kernel *kernel, Arena *arena) {
    RootList places = {0};
    if (kernel->where != NO_NODE) VEC_PUSH(arena, places, &kernel->where);
    VEC_EACH (store, kernel->stores) VEC_PUSH(arena, places, &store->value);
    VEC_EACH (reduction, kernel->reductions) VEC_PUSH(arena, places, &reduction->value);
    return places;
}

void rewrite_kernel(Passes *passes, Kernel *kernel, Rewriter *rewriter, void *context) {
    Graph *graph = passes->graph;
    NodeMap replaced = {.arena = passes->scratch};
    NodeList nodes = kernel_nodes(graph, kernel, passes->scratch);
    VEC_EACH (id, nodes) {
        NodeId operands[MAX_OPERANDS];
        for (int i = 0; i < MAX_OPERANDS; i++)
            operands[i] = node_map_get(&replaced, graph_node(graph, *id)->operands[i]);
        NodeId replacement = rewriter(context, *id, operands);
        graph_set_name(graph, replacement, graph_node(graph, *id)->name);
        node_map_set(&replaced, *id, replacement);
    }
    RootList places = root_places(kernel, passes->scratch);
    VEC_EACH (place, places) **place = node_map_get(&replaced, **place);
}

NodeId kernel_argument(Passes *passes, Kernel *kernel, ArgumentKind kind, NodeId scalar) {
    const Node *node = graph_node(passes->graph, scalar);
    Type type = kind == ARGUMENT_REAL ? TYPE_REAL : kind == ARGUMENT_TRUTH ? TYPE_TRUTH : TYPE_INT;
    Number number = node->number;
    if (type == TYPE_REAL && kernel->precision == PRECISION_F32)
        number = number_from_double((float)number.value);
    // A constant that overflows stays an argument, so that the runtime can tell it from an infinity.
    if (node->op == OP_CONST && kind != ARGUMENT_SEED && isinf(number.value) == isinf(node->number.value))
        return graph_const(passes->graph, type, number);
    int ref = 0;
    while (ref < kernel->arguments.count &&
           (kernel->arguments.items[ref].scalar != scalar || kernel->arguments.items[ref].kind != kind))
        ref++;
    if (ref == kernel->arguments.count)
        VEC_PUSH(passes->arena, kernel->arguments, (Argument){kind, .scalar = scalar});
    Node argument = {.op = OP_ARGUMENT, .type = type, .ref = ref, .number = number_whole(scalar)};
    argument.name = node->op == OP_SLOT && !node->name ? passes->program->slots.items[node->ref] : node->name;
    return graph_intern(passes->graph, argument);
}

NodeId load_centre(Program *program, int array) {
    const Array *loaded = &program->arrays.items[array];
    Node load = {
        .op = OP_LOAD, .type = loaded->storage == STORAGE_TRUTH ? TYPE_TRUTH : TYPE_REAL, .ref = array};
    for (int axis = 0; axis < MAX_AXES; axis++)
        load.at[axis] = (AxisMap){(int)(loaded->axes >> axis & 1), 0, 1};
    return graph_intern(&program->graph, load);
}

int add_kernel(Passes *passes, Kernel kernel, int array, NodeId value) {
    VEC_PUSH(passes->arena, kernel.stores, (Store){.array = array, .value = value, .into = array});
    VEC_PUSH(passes->arena, passes->program->kernels, kernel);
    return passes->program->kernels.count - 1;
}

void set_box_along(Passes *passes, Kernel *kernel, int axis, NodeId low, NodeId high) {
    Graph *graph = passes->graph;
    if (passes->program->grid.periodic[axis]) {
        NodeId zero = graph_real(graph, 0),
               cells = graph_intern(graph, (Node){OP_CELLS, TYPE_REAL, .axis = axis, .level = kernel->level});
        NodeId wraps =
            binary(graph, OP_OR, binary(graph, OP_LT, low, zero), binary(graph, OP_LT, cells, high));
        low = graph_op(graph, OP_SELECT, wraps, zero, low);
        high = graph_op(graph, OP_SELECT, wraps, cells, high);
    }
    kernel->low[axis] = low;
    kernel->high[axis] = high;
}

void add_stage_after(Passes *passes, Action *action, int kernel) {
    program_add_action(passes->program, action->parent, action->next,
                       (Action){ACTION_STAGE, action->site, .kernel = kernel});
}

Kernel copy_of_kernel(Arena *arena, const Kernel *kernel) {
    Kernel copy = *kernel;
    copy.stores = (__typeof__(copy.stores)){0};
    copy.reductions = (ReductionList){0};
    copy.arguments = (__typeof__(copy.arguments)){0};
    VEC_EACH (store, kernel->stores) VEC_PUSH(arena, copy.stores, *store);
    VEC_EACH (reduction, kernel->reductions) VEC_PUSH(arena, copy.reductions, *reduction);
    VEC_EACH (argument, kernel->arguments) VEC_PUSH(arena, copy.arguments, *argument);
    return copy;
}

NodeId with_images(Graph *graph, NodeMap *images, NodeId root) {
    NodeList nodes = graph_reachable(graph, images->arena, &root, 1);
    VEC_EACH (id, nodes) {
        NodeId operands[MAX_OPERANDS];
        node_map_operands(images, graph_node(graph, *id), operands);
        if (!node_map_get(images, *id)) node_map_set(images, *id, graph_rebuild(graph, *id, operands));
    }
    return node_map_get(images, root);
}
