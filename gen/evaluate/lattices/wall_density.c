// The density at which a moving wall displaces mass.
//
// What such a wall takes from some cells it gives to others, and the two cancel only at one density for all
// of them. An inlet at each cell's own density would also send back all sound. So a lattice has one: that
// which an open face holds, or else the mean that it starts with, or was last started afresh with.
#include "gen/evaluate/lattices/links.h"
#include "gen/evaluate/statements/emit.h"

// The parts of the rule that make this query.
static NodeList queries_in(Evaluator *ev, int array, const Wall *wall, LinkQuery query) {
    NodeId rule = rule_formula(ev, array, wall, 0);
    NodeList parts = formula_parts(ev, &rule, 1), found = {0};
    VEC_EACH (part, parts) {
        const Deferred *deferred = formula_deferred(ev, *part);
        if (deferred && deferred->kind == DEFERRED_LINK && deferred->query == query)
            VEC_PUSH(ev->arena, found, *part);
    }
    return found;
}

// The first scalar that a rule names with `open_at`, or NO_NODE.
static NodeId held_density(Evaluator *ev, Populations all) {
    const Boundary *boundary = boundary_of(ev, all.first);
    for (int i = 0; boundary && i < boundary->walls.count; i++) {
        NodeList queries = queries_in(ev, all.first, &boundary->walls.items[i], QUERY_OPEN_AT);
        VEC_EACH (query, queries) {
            NodeId density = formula_node(ev, *query)->operands[0];
            if (!formula_summary(ev, density).cell_wise) return density;
        }
    }
    return NO_NODE;
}

// A lattice that the initialisers leave empty is taken to be at density 1.
static NodeId or_one(Evaluator *ev, NodeId mean) {
    NodeId size = formula_op(ev, OP_ABS, mean, NO_NODE);
    return graph_op(&ev->formulas, OP_SELECT, formula_op(ev, OP_LT, graph_real(&ev->formulas, 0), size), mean,
                    graph_real(&ev->formulas, 1));
}

NodeId wall_density(Evaluator *ev, int array) {
    while (field_of_array(ev, array)->role != FIELD_DECLARED) array = ev->arrays.items[array].model;
    Populations all = populations_of(ev, array);
    FieldInfo *info = ev->fields.items[ev->program->arrays.items[array].field];
    VEC_EACH (known, info->wall_densities)
        if (known->first_array == all.first) return known->formula;
    WallDensity density = {all.first, held_density(ev, all), -1, false};
    if (!density.formula) {
        density.slot = slot_add(ev, arena_format(ev->arena, "%s_density", field_of_array(ev, array)->name));
        density.formula = or_one(ev, formula_slot(ev, density.slot));
    }
    VEC_PUSH(ev->arena, info->wall_densities, density);
    return density.formula;
}

NodeId density_of(Evaluator *ev, Populations all) {
    NodeId sum = graph_real(&ev->formulas, 0);
    for (int array = all.first; array < all.first + all.count; array++)
        sum = formula_op(ev, OP_ADD, sum, formula_load(ev, array));
    return sum;
}

static NodeId mean_density(Evaluator *ev, Populations all) {
    NodeId sum = density_of(ev, all), fluid = formula_op(ev, OP_NOT, in_any_wall(ev, all.first), NO_NODE);
    Deferred total = {.kind = DEFERRED_REDUCE, .level = ev->program->arrays.items[all.first].level};
    NodeId cells = formula_defer(ev, total, graph_real(&ev->formulas, 1), fluid);
    return formula_op(ev, OP_DIV, formula_defer(ev, total, sum, fluid),
                      formula_op(ev, OP_MAX, cells, graph_real(&ev->formulas, 1)));
}

void measure_wall_densities(Evaluator *ev, int field) {
    VEC_EACH (density, ev->fields.items[field]->wall_densities)
        if (density->slot >= 0)
            add_assignment(ev, density->slot,
                           resolve_scalar(ev, mean_density(ev, populations_of(ev, density->first_array))));
}

// ---- Inlets

// Returns whether the population comes straight in through the wall. A mask may face any way.
static bool comes_straight_in(const Evaluator *ev, int array, const Wall *wall) {
    bool does = true;
    for (int axis = 0; axis < MAX_AXES && wall->mask < 0; axis++)
        does &= ev->program->arrays.items[array].velocity[axis] == (axis != wall->axis       ? 0
                                                                    : wall->side == SIDE_LOW ? 1
                                                                                             : -1);
    return does;
}

// Tells whether a rule makes the query for any population, or for one that comes straight in.
static bool any_rule_asks(Evaluator *ev, Populations all, LinkQuery query, bool only_straight) {
    const Boundary *boundary = boundary_of(ev, all.first);
    for (int i = 0; boundary && !boundary->is_broken && i < boundary->walls.count; i++) {
        const Wall *wall = &boundary->walls.items[i];
        for (int array = all.first; array < all.first + all.count; array++)
            if ((!only_straight || comes_straight_in(ev, array, wall)) &&
                queries_in(ev, array, wall, query).count)
                return true;
    }
    return false;
}

NodeId missing_density(Evaluator *ev, int array) {
    Populations all = populations_of(ev, array);
    if (!any_rule_asks(ev, all, QUERY_WALL_DENSITY, true) || any_rule_asks(ev, all, QUERY_OPEN_AT, true))
        return graph_real(&ev->formulas, 0);
    return formula_op(ev, OP_SUB, wall_density(ev, array), density_of(ev, all));
}

// ---- Starting afresh

// Tells whether it reads a lattice, or a field that an earlier kernel worked out from one.
static bool reads_flow(Evaluator *ev, const Update *update) {
    NodeList values = {0};
    VEC_EACH (store, update->stores) VEC_PUSH(ev->arena, values, store->value);
    NodeList parts = formula_parts(ev, values.items, values.count);
    VEC_EACH (part, parts) {
        const Node *node = formula_node(ev, *part);
        const Deferred *deferred = formula_deferred(ev, *part);
        if (deferred && deferred->kind == DEFERRED_STREAM) return true;
        if (node->op == OP_LOAD &&
            (ev->arrays.items[node->ref].in_lattice || ev->arrays.items[node->ref].follows_flow))
            return true;
    }
    return false;
}

// The initialisers run again when a checkpoint is resumed, so only a density that is measured later is saved.
static void measure_again(Evaluator *ev, Populations all) {
    const FieldInfo *info = ev->fields.items[ev->program->arrays.items[all.first].field];
    wall_density(ev, all.first);
    VEC_EACH (density, info->wall_densities) {
        if (density->first_array != all.first || density->slot < 0) continue;
        add_assignment(ev, density->slot, resolve_scalar(ev, mean_density(ev, all)));
        const char *name = arena_format(ev->arena, "density/%s", ev->program->arrays.items[all.first].name);
        if (!density->is_saved)
            VEC_PUSH(ev->arena, ev->result->measured,
                     (Landmark){LANDMARK_SCALARS, name, .ref = density->slot, .count = 1});
        density->is_saved = true;
    }
}

void follow_fresh_start(Evaluator *ev, const Update *update) {
    bool goes_on = reads_flow(ev, update);
    VEC_EACH (store, update->stores) {
        int array = store->array;
        ev->arrays.items[array].follows_flow |= goes_on;
        if (goes_on || !ev->arrays.items[array].in_lattice ||
            field_of_array(ev, array)->role != FIELD_DECLARED)
            continue;
        Populations all = populations_of(ev, array);
        bool fills = !update->where || update->where == graph_truth(&ev->formulas, true) ||
                     update->where == formula_op(ev, OP_NOT, in_any_wall(ev, array), NO_NODE);
        if (array == all.first && fills && any_rule_asks(ev, all, QUERY_WALL_DENSITY, false))
            measure_again(ev, all);
    }
}
