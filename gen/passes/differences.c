// A stencil whose weights add up to zero becomes a sum of differences, and so is exactly zero on a constant.
#include "gen/passes/algebra.h"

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
        const Item *item = item_of(algebra, *term);
        if (!item->family || !same_stencil(algebra, *term, sum.items[0])) return false;
        total += term->number.value * item->weight;
        size += fabs(term->number.value * item->weight);
        leaves += item->leaves;
    }
    return sum.count > 1 && leaves <= MAX_TERMS && fabs(total) <= DBL_EPSILON * size;
}

// Gives each leaf under the term one entry in `weights`.
static void add_weights(Algebra *algebra, Sum *weights, Term term) {
    const Item *item = item_of(algebra, term);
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
    term.number = turned ? number_neg(weight.number) : weight.number;
    term.scalar = weight.scalar;
    return term;
}

// Empty unless each weight has its opposite, as in a central first derivative.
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

// Empty if the stencil is to stay as it is.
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
static int first_bare_term(const Algebra *algebra, Sum sum, int first) {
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
            skipped = first_bare_term(algebra, sum, first);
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

// ---- Joining

// True if both are differences with one coefficient and with the same leaf at `end`.
static bool can_join(const Algebra *algebra, Term a, Term b, int end) {
    const Item *first = item_of(algebra, a), *second = item_of(algebra, b);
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
