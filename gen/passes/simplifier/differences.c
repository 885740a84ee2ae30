// A stencil whose weights add up to zero becomes a sum of differences, and so is exactly zero on a constant
// however its coefficients round.
//
// A *stencil* is those terms of a sum that have one family and one scalar, and it is *balanced* if their
// weights add up to zero. Opposite weights pair up, or else each cell is taken against the heaviest. So u[-1]
// - 2 u + u[1] becomes (u[-1] - u) + (u[1] - u). Joining then gives fma(-2, u, u[-1] + u[1]), which is
// cheaper and still exact on a constant.
#include "gen/passes/simplifier/algebra.h"

#include <float.h>
#include <math.h>

static bool same_stencil(const Algebra *algebra, Term a, Term b) {
    return item_of(algebra, a)->family == item_of(algebra, b)->family && a.scalar == b.scalar;
}

// Weights that are not exact count as adding up to zero if they do so but for rounding.
bool is_balanced(const Algebra *algebra, Sum sum) {
    double total = 0, size = 0;
    int leaves = 0;
    VEC_EACH (term, sum) {
        const AlgebraItem *item = item_of(algebra, *term);
        if (!item->family || !same_stencil(algebra, *term, sum.items[0])) return false;
        total += term->number.value * item->weight;
        size += fabs(term->number.value * item->weight);
        leaves += item->leaves;
    }
    return sum.count > 1 && leaves <= MAX_TERMS && fabs(total) <= DBL_EPSILON * size;
}

// Gives each leaf under the term one entry in `weights`.
static void add_weights(Algebra *algebra, Sum *weights, Term term) {
    const AlgebraItem *item = item_of(algebra, term);
    VEC_EACH (part, item->parts)
        add_weights(algebra, weights,
                    (Term){number_mul(term.number, part->number), term.scalar, .item = part->item});
    if (item->kind != ITEM_LEAF) return;
    VEC_EACH (weight, *weights) {
        if (weight->item != term.item) continue;
        weight->number = number_add(weight->number, term.number);
        return;
    }
    VEC_PUSH(algebra->arena, *weights, term);
}

// weight * (its leaf - other), turned so that the coefficient is positive.
static Term difference(Algebra *algebra, Term weight, int other) {
    bool turned = weight.number.value < 0;
    Term ends[] = {{number_whole(1), .item = turned ? other : weight.item},
                   {number_whole(1), .item = turned ? weight.item : other}};
    Term term = term_of_operation(algebra, OP_SUB, NO_NODE, ends);
    algebra->items.items[term.item].differences = item_of(algebra, weight)->family;
    term.number = turned ? number_neg(weight.number) : weight.number;
    term.scalar = weight.scalar;
    return term;
}

// The result is empty unless each weight has its opposite, as in a central first derivative.
static Sum differences_in_pairs(Algebra *algebra, Sum weights) {
    Sum pairs = {0};
    bool *taken = ARENA_NEW(algebra->arena, bool, weights.count);
    for (int i = 0; i < weights.count; i++) {
        if (taken[i]) continue;
        int j = i + 1;
        while (j < weights.count &&
               (taken[j] || weights.items[j].number.value != -weights.items[i].number.value))
            j++;
        if (j == weights.count) return (Sum){0};
        taken[j] = true;
        VEC_PUSH(algebra->arena, pairs, difference(algebra, weights.items[i], weights.items[j].item));
    }
    return pairs;
}

static Sum differences_from_heaviest(Algebra *algebra, Sum weights) {
    Term heaviest = weights.items[0];
    VEC_EACH (weight, weights)
        if (fabs(weight->number.value) > fabs(heaviest.number.value)) heaviest = *weight;
    Sum differences = {0};
    VEC_EACH (weight, weights)
        if (weight->item != heaviest.item)
            VEC_PUSH(algebra->arena, differences, difference(algebra, *weight, heaviest.item));
    return differences;
}

// The result is empty if the stencil is to stay as it is.
static Sum differences_of(Algebra *algebra, Sum stencil) {
    Sum all = {0}, weights = {0};
    VEC_EACH (term, stencil) add_weights(algebra, &all, *term);
    VEC_EACH (weight, all)
        if (weight->number.value != 0) VEC_PUSH(algebra->arena, weights, *weight);
    if (weights.count < 2 || (weights.count < all.count && !algebra->may_cancel)) return (Sum){0};
    Sum pairs = differences_in_pairs(algebra, weights);
    return pairs.count ? pairs : differences_from_heaviest(algebra, weights);
}

// The terms from `first` on that belong to its stencil, less the one at `skipped`.
static Sum gather(const Algebra *algebra, Sum sum, int first, int skipped, Term *room) {
    Sum stencil = {room, 0, sum.count};
    for (int i = first; i < sum.count; i++)
        if (i != skipped && same_stencil(algebra, sum.items[i], sum.items[first]))
            room[stencil.count++] = sum.items[i];
    return stencil;
}

// The first term that might be the u of u + stencil, or -1.
static int first_unscaled_term(const Algebra *algebra, Sum sum, int first) {
    for (int i = first; i < sum.count; i++)
        if (has_unit_coefficient(sum.items[i]) && same_stencil(algebra, sum.items[i], sum.items[first]))
            return i;
    return -1;
}

static bool starts_stencil(const Algebra *algebra, Sum sum, int first) {
    for (int i = 0; i < first; i++)
        if (same_stencil(algebra, sum.items[i], sum.items[first])) return false;
    return item_of(algebra, sum.items[first])->family != 0;
}

Sum form_differences(Algebra *algebra, Sum sum) {
    Term room[2 * MAX_TERMS];
    for (int first = 0; first < sum.count; first++) {
        if (!starts_stencil(algebra, sum, first)) continue;
        int skipped = -1;
        if (!is_balanced(algebra, gather(algebra, sum, first, skipped, room)))
            skipped = first_unscaled_term(algebra, sum, first);
        Sum stencil = gather(algebra, sum, first, skipped, room);
        Sum result = is_balanced(algebra, stencil) ? differences_of(algebra, stencil) : (Sum){0};
        if (result.count == 0 || result.count + sum.count - stencil.count > MAX_TERMS) continue;
        for (int i = 0; i < sum.count; i++)
            if (i == skipped || !same_stencil(algebra, sum.items[i], sum.items[first]))
                VEC_PUSH(algebra->arena, result, sum.items[i]);
        sum = result;
        first = -1; // the terms have moved
    }
    return sum;
}

// ---- Stencils whose weights add up to 1, which conserve the field's sum, or to 0 or 2

// The leaf of this family whose weight makes up for the others', as 1 - 2 a does, or -1. Failing that it is
// the heaviest.
static int find_centre(const Algebra *algebra, Sum sum, int family) {
    int centre = -1;
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.items[i];
        if (item_of(algebra, term)->family != family || item_of(algebra, term)->kind != ITEM_LEAF) continue;
        Op op = graph_node(algebra->graph, term.scalar)->op;
        if (op == OP_ADD || op == OP_SUB) return i;
        if (centre < 0 || fabs(term.number.value) > fabs(sum.items[centre].number.value)) centre = i;
    }
    return centre;
}

// What the term's weights add up to, on the centre.
static Term on_centre(const Algebra *algebra, Term term, Term centre) {
    return (Term){number_mul(term.number, number_from_double(item_of(algebra, term)->weight)), term.scalar,
                  .item = centre.item};
}

static Sum balance_centre(Algebra *algebra, Sum sum, int centre) {
    Term middle = sum.items[centre];
    Sum others = {0};
    Fingerprint total = 0;
    bool any_rounded = false;
    for (int i = 0; i < sum.count; i++) {
        if (item_of(algebra, sum.items[i])->family != item_of(algebra, middle)->family) continue;
        Term moved = on_centre(algebra, sum.items[i], middle);
        total =
            fingerprint_sum(total, fingerprint_of(algebra->fingerprints, coefficient_node(algebra, moved)));
        any_rounded |= is_rounded(sum.items[i]);
        if (i != centre) VEC_PUSH(algebra->arena, others, term_negated(moved));
    }
    if (!any_rounded || total > 2 || !others.count || sum.count + others.count > MAX_TERMS) return sum;
    sum.items[centre] = others.items[0];
    for (int i = 1; i < others.count; i++) VEC_PUSH(algebra->arena, sum, others.items[i]);
    sum = form_differences(algebra, sum);
    if (total) VEC_PUSH(algebra->arena, sum, (Term){number_whole((int64_t)total), .item = middle.item});
    return sum;
}

Sum balance_centres(Algebra *algebra, Sum sum) {
    NodeMap tried = {.arena = algebra->arena};
    for (int i = 0; i < sum.count && algebra->is_f32; i++) {
        int family = item_of(algebra, sum.items[i])->family;
        if (!family || node_map_get(&tried, family)) continue;
        node_map_set(&tried, family, 1);
        int centre = find_centre(algebra, sum, family);
        if (centre < 0) continue;
        sum = balance_centre(algebra, sum, centre);
        i = -1; // the terms may have moved
    }
    return sum;
}

// ---- Increments
//
// Scalars merge here, as they may nowhere else. Their product is a pure number, such as a Courant number: if
// it is too small for f32 then so is the increment beside u, and no scheme has one that is too large.

static bool is_increment(const Algebra *algebra, Sum sum, Term term) {
    const AlgebraItem *item = item_of(algebra, term);
    if (item->kind != ITEM_SUM || item->differences <= 0 || !term.is_private || has_unit_coefficient(term) ||
        sum.count + item->parts.count > MAX_TERMS)
        return false;
    VEC_EACH (part, item->parts)
        if (has_unit_coefficient(*part)) return false;
    VEC_EACH (base, sum)
        if (has_unit_coefficient(*base) && item_of(algebra, *base)->family == item->differences) return true;
    return false;
}

Sum open_increments(Algebra *algebra, Sum sum) {
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.items[i];
        if (!is_increment(algebra, sum, term)) continue;
        Sum opened = {0};
        for (int k = 0; k < i; k++) VEC_PUSH(algebra->arena, opened, sum.items[k]);
        VEC_EACH (part, item_of(algebra, term)->parts)
            VEC_PUSH(algebra->arena, opened, term_merged(algebra, *part, term));
        for (int k = i + 1; k < sum.count; k++) VEC_PUSH(algebra->arena, opened, sum.items[k]);
        sum = opened;
        i--; // its first part may be an increment too
    }
    return sum;
}

// ---- Joining

// Returns true if both are differences with one coefficient and with the same leaf at `end`.
static bool can_join(const Algebra *algebra, Term a, Term b, int end) {
    const AlgebraItem *first = item_of(algebra, a), *second = item_of(algebra, b);
    return first->op == OP_SUB && second->op == OP_SUB && a.is_private && b.is_private &&
           a.scalar == b.scalar && a.number.value == b.number.value &&
           first->parts.items[end].item == second->parts.items[end].item;
}

// Adds in pairs, so that equal values give an exact multiple.
static Term add_far_ends(Algebra *algebra, const Term *group, int count, int end) {
    if (count == 1) return item_of(algebra, group[0])->parts.items[1 - end];
    Term halves[2];
    halves[0] = add_far_ends(algebra, group, count / 2, end);
    halves[1] = add_far_ends(algebra, group + count / 2, count / 2, end);
    return term_of_operation(algebra, OP_ADD, NO_NODE, halves);
}

// Joins the term at `first` with one or three later ones.
static Sum join_at(Algebra *algebra, Sum sum, int first, int end) {
    Term group[4] = {sum.items[first]};
    int places[4] = {first}, count = 1;
    for (int i = first + 1; i < sum.count && count < 4; i++) {
        if (!can_join(algebra, group[0], sum.items[i], end)) continue;
        places[count] = i;
        group[count++] = sum.items[i];
    }
    if (count == 1) return sum;
    if (count == 3) count = 2;
    Term far = add_far_ends(algebra, group, count, end);
    Term operands[] = {{.number = number_whole(end ? -count : count)},
                       item_of(algebra, group[0])->parts.items[end],
                       end ? far : term_negated(far)};
    sum.items[first].item = term_of_operation(algebra, OP_FMA, NO_NODE, operands).item;
    algebra->items.items[sum.items[first].item].differences = item_of(algebra, group[0])->differences;
    int kept = first + 1;
    for (int i = first + 1, next = 1; i < sum.count; i++) {
        if (next < count && i == places[next])
            next++;
        else
            sum.items[kept++] = sum.items[i];
    }
    sum.count = kept;
    return sum;
}

Sum join_differences(Algebra *algebra, Sum sum) {
    for (int first = 0; first < sum.count; first++)
        for (int end = 1; end >= 0 && item_of(algebra, sum.items[first])->op == OP_SUB; end--)
            sum = join_at(algebra, sum, first, end);
    return sum;
}
