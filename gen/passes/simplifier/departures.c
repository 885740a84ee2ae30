// Tells which items are *departures* from equilibrium, such as f - feq or a stress. Their coefficients may be
// rounded: a departure is far smaller than the momentum, and changes sign, so its error does not add up.
//
// Each item is worked out in two faint states of the lattice. In the first the populations differ from rest
// only by a density and a momentum, and in the second at random. A departure is what vanishes, to first
// order, in the first state and not in the second. A third state is the first with wrong reciprocals, which
// shows what depends on those to first order.
#include "gen/passes/simplifier/algebra.h"

#include <math.h>

static const double FAINT = 1e-7, VANISHING = 1e-4;
enum { AT_EQUILIBRIUM, AT_RANDOM, WITH_WRONG_RECIPROCALS, STATES };

static double arbitrary(NodeId id) {
    return 0.5 + op_random(0, (uint64_t)id);
}

// The array, if the node is a population's load or a guard around one; else NULL.
static const Array *population_of(const Program *program, NodeId id) {
    const Node *node = graph_node(&program->graph, guard_plain(&program->graph, id));
    const Array *array = node->op == OP_LOAD ? &program->arrays.items[node->ref] : NULL;
    return array && array->bias != 0 ? array : NULL;
}

bool is_from_lattice(const Program *program, NodeId id) {
    const Node *node = graph_node(&program->graph, id);
    return node->op == OP_AS_WRITTEN ? node->ref : population_of(program, id) != NULL;
}

static double response_of(const Array *population) {
    double response = 1;
    for (int axis = 0; axis < MAX_AXES; axis++) response += arbitrary(axis) * population->velocity[axis];
    return response * (FAINT * population->bias);
}

StateValues probe_of_leaf(const Program *program, NodeId id) {
    if (!is_from_lattice(program, id)) return (StateValues){{arbitrary(id), arbitrary(id), arbitrary(id)}};
    const Array *population = population_of(program, id);
    double response = population ? response_of(population) : graph_node(&program->graph, id)->number.value;
    return (StateValues){{response, FAINT * arbitrary(id), response}};
}

// Its `ref` says whether it is from a lattice, and its `number` is its value in the first state.
NodeId sum_as_written(Passes *passes, NodeId value, NodeList reads, const int *coefficients) {
    double response = 0;
    for (int i = 0; i < reads.count; i++)
        response += coefficients[i] * probe_of_leaf(passes->program, reads.items[i]).values[AT_EQUILIBRIUM];
    return graph_intern(passes->graph, (Node){OP_AS_WRITTEN, TYPE_REAL, .operands = {value},
                                              .ref = is_from_lattice(passes->program, reads.items[0]),
                                              .number = number_from_double(response)});
}

static double value_in(const Algebra *algebra, Term term, int state) {
    return term.number.value * (term.scalar == NO_NODE ? 1 : arbitrary(term.scalar)) *
           item_of(algebra, term)->probe.values[state];
}

StateValues probe_of_parts(const Algebra *algebra, const AlgebraItem *item) {
    StateValues probe;
    for (int state = AT_EQUILIBRIUM; state < STATES; state++) {
        double operands[MAX_OPERANDS] = {0}, total = 0;
        for (int i = 0; i < item->parts.count; i++) {
            operands[i % MAX_OPERANDS] = value_in(algebra, item->parts.items[i], state);
            total += operands[i % MAX_OPERANDS];
        }
        Op op = item->kind == ITEM_PRODUCT ? OP_MUL : item->op;
        probe.values[state] = item->kind == ITEM_SUM ? total
                              : op >= OP_RANDOM      ? 0.5
                                                     : op_apply(op, PRECISION_F64, operands);
    }
    if (item->op == OP_DIV && item->parts.items[0].item == ONE) probe.values[WITH_WRONG_RECIPROCALS] *= 2;
    return probe;
}

bool hangs_on_reciprocals(const AlgebraItem *item) {
    const double *values = item->probe.values;
    return !(fabs(values[WITH_WRONG_RECIPROCALS] - values[AT_EQUILIBRIUM]) <= VANISHING * FAINT);
}

bool is_departure(const AlgebraItem *item) {
    return item->from_lattice && fabs(item->probe.values[AT_RANDOM]) > VANISHING * FAINT &&
           fabs(item->probe.values[AT_EQUILIBRIUM]) < VANISHING * fabs(item->probe.values[AT_RANDOM]);
}

// Other fields are forces and rates if the kernel works out its own velocity, but else may be its moments.
bool needs_exact_constant(const Algebra *algebra, Term term) {
    const AlgebraItem *item = item_of(algebra, term);
    return rounds_no_constant(algebra) && term.item != ONE && !is_departure(item) &&
           (item->from_lattice || !algebra->has_reciprocal);
}
