// Follows non-finite values through a kernel's nodes in one cell. The arrays stay on their device and rank.
#include "runtime/provenance.h"

#include "core/ir/node_map.h"

#include <math.h>

typedef struct {
    double value;
    Provenance provenance;
} Traced;

typedef struct {
    Simulation *simulation;
    const Kernel *kernel;
    const int64_t *cell;
} Tracing;

static int64_t wrapped(const Tracing *tracing, int64_t index, int level, int axis) {
    const Simulation *simulation = tracing->simulation;
    return level_is_periodic(simulation->program, level, axis)
               ? floor_mod(index, level_cells(simulation->program, simulation->scalars.grid, level, axis))
               : index;
}

static int64_t as_index(double value) {
    return fabs(value) <= MAX_CELLS_PER_AXIS ? llrint(value) : 0;
}

static int64_t index_along(const Tracing *tracing, const Node *node, const Traced *operands, int axis) {
    if (node->op != OP_FETCH) return map_index(node->at[axis], tracing->cell[axis]);
    return as_index(operands[axis].value);
}

// A load beyond a face is never selected, so any cell will do.
static bool load(const Tracing *tracing, const Node *node, const Traced operands[], Traced *traced,
                 Error *error) {
    Search search = search_of_array(tracing->simulation, node->ref);
    int level = tracing->simulation->program->arrays.items[node->ref].level;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int64_t index = wrapped(tracing, index_along(tracing, node, operands, axis), level, axis);
        search.first += most(0, least(index, search.layout.cells[axis] - 1)) * search.layout.stride[axis];
    }
    search.end = search.first + 1;
    if (!search_read(tracing->simulation, search, &traced->value, error)) return false;
    traced->provenance = isfinite(traced->value) ? PROVENANCE_FINITE : PROVENANCE_GIVEN;
    return true;
}

static Traced scalar(double value) {
    return (Traced){value, isnan(value)   ? PROVENANCE_INVALID
                           : isinf(value) ? PROVENANCE_POLE
                                          : PROVENANCE_FINITE};
}

// The launch holds it only as it was rounded.
static bool argument(const Tracing *tracing, const Node *node, Traced *traced, Error *error) {
    double value = 0;
    bool is_known = scalar_value(&tracing->simulation->scalars,
                                 tracing->kernel->arguments.items[node->ref].scalar, &value, error);
    *traced = scalar(value);
    return is_known;
}

static Traced leaf(const Tracing *tracing, const Node *node) {
    const Simulation *simulation = tracing->simulation;
    double value = node->number.value;
    if (node->op == OP_INDEX)
        value = (double)wrapped(tracing, map_index(node->at[node->axis], tracing->cell[node->axis]),
                                node->level, node->axis);
    if (node->op == OP_AT_FACE) {
        int64_t cells =
            level_cells(simulation->program, simulation->scalars.grid, tracing->kernel->level, node->axis);
        value = tracing->cell[node->axis] == (node->high ? cells - 1 - node->ref : node->ref);
    }
    return scalar(value);
}

static Traced random_value(const Tracing *tracing, const Node *node, const double operands[]) {
    const Simulation *simulation = tracing->simulation;
    uint64_t cell = 0;
    for (int axis = MAX_AXES - 1; axis >= 0; axis--)
        cell =
            cell * (uint64_t)level_cells(simulation->program, simulation->scalars.grid, node->level, axis) +
            (uint64_t)as_index(operands[1 + axis]);
    return (Traced){.value = (node->is_coarse ? op_coarse_random : op_random)((int64_t)operands[0], cell)};
}

static Traced operate(const Tracing *tracing, const Node *node, const Traced operands[],
                      Precision precision) {
    if (node->op == OP_SELECT || node->op == OP_GUARD) return operands[operands[0].value != 0 ? 1 : 2];
    double values[MAX_OPERANDS];
    Provenance inherited = PROVENANCE_FINITE;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        values[i] = operands[i].value;
        inherited = MAX(inherited, operands[i].provenance);
    }
    if (node->op == OP_RANDOM) return random_value(tracing, node, values);
    double value = op_apply(node->op, precision, values);
    if (isfinite(value)) return (Traced){.value = value};
    if (isnan(value))
        return (Traced){value,
                        inherited == PROVENANCE_OVERFLOW ? inherited : MAX(inherited, PROVENANCE_INVALID)};
    bool is_pole =
        node->op == OP_DIV ? values[1] == 0 : (node->op == OP_LOG || node->op == OP_POW) && values[0] == 0;
    return (Traced){value, inherited ? inherited : is_pole ? PROVENANCE_POLE : PROVENANCE_OVERFLOW};
}

bool provenance_of(Simulation *simulation, int kernel, const Store *store, const int64_t cell[MAX_AXES],
                   Provenance *provenance, Error *error) {
    const Graph *graph = &simulation->program->graph;
    Tracing tracing = {simulation, &simulation->program->kernels.items[kernel], cell};
    NodeList nodes = graph_reachable(graph, &simulation->arena, &store->value, 1);
    NodeMap number_of = {.arena = &simulation->arena};
    Traced *traced = ARENA_NEW(&simulation->arena, Traced, nodes.count + 1); // the first stands for NO_NODE
    for (int n = 1; n <= nodes.count; n++) {
        const Node *node = graph_node(graph, nodes.items[n - 1]);
        Precision precision = node->type == TYPE_REAL ? tracing.kernel->precision : PRECISION_F64;
        Traced operands[MAX_OPERANDS];
        for (int i = 0; i < MAX_OPERANDS; i++)
            operands[i] = traced[node_map_get(&number_of, node->operands[i])];
        if (!node_reads_array(node) && node->op != OP_ARGUMENT)
            traced[n] = op_table[node->op].op_class == CLASS_LEAF
                            ? leaf(&tracing, node)
                            : operate(&tracing, node, operands, precision);
        else if (!(node_reads_array(node) ? load(&tracing, node, operands, &traced[n], error)
                                          : argument(&tracing, node, &traced[n], error)))
            return false;
        if (precision == PRECISION_F32) traced[n].value = (float)traced[n].value;
        if (isinf(traced[n].value) && !traced[n].provenance) traced[n].provenance = PROVENANCE_OVERFLOW;
        node_map_set(&number_of, nodes.items[n - 1], n);
    }
    // What is finite so far became infinite when it was stored.
    *provenance = traced[nodes.count].provenance ? traced[nodes.count].provenance : PROVENANCE_OVERFLOW;
    return true;
}
