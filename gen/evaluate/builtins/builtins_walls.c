// Predefined names with which a lattice's rules, and the forces on its walls, are written.
#include "gen/evaluate/builtins/builtins.h"
#include "gen/evaluate/declarations/fields.h"

static bool is_population(const Evaluator *ev, const Value *leaf) {
    return leaf->variable == VARIABLE_ARRAY && ev->arrays.items[leaf->ref].in_lattice;
}

static const Value *query_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    const Builtin *self = data;
    if (!is_population(ev, leaves[0]))
        fail(ev, "%s takes a lattice as it is declared with `lattice`, not a plain field or a formula",
             self->quoted);
    Deferred query = {.kind = DEFERRED_LINK, .query = (LinkQuery)self->detail, .array = leaves[0]->ref};
    NodeId operand = self->required > 1 ? value_as_number(ev, leaves[1], "the second argument") : NO_NODE;
    return value_leaf(ev, formula_defer(ev, query, operand, NO_NODE));
}

static const Value *for_each_link(Evaluator *ev, const Builtin *self, Arguments arguments) {
    return value_map(ev, arguments.values, arguments.count, query_leaf, self);
}

static const Value *first_population(Evaluator *ev, const Builtin *self, const Value *lattice) {
    ValueList leaves = value_leaves(ev, lattice, "a lattice");
    if (!leaves.count) fail(ev, "%s takes a lattice, but this is an empty vector", self->quoted);
    return leaves.items[0];
}

static const Value *wall_number(Evaluator *ev, const Builtin *self, Arguments arguments) {
    return query_leaf(ev, (const Value *[]){first_population(ev, self, arguments.values[0]), NULL}, self);
}

// Rules also serve for populations that are worked out. Those belong to no lattice, and keep the `rho` given.
static const Value *lattice_density(Evaluator *ev, const Builtin *self, Arguments arguments) {
    const Value *first = first_population(ev, self, arguments.values[0]), *rho = arguments.values[1];
    bool has_rules = is_population(ev, first) && boundary_of(ev, first->ref);
    return has_rules ? query_leaf(ev, (const Value *[]){first, rho}, self) : rho;
}

static const Value *lacking(Evaluator *ev, const Builtin *self, Arguments arguments) {
    const Value *first = first_population(ev, self, arguments.values[0]);
    bool has_rules = is_population(ev, first) && boundary_of(ev, first->ref);
    return has_rules ? query_leaf(ev, (const Value *[]){first, NULL}, self)
                     : value_leaf(ev, graph_real(&ev->formulas, 0));
}

static const Value *with_mass_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    (void)data;
    NodeId value = value_as_number(ev, leaves[0], "a population");
    NodeId gain = value_as_number(ev, leaves[1], "a gain");
    return value_leaf(ev, formula_defer(ev, (Deferred){.kind = DEFERRED_WITH_MASS}, value, gain));
}

static const Value *with_mass(Evaluator *ev, const Builtin *self, Arguments arguments) {
    (void)self;
    return value_map(ev, arguments.values, 2, with_mass_leaf, NULL);
}

static const Value *is_face(Evaluator *ev, const Builtin *self, Arguments arguments) {
    (void)self, (void)arguments;
    ev->context_uses++;
    return value_truth(ev, ev->at.context.on_face);
}

const Builtin wall_builtins[] = {
    BUILTIN("arriving", for_each_link, QUERY_ARRIVING, 1, {"f"}),
    BUILTIN("on_cut_links", for_each_link, QUERY_CUT, 2, {"f", "e"}),
    BUILTIN("wall_number", wall_number, QUERY_WALL_NUMBER, 1, {"f"}),
    BUILTIN("wall_density", lattice_density, QUERY_WALL_DENSITY, 2, {"f", "rho"}),
    BUILTIN("open_at", lattice_density, QUERY_OPEN_AT, 2, {"f", "rho"}),
    BUILTIN("missing_density", lacking, QUERY_MISSING_DENSITY, 1, {"f"}),
    BUILTIN("with_mass", with_mass, 0, 2, {"g", "gain"}),
    BUILTIN("is_face", is_face, 0),
    {0},
};
