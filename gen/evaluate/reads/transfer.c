// Values that pass between levels: averages of finer cells (restriction), and linear interpolation of coarser
// ones (prolongation). In both, the weights add up to 1, so a constant stays a constant.
//
// A fine level of n = 2m + b cells and a coarse one of m span the same extent, where b, the cells *left
// over*, is 0 or 1. Measured in fine cells, coarse cell j then starts at 2j + bj/m and is 2 + b/m long. So
// the levels *drift* apart by at most one fine cell from face to face: a transfer reads fixed offsets from 2j
// or i/2, and only its weights vary. After an even halving (levels.h) they are constants. For n = 5, the
// first coarse cell is (u0 + u1 + u2 / 2) / 2.5.
#include "core/base/integer.h"
#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/reads/levels.h"
#include "gen/evaluate/reads/resolve.h"

#define BINARY(op, a, b) resolved_op(r, OP_##op, a, b)

static NodeId constant(Resolver *r, int64_t numerator, int64_t denominator) {
    return graph_const(r->graph, TYPE_REAL, number_ratio(numerator, denominator));
}

// The count along the axis after so many halvings.
static NodeId cells_after(Resolver *r, int axis, int halvings) {
    int all[MAX_AXES] = {0};
    all[axis] = halvings;
    return resolved_cells(r, level_with(r->ev, all), axis);
}

NodeId cells_left_over(Resolver *r, int axis, int halving) {
    return BINARY(MOD, cells_after(r, axis, halving), constant(r, 2, 1));
}

static NodeId kernel_index(Resolver *r, const Place *place, int axis) {
    Node index = {.op = OP_INDEX, .type = TYPE_REAL, .axis = axis, .level = place->kernel_level};
    index.at[axis] = (AxisMap){1, 0, 1};
    return graph_intern(r->graph, index);
}

// The place's index. Like the maps, it runs on past the end of a periodic axis; only loads wrap.
static NodeId unwrapped_index(Resolver *r, const Place *place, int axis) {
    AxisMap map = place->axes[axis].map;
    NodeId scaled = BINARY(MUL, kernel_index(r, place, axis), constant(r, map.scale, map.divisor));
    NodeId index = BINARY(ADD, scaled, constant(r, map.offset, map.divisor));
    return map.divisor == 1 ? index : resolved_op(r, OP_FLOOR, index, NO_NODE);
}

// (scale * i + offset) mod `modulus`, for the kernel's index i.
static NodeId remainder_of(Resolver *r, const Place *place, int axis, int modulus) {
    AxisMap map = place->axes[axis].map;
    NodeId scaled = BINARY(MUL, kernel_index(r, place, axis), constant(r, map.scale % modulus, 1));
    NodeId offset = constant(r, floor_mod(map.offset, modulus), 1);
    return BINARY(MOD, BINARY(ADD, scaled, offset), constant(r, modulus, 1));
}

static int lowest_axis(unsigned axes) {
    return axes & 1 ? 0 : axes & 2 ? 1 : 2;
}

// How far beyond that end of the axis the place may lie. The drift goes on there, and the offsets that a
// transfer reads allow for it up to `cells_per_depth` times less than the level's length.
static int64_t overhang(Resolver *r, const Place *place, int axis, Side side, int cells_per_depth) {
    int64_t depth = place_depth(r->ev, place, axis, side, place->axes[axis].span.least[side], GUESS_DEEPEST);
    if (depth > 0)
        level_require_cells(r->ev, place_level(r->ev, place), axis, cells_per_depth * (depth - 1) + 1);
    return depth;
}

// ---- Averages

typedef struct {
    CellReader *read;
    int ref;
} Finer;

static NodeId sum_children(Resolver *r, Finer finer, const Place *place, unsigned axes);

static NodeId sum_child(Resolver *r, Finer finer, Place place, unsigned axes, int child) {
    place_refine(r->ev, &place, lowest_axis(axes), child);
    return sum_children(r, finer, &place, axes & (axes - 1));
}

// Each child weighs as much as the cell covers of it. Child 1 takes the rest, so that a constant stays exact.
static NodeId sum_unevenly(Resolver *r, Finer finer, const Place *place, unsigned axes) {
    int axis = lowest_axis(axes), halving = place->axes[axis].halvings - 1;
    NodeId zero = constant(r, 0, 1), two = constant(r, 2, 1);
    NodeId drift = BINARY(DIV, cells_left_over(r, axis, halving), cells_after(r, axis, halving + 1));
    NodeId length = BINARY(ADD, two, drift);
    NodeId start = BINARY(MUL, unwrapped_index(r, place, axis), drift), end = BINARY(ADD, start, length);
    int first = overhang(r, place, axis, SIDE_LOW, 1) > 0 ? -1 : 0;
    int last = overhang(r, place, axis, SIDE_HIGH, 1) > 0 ? 3 : 2;
    Place odd = *place; // only then does the cell reach beyond its two children
    odd.axes[axis].odd |= 1 << halving;
    odd.axes[axis].even &= ~(1 << halving);

    NodeId middle = sum_child(r, finer, *place, axes, 1), excess = zero;
    for (int child = first; child <= last; child++) {
        if (child == 1) continue;
        NodeId covered = BINARY(SUB, BINARY(MIN, end, constant(r, child + 1, 1)),
                                BINARY(MAX, start, constant(r, child, 1)));
        NodeId value = sum_child(r, finer, child ? odd : *place, axes, child);
        NodeId term = BINARY(MUL, covered, BINARY(SUB, value, middle));
        excess = BINARY(ADD, excess, graph_op(r->graph, OP_SELECT, BINARY(LT, zero, covered), term, zero));
    }
    return BINARY(ADD, BINARY(MUL, two, middle), BINARY(MUL, excess, BINARY(DIV, two, length)));
}

static NodeId sum_evenly(Resolver *r, Finer finer, const Place *place, unsigned axes) {
    NodeId first = sum_child(r, finer, *place, axes, 0);
    return BINARY(ADD, first, sum_child(r, finer, *place, axes, 1));
}

// Twice the average for each axis. After `prolong` the map rounds down, and a child's index is linear again
// only for each remainder apart.
static NodeId sum_children(Resolver *r, Finer finer, const Place *place, unsigned axes) {
    if (!axes) return finer.read(r, finer.ref, place);
    int axis = lowest_axis(axes), divisor = place->axes[axis].map.divisor;
    bool is_uneven = uneven_halvings(r->ev, axis, place->axes[axis].halvings - 1, place->axes[axis].halvings);
    NodeId result = NO_NODE;
    descend(r->ev);
    for (int remainder = 0; remainder < divisor; remainder++) {
        Place aligned = *place;
        aligned.axes[axis].map.offset -= remainder;
        NodeId sum = (is_uneven ? sum_unevenly : sum_evenly)(r, finer, &aligned, axes);
        if (result) {
            NodeId is_case = BINARY(EQ, remainder_of(r, place, axis, divisor), constant(r, remainder, 1));
            sum = graph_op(r->graph, OP_SELECT, is_case, sum, result);
        }
        result = sum;
    }
    ascend(r->ev);
    return result;
}

NodeId average_children(Resolver *r, CellReader *read, int ref, const Place *place, unsigned axes) {
    NodeId share = constant(r, 1, 1 << __builtin_popcount(axes));
    return BINARY(MUL, sum_children(r, (Finer){read, ref}, place, axes), share);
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

// ---- Interpolation

static NodeId interpolate(Resolver *r, NodeId formula, const Place *place, unsigned axes);

// Goes on interpolating in the coarse cell above or below the fine one that is `shift` from the place's.
static NodeId interpolate_beside(Resolver *r, NodeId formula, Place place, unsigned axes, int shift,
                                 bool above) {
    place_shift(r->ev, &place, lowest_axis(axes), shift);
    place_coarsen(r->ev, &place, lowest_axis(axes), above);
    return interpolate(r, formula, &place, axes & (axes - 1));
}

// Without drift the nearer coarse cell weighs 3/4: it is the one above for an even cell. Drift takes up to
// 1/2 off the share of the one above, and so may carry an odd cell past the centre of the one below.
static NodeId interpolate(Resolver *r, NodeId formula, const Place *place, unsigned axes) {
    if (!axes) return resolve(r, formula, place);
    int axis = lowest_axis(axes), divisor = place->axes[axis].map.divisor,
        halving = place->axes[axis].halvings;
    NodeId is_even = BINARY(LT, remainder_of(r, place, axis, 2 * divisor), constant(r, divisor, 1));
    NodeId below = interpolate_beside(r, formula, *place, axes, 0, false);
    NodeId other = interpolate_beside(r, formula, *place, axes, 0, true);
    NodeId share = graph_op(r->graph, OP_SELECT, is_even, constant(r, 3, 4), constant(r, 1, 4));
    if (uneven_halvings(r->ev, axis, halving, halving + 1)) {
        overhang(r, place, axis, SIDE_LOW, 2);
        overhang(r, place, axis, SIDE_HIGH, 2);
        NodeId drift = BINARY(DIV, cells_left_over(r, axis, halving),
                              BINARY(MUL, constant(r, 2, 1), cells_after(r, axis, halving)));
        share = BINARY(SUB, share,
                       BINARY(MUL, BINARY(ADD, unwrapped_index(r, place, axis), constant(r, 1, 2)), drift));
        NodeId lower = interpolate_beside(r, formula, *place, axes, -1, false);
        other = graph_op(r->graph, OP_SELECT, BINARY(LT, share, constant(r, 0, 1)), lower, other);
        share = resolved_op(r, OP_ABS, share, NO_NODE);
    }
    return BINARY(ADD, below, BINARY(MUL, share, BINARY(SUB, other, below)));
}

NodeId resolve_prolong(Resolver *r, NodeId formula, int level, const Place *place) {
    return interpolate(r, formula, place, axes_that_differ(r, formula, level, place, 1));
}
