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

static const Value *first_population(Evaluator *ev, const Builtin *self, const Value *lattice) {
    ValueList leaves = value_leaves(ev, lattice, "a lattice");
    if (!leaves.count) fail(ev, "%s takes a lattice, but this is an empty vector", self->quoted);
    return leaves.items[0];
}

static const Value *wall_number(Evaluator *ev, Arguments arguments) {
    return query_leaf(ev, (const Value *[]){first_population(ev, arguments.self, arguments.values[0]), NULL},
                      arguments.self);
}

// Rules also serve for populations that are worked out. Those belong to no lattice, and keep any `rho` given.
static const Value *lattice_density(Evaluator *ev, Arguments arguments) {
    const Value *first = first_population(ev, arguments.self, arguments.values[0]);
    const Value *rho = arguments.count > 1 ? arguments.values[1] : NULL;
    bool has_rules = is_population(ev, first) && boundary_of(ev, first->ref);
    return has_rules ? query_leaf(ev, (const Value *[]){first, rho}, arguments.self)
           : rho     ? rho
                     : value_whole(ev, 0);
}

static const Value *with_mass_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    (void)data;
    NodeId value = value_as_number(ev, leaves[0], "a population");
    NodeId gain = value_as_number(ev, leaves[1], "a gain");
    return value_leaf(ev, formula_defer(ev, (Deferred){.kind = DEFERRED_WITH_MASS}, value, gain));
}

static const Value *is_face(Evaluator *ev, Arguments arguments) {
    (void)arguments;
    ev->context_uses++;
    return value_truth(ev, ev->at.context.on_face);
}

const Builtin wall_builtins[] = {
    BUILTIN("arriving", builtin_by_leaves, QUERY_ARRIVING, 1, {"f"}, .on_leaves = query_leaf),
    BUILTIN("on_cut_links", builtin_by_leaves, QUERY_CUT, 2, {"f", "e"}, .on_leaves = query_leaf),
    BUILTIN("wall_number", wall_number, QUERY_WALL_NUMBER, 1, {"f"}),
    BUILTIN("wall_density", lattice_density, QUERY_WALL_DENSITY, 2, {"f", "rho"}),
    BUILTIN("open_at", lattice_density, QUERY_OPEN_AT, 2, {"f", "rho"}),
    BUILTIN("missing_density", lattice_density, QUERY_MISSING_DENSITY, 1, {"f"}),
    BUILTIN("with_mass", builtin_by_leaves, 0, 2, {"g", "gain"}, .on_leaves = with_mass_leaf),
    BUILTIN("is_face", is_face, 0),
    {0},
};
