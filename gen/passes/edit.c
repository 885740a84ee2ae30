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

NodeList kernel_nodes(const Graph *graph, const Kernel *kernel, Arena *arena) {
    NodeList roots = kernel_roots(kernel, arena);
    return graph_reachable(graph, arena, roots.items, roots.count);
}

static void visit(const Graph *graph, NodeList *found, NodeMap *seen, NodeId id) {
    if (is_scalar(graph, id) || node_map_get(seen, id)) return;
    node_map_set(seen, id, 1);
    VEC_PUSH(seen->arena, *found, id);
}

NodeList plain_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count) {
    NodeList found = {0};
    NodeMap seen = {.arena = arena};
    for (int i = 0; i < root_count; i++) visit(graph, &found, &seen, roots[i]);
    for (int next = 0; next < found.count; next++) {
        const Node *node = graph_node(graph, found.items[next]);
        for (int i = node->op == OP_GUARD ? 2 : 0; i < MAX_OPERANDS && node->op != OP_AS_WRITTEN; i++)
            visit(graph, &found, &seen, node->operands[i]);
    }
    return found;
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
    if (ref == kernel->arguments.count) VEC_PUSH(passes->arena, kernel->arguments, (Argument){kind, scalar});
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

bool is_stencil_load(const Program *program, const Node *node) {
    if (node->op != OP_LOAD) return false;
    unsigned axes = program->arrays.items[node->ref].axes;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes >> axis & 1 && (node->at[axis].scale != 1 || node->at[axis].divisor != 1)) return false;
    return true;
}

bool is_centre_load(const Program *program, const Node *node) {
    return is_stencil_load(program, node) && !node->at[0].offset && !node->at[1].offset &&
           !node->at[2].offset;
}

int add_kernel(Passes *passes, Kernel kernel, int array, NodeId value) {
    VEC_PUSH(passes->arena, kernel.stores, (Store){.array = array, .value = value, .into = array});
    VEC_PUSH(passes->arena, passes->program->kernels, kernel);
    return passes->program->kernels.count - 1;
}

static bool has_target(InstructionKind kind) {
    return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_REPEAT ||
           kind == INSTRUCTION_END_REPEAT;
}

void insert_launches(Passes *passes, AddedLaunchList launches) {
    if (launches.count == 0) return;
    Program *program = passes->program;
    const Instruction *old = program->instructions.items;
    int old_count = program->instructions.count;
    int *moved = ARENA_NEW(passes->scratch, int, old_count + 1);
    program->instructions.items = NULL;
    program->instructions.count = 0;
    for (int i = 0, next = 0; i < old_count; i++) {
        VEC_PUSH(passes->arena, program->instructions, old[i]);
        for (; next < launches.count && launches.items[next].after == i; next++) {
            Instruction launch = {
                .kind = INSTRUCTION_LAUNCH, .site = old[i].site, .ref = launches.items[next].kernel};
            VEC_PUSH(passes->arena, program->instructions, launch);
        }
        moved[i + 1] = program->instructions.count;
    }
    VEC_EACH (instruction, program->instructions)
        if (has_target(instruction->kind)) instruction->target = moved[instruction->target];
    VEC_EACH (routine, program->routines) {
        routine->first = moved[routine->first];
        routine->last = moved[routine->last];
    }
    VEC_EACH (parameter, program->parameters)
        if (parameter->initialiser >= 0) parameter->initialiser = moved[parameter->initialiser];
}
