// The density at which a moving wall displaces mass.
//
// What such a wall takes from some cells it gives to others, and the two cancel only at one density for all
// of them. An inlet at each cell's own density would also send back all sound. So a lattice has one: that
// which an open face holds, or else the mean that it starts with.
#include "gen/evaluate/lattices/links.h"
#include "gen/evaluate/statements/emit.h"

// The first scalar that a rule names with `open_at`, or NO_NODE.
static NodeId held_density(Evaluator *ev, Populations all) {
    const Boundary *boundary = boundary_of(ev, all.first);
    for (int i = 0; boundary && i < boundary->walls.count; i++) {
        NodeId rule = rule_formula(ev, all.first, &boundary->walls.items[i], 0);
        NodeList parts = formula_parts(ev, &rule, 1);
        VEC_EACH (part, parts) {
            const Deferred *deferred = formula_deferred(ev, *part);
            NodeId density = formula_node(ev, *part)->operands[0];
            if (deferred && deferred->kind == DEFERRED_LINK && deferred->query == QUERY_OPEN_AT &&
                !formula_summary(ev, density).cell_wise)
                return density;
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
    WallDensity density = {all.first, held_density(ev, all), -1};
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

// The initialisers run again when a checkpoint is resumed, so these scalars need not be saved.
void measure_wall_densities(Evaluator *ev, int field) {
    VEC_EACH (density, ev->fields.items[field]->wall_densities)
        if (density->slot >= 0)
            plan_assign(ev, density->slot,
                        resolve_scalar(ev, mean_density(ev, populations_of(ev, density->first_array))));
}
