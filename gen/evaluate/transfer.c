// Values that pass between levels: averages of finer cells, and interpolation of coarser ones.
#include "core/integer.h"
#include "gen/evaluate/resolve.h"

static NodeId constant(Resolver *r, int64_t numerator, int64_t denominator) {
    return graph_const(r->graph, TYPE_REAL, number_ratio(numerator, denominator));
}

// (scale * i + offset) mod `modulus`, for the kernel's index i. Every level's count is even enough for a
// periodic axis to leave it alone.
static NodeId remainder_of(Resolver *r, const Place *place, int axis, int modulus) {
    AxisMap map = place->axes[axis].map;
    Node index = {.op = OP_INDEX, .type = TYPE_REAL, .axis = axis, .level = place->kernel_level};
    index.at[axis] = (AxisMap){1, 0, 1};
    NodeId scaled =
        resolved_op(r, OP_MUL, graph_intern(r->graph, index), constant(r, map.scale % modulus, 1));
    NodeId offset = constant(r, floor_mod(map.offset, modulus), 1);
    return resolved_op(r, OP_MOD, resolved_op(r, OP_ADD, scaled, offset), constant(r, modulus, 1));
}

static int lowest_axis(unsigned axes) {
    return axes & 1 ? 0 : axes & 2 ? 1 : 2;
}

// After `prolong` the map rounds down, and a child's index is linear again only for each remainder apart.
static NodeId sum_children(Resolver *r, Reader *read, int ref, const Place *place, unsigned axes) {
    if (!axes) return read(r, ref, place);
    int axis = lowest_axis(axes), divisor = place->axes[axis].map.divisor;
    NodeId result = NO_NODE;
    descend(r->ev);
    for (int remainder = 0; remainder < divisor; remainder++) {
        NodeId children[2];
        for (int child = 0; child < 2; child++) {
            Place finer = *place;
            finer.axes[axis].map.offset -= remainder;
            place_refine(r->ev, &finer, axis, child);
            children[child] = sum_children(r, read, ref, &finer, axes & (axes - 1));
        }
        NodeId sum = resolved_op(r, OP_ADD, children[0], children[1]);
        if (result) {
            NodeId is_case =
                resolved_op(r, OP_EQ, remainder_of(r, place, axis, divisor), constant(r, remainder, 1));
            sum = graph_op(r->graph, OP_SELECT, is_case, sum, result);
        }
        result = sum;
    }
    ascend(r->ev);
    return result;
}

NodeId average_children(Resolver *r, Reader *read, int ref, const Place *place, unsigned axes) {
    NodeId share = constant(r, 1, 1 << __builtin_popcount(axes));
    return resolved_op(r, OP_MUL, sum_children(r, read, ref, place, axes), share);
}

// The axes along which the formula varies and `level` is coarser (1) or finer (-1) than the place's.
static unsigned axes_that_differ(Resolver *r, NodeId formula, int level, const Place *place, int sign) {
    unsigned axes = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (sign * (r->ev->program->levels.items[level].halvings[axis] - place->axes[axis].halvings) > 0)
            axes |= 1U << axis;
    return axes & formula_summary(r->ev, formula).axes;
}

NodeId resolve_restrict(Resolver *r, NodeId formula, int level, const Place *place) {
    return average_children(r, resolve, formula, place, axes_that_differ(r, formula, level, place, -1));
}

// The nearer coarse cell weighs 3/4: it is the one above for an even cell.
static NodeId interpolate(Resolver *r, NodeId formula, const Place *place, unsigned axes) {
    if (!axes) return resolve(r, formula, place);
    int axis = lowest_axis(axes), divisor = place->axes[axis].map.divisor;
    NodeId is_even =
        resolved_op(r, OP_LT, remainder_of(r, place, axis, 2 * divisor), constant(r, divisor, 1));
    NodeId values[2];
    for (int above = 0; above < 2; above++) {
        Place coarser = *place;
        place_coarsen(r->ev, &coarser, axis, above);
        values[above] = interpolate(r, formula, &coarser, axes & (axes - 1));
    }
    NodeId share = graph_op(r->graph, OP_SELECT, is_even, constant(r, 3, 4), constant(r, 1, 4));
    return resolved_op(r, OP_ADD, values[0],
                       resolved_op(r, OP_MUL, share, resolved_op(r, OP_SUB, values[1], values[0])));
}

NodeId resolve_prolong(Resolver *r, NodeId formula, int level, const Place *place) {
    return interpolate(r, formula, place, axes_that_differ(r, formula, level, place, 1));
}
