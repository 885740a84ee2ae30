// The mass that a link brings, where a rule states it with `with_mass`: what left by the link, and a gain.
#include "gen/evaluate/lattices/links.h"

static bool states_mass(const Evaluator *ev, NodeId formula) {
    const Deferred *deferred = formula_deferred(ev, formula);
    return deferred && deferred->kind == DEFERRED_WITH_MASS;
}

bool states_gain(Evaluator *ev, NodeId rule) {
    NodeList parts = formula_parts(ev, &rule, 1);
    VEC_EACH (part, parts)
        if (states_mass(ev, *part) && !formula_is(ev, formula_node(ev, *part)->operands[1], 0)) return true;
    return false;
}

NodeId leaving_by(Evaluator *ev, int array) {
    int opposite = with_flipped(ev, array, all_axes(ev));
    if (opposite < 0)
        fail(ev, "a rule of `%s` needs each of its velocities to have an opposite",
             field_of_array(ev, array)->name);
    return formula_load(ev, opposite);
}

NodeId mass_by_rule(Evaluator *ev, int array, NodeId rule) {
    NodeMap images = {.arena = ev->arena};
    NodeList parts = formula_parts(ev, &rule, 1);
    VEC_EACH (part, parts) {
        NodeId image = formula_with_images(ev, *part, &images);
        if (states_mass(ev, image))
            image = formula_op(ev, OP_ADD, leaving_by(ev, array), formula_node(ev, image)->operands[1]);
        node_map_set(&images, *part, image);
    }
    return node_map_get(&images, rule);
}

NodeId gain_at(Evaluator *ev, int array, const Wall *face) {
    if (array < 0) return NO_NODE;
    NodeId rule = rule_formula(ev, array, face, 0);
    if (states_mass(ev, rule)) return formula_node(ev, rule)->operands[1];
    int opposite = with_flipped(ev, array, all_axes(ev));
    return opposite >= 0 && rule == formula_load(ev, opposite) ? graph_real(&ev->formulas, 0) : NO_NODE;
}

// The part of the gain that comes from the face's motion along one axis.
static NodeId gain_along(Evaluator *ev, int array, const Wall *face, int axis) {
    NodeId mirrored = gain_at(ev, with_flipped(ev, array, 1U << axis), face);
    if (!mirrored || mirrored == gain_at(ev, array, face)) return graph_real(&ev->formulas, 0);
    return formula_op(ev, OP_DIV, formula_op(ev, OP_SUB, gain_at(ev, array, face), mirrored),
                      graph_real(&ev->formulas, 2));
}

// A wall that slides gives a cell as much by one link as it takes by another, and an inlet needs all its
// links for its flux. So along each axis a link through an edge gains from a wall that moves that way,
// whichever wall gives its population: from the first that slides, or else from the one that lies across the
// axis.
NodeId mass_at_edge(Evaluator *ev, int array, const Wall *const faces[], int count) {
    for (int i = 0; i < count; i++)
        if (!gain_at(ev, array, faces[i])) return NO_NODE;
    NodeId zero = graph_real(&ev->formulas, 0), gain = zero;
    for (int axis = 0; axis < ev->program->grid.dims; axis++) {
        NodeId part = zero;
        for (int i = 0; i < count; i++)
            if (faces[i]->axis == axis) part = gain_along(ev, array, faces[i], axis);
        for (int i = count - 1; i >= 0; i--) {
            NodeId sliding = faces[i]->axis == axis ? zero : gain_along(ev, array, faces[i], axis);
            part = part == zero ? sliding
                                : graph_op(&ev->formulas, OP_SELECT, formula_op(ev, OP_NE, sliding, zero),
                                           sliding, part);
        }
        gain = formula_op(ev, OP_ADD, gain, part);
    }
    return formula_op(ev, OP_ADD, leaving_by(ev, array), gain);
}
