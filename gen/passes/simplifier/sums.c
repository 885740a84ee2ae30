// Adding and multiplying sums, and collecting their terms.
//
// A sum stays *open* while it has one user, who may add to it. To *close* it is to make it one term: stencils
// become differences, like terms combine, and common coefficients come out, so that a u + a v + w becomes a
// (u + v) + w. Brackets stay wherever the order of the additions decides how accurate the sum is.
#include "gen/passes/simplifier/algebra.h"

#include <math.h>

Sum sum_of(Algebra *algebra, Term term) {
    Sum sum = {ARENA_NEW(algebra->arena, Term, 1), 1, 1};
    sum.items[0] = term;
    return sum;
}

Sum sum_negate(Sum sum) {
    VEC_EACH (term, sum) *term = term_negated(*term);
    return sum;
}

// ---- Like terms

static bool is_exact_in_binary(Number number) {
    return number_is_exact(number) && 1024 % number.denominator == 0 && fabs(number.value) <= 1024;
}

// Adds `b` to `a` if that is safe. The u of u + increment never joins a coefficient that would be rounded.
static bool try_combine(const Algebra *algebra, Term *a, Term b) {
    bool has_unscaled_term = a->item != ONE && (has_unit_coefficient(*a) || has_unit_coefficient(b));
    if (a->scalar == b.scalar) {
        Term total = {number_add(a->number, b.number), .scalar = b.scalar};
        if (has_unscaled_term && !is_exact_in_binary(total.number)) return false;
        if (total.number.value != 0 && is_rounded(total) && !may_round(algebra, b)) return false;
        a->number = total.number;
    } else {
        // In a lattice's kernel too, the sum of two scalars would be rounded apart from both.
        if (has_unscaled_term || (algebra->is_f32 && b.item != ONE && !item_of(algebra, b)->differences))
            return false;
        a->scalar =
            binary(algebra->graph, OP_ADD, coefficient_node(algebra, *a), coefficient_node(algebra, b));
        a->number = number_whole(1);
    }
    a->is_private &= b.is_private;
    return true;
}

static bool has_lattice(const Algebra *algebra, Sum sum) {
    VEC_EACH (term, sum)
        if (item_of(algebra, *term)->from_lattice) return true;
    return false;
}

// What is left of populations that cancel, as in the odd part of the one at rest.
static bool is_nothing(const Algebra *algebra, Sum sum) {
    return sum.count == 1 && sum.items[0].item == ONE && is_zero(algebra->graph, sum.items[0].scalar);
}

static Sum drop_cancelled(Algebra *algebra, Sum sum) {
    bool may_cancel = algebra->may_cancel && algebra->stores_lattice && has_lattice(algebra, sum);
    VEC_EACH (term, sum) may_cancel |= algebra->may_cancel && term->item != ONE && term->number.value != 0;
    int count = 0;
    VEC_EACH (term, sum) {
        Term unscaled = {.number = number_whole(1), .item = term->item};
        if (term->number.value != 0)
            sum.items[count++] = *term;
        else if (term->item != ONE && !may_cancel)
            sum.items[count++] = term_of_operation(algebra, OP_SUB, NO_NODE, (Term[]){unscaled, unscaled});
    }
    sum.count = count;
    return count ? sum : sum_of(algebra, (Term){number_whole(1), .scalar = graph_real(algebra->graph, 0)});
}

// The cells of one field are taken to be of one size, and so are scalars, which are added in f64.
static bool are_alike(const Algebra *algebra, Term a, Term b) {
    const AlgebraItem *first = item_of(algebra, a), *second = item_of(algebra, b);
    int family = first->family ? first->family : first->differences;
    return a.item == b.item ||
           (family > 0 && family == (second->family ? second->family : second->differences));
}

// In (v - a k) - b k the bracket may cancel exactly, which the rounding of a + b would spoil.
static bool follows_cancellation(const Algebra *algebra, Sum before, Term first, Term second) {
    if (algebra->stores_lattice || second.item == ONE || item_of(algebra, second)->differences ||
        (first.scalar == second.scalar && is_exact_in_binary(number_add(first.number, second.number))))
        return false;
    VEC_EACH (term, before)
        if (!are_alike(algebra, *term, second)) return true;
    return false;
}

static Sum combine_like_terms(Algebra *algebra, Sum sum) {
    int count = 0;
    VEC_EACH (term, sum) {
        int i = 0;
        while (i < count &&
               (sum.items[i].item != term->item ||
                follows_cancellation(algebra, (Sum){sum.items, count, count}, sum.items[i], *term) ||
                !try_combine(algebra, &sum.items[i], *term)))
            i++;
        if (i == count) sum.items[count++] = *term;
    }
    sum.count = count;
    return drop_cancelled(algebra, sum);
}

// d + reversed(d) and d - reversed(d) thus become the even and the odd part of d.
static Sum open_inner_sums(Algebra *algebra, Sum sum) {
    if (sum.count != 2 || !is_departure(item_of(algebra, sum.items[0])) ||
        !is_departure(item_of(algebra, sum.items[1])))
        return sum;
    bool are_even = same_magnitude(sum.items[0], sum.items[1]) && sum.items[0].scalar == NO_NODE &&
                    is_modest(sum.items[0].number);
    Sum opened = {0};
    VEC_EACH (term, sum) {
        const AlgebraItem *item = item_of(algebra, *term);
        if (item->kind != ITEM_SUM || item->is_exact || !(are_even || has_unit_coefficient(*term))) {
            VEC_PUSH(algebra->arena, opened, *term);
            continue;
        }
        VEC_EACH (part, item->parts) {
            VEC_PUSH(algebra->arena, opened, term_merged(algebra, *part, *term));
            opened.items[opened.count - 1].is_private = false;
        }
    }
    int count = opened.count;
    if (count == 2 || count > MAX_TERMS) return sum;
    opened = combine_like_terms(algebra, opened);
    bool shrinks = 3 * opened.count <= 2 * count;
    return shrinks && algebra_tries(algebra, TACTIC_OPEN_PAIRS) ? opened : sum;
}

static Sum tidy(Algebra *algebra, Sum sum) {
    if (sum.count == 1) return sum;
    sum = balance_centres(algebra, form_differences(algebra, sum));
    sum = open_inner_sums(algebra, open_increments(algebra, sum));
    return join_differences(algebra, combine_like_terms(algebra, sum));
}

// ---- Closing

// The terms share the coefficient of `like`, which comes out; a constant term is divided by it.
static Term pull_out(Algebra *algebra, Sum sum, Term like) {
    bool any_positive = false;
    VEC_EACH (term, sum) any_positive |= term->number.value > 0;
    if (any_positive == (like.number.value < 0)) like = term_negated(like);
    VEC_EACH (term, sum) {
        term->number = number_div(term->number, like.number);
        if (term->scalar == like.scalar) term->scalar = NO_NODE;
    }
    like.item = ONE;
    return term_product(algebra, like, term_of_sum(algebra, sum));
}

// Takes the terms after `first` that are `alike` it out of the sum, and returns them behind a copy of it.
static Sum take_alike(Algebra *algebra, Sum *sum, int first, bool (*alike)(Term a, Term b)) {
    Sum taken = sum_of(algebra, sum->items[first]);
    int count = first + 1;
    for (int j = first + 1; j < sum->count; j++) {
        if (sum->items[j].item != ONE && alike(taken.items[0], sum->items[j]))
            VEC_PUSH(algebra->arena, taken, sum->items[j]);
        else
            sum->items[count++] = sum->items[j];
    }
    sum->count = count;
    return taken;
}

static bool same_scalar(Term a, Term b) {
    return a.scalar == b.scalar;
}

// Terms with equal coefficients are added before they are multiplied.
static Sum group_equal_coefficients(Algebra *algebra, Sum sum) {
    for (int i = 0; i < sum.count; i++) {
        Term first = sum.items[i];
        if (has_unit_coefficient(first) || first.item == ONE) continue;
        Sum group = take_alike(algebra, &sum, i, same_magnitude);
        if (group.count > 1) sum.items[i] = pull_out(algebra, group, first);
    }
    return sum;
}

static Term close_tidy(Algebra *algebra, Sum sum);

// emit.c rounds each scalar only once, so a scalar with several numbers is better taken out of them.
static Sum group_equal_scalars(Algebra *algebra, Sum sum) {
    for (int i = 0; i < sum.count; i++) {
        Term scalar = {number_whole(1), .scalar = sum.items[i].scalar};
        if (scalar.scalar == NO_NODE || sum.items[i].item == ONE) continue;
        Sum group = take_alike(algebra, &sum, i, same_scalar);
        if (group.count == 1) continue;
        VEC_EACH (term, group) term->scalar = NO_NODE;
        sum.items[i] = term_product(algebra, scalar, close_tidy(algebra, group));
    }
    return sum;
}

static bool has_costly_constant(const Algebra *algebra, Term term) {
    return term.scalar == NO_NODE && !fits_f32(term.number) && needs_exact_constant(algebra, term);
}

// The largest constant which f32 does not hold, and which taken out of the sum leaves at most one such; else
// 0.
static Number find_common_factor(const Algebra *algebra, Sum sum) {
    enum { MOST_TERMS = 32 }; // which bounds the search
    Number found = number_whole(0);
    VEC_EACH (factor, sum) {
        if (is_departure(item_of(algebra, *factor))) return number_whole(0); // the f of f + increment stays
        if (sum.count > MOST_TERMS || !has_costly_constant(algebra, *factor) || !is_modest(factor->number) ||
            fabs(factor->number.value) <= found.value)
            continue;
        int left = 0;
        VEC_EACH (term, sum) left += !fits_f32(number_div(term->number, factor->number));
        if (left <= 1) found = factor->number.value < 0 ? number_neg(factor->number) : factor->number;
    }
    return found;
}

// The place of a term whose coefficient is the only power of two in the sum, and not 1; else -1.
static int find_common_power(Sum sum) {
    int found = -1;
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.items[i];
        if (term.item == ONE || !is_power_of_two(term) || !is_modest(term.number)) continue;
        if (has_unit_coefficient(term) || found >= 0) return -1;
        found = i;
    }
    return found;
}

// A force is a few units in the last place of a population, and added to it alone would be rounded the same
// way in every step. So all that a collision adds to a population is added up first.
static Sum gather_increments(Algebra *algebra, Sum sum) {
    Sum population = {0}, increments = {0};
    int departures = 0;
    VEC_EACH (term, sum) {
        const AlgebraItem *item = item_of(algebra, *term);
        if (item->kind == ITEM_LEAF && item->from_lattice && has_unit_coefficient(*term) &&
            !is_departure(item))
            VEC_PUSH(algebra->arena, population, *term);
        else
            VEC_PUSH(algebra->arena, increments, *term);
        departures += is_departure(item);
    }
    if (population.count != 1 || departures == 0 || departures == increments.count) return sum;
    VEC_PUSH(algebra->arena, population, close_tidy(algebra, increments));
    return population;
}

static Term close_tidy(Algebra *algebra, Sum sum) {
    if (rounds_no_constant(algebra)) sum = gather_increments(algebra, group_equal_scalars(algebra, sum));
    sum = group_equal_coefficients(algebra, sum);
    if (sum.count == 1) return sum.items[0];
    Term factor = {.number =
                       rounds_no_constant(algebra) ? find_common_factor(algebra, sum) : number_whole(0)};
    if (factor.number.value != 0 && algebra_tries(algebra, TACTIC_COMMON_FACTOR)) {
        VEC_EACH (term, sum) term->number = number_div(term->number, factor.number);
        return term_product(algebra, factor, term_of_sum(algebra, group_equal_coefficients(algebra, sum)));
    }
    int power = algebra->stores_lattice && sum.count ? find_common_power(sum) : -1;
    if (power >= 0 && algebra_tries(algebra, TACTIC_DEFER_HALVES))
        return pull_out(algebra, sum, sum.items[power]);
    return term_of_sum(algebra, sum);
}

Term sum_close(Algebra *algebra, Sum sum) {
    return close_tidy(algebra, tidy(algebra, sum));
}

Term sum_share(Algebra *algebra, Sum sum) {
    Term term = sum_close(algebra, sum);
    if (term.scalar != NO_NODE && !item_of(algebra, term)->family &&
        (may_round(algebra, term) || is_power_of_two((Term){.number = term.number})) &&
        algebra_tries(algebra, TACTIC_KEEP_SCALED)) {
        Term scaled = term_sealed(algebra, (Term){number_whole(1), term.scalar, .item = term.item}, false);
        term.number = number_mul(term.number, scaled.number);
        term.item = scaled.item;
        term.scalar = NO_NODE;
    }
    term.is_private = false;
    return term;
}

// ---- Arithmetic

// An unscaled term has no rounding error of its own, so the order in which such terms are added decides how
// accurate their sum is: (p - p0) + dp is, and (p + dp) - p0 is not.
static bool is_unscaled(const Algebra *algebra, Term term) {
    return term.item == ONE || (is_power_of_two(term) && item_of(algebra, term)->kind != ITEM_PRODUCT);
}

static int count_unscaled_terms(const Algebra *algebra, Sum sum) {
    int count = 0;
    VEC_EACH (term, sum) {
        const AlgebraItem *item = item_of(algebra, *term);
        count += has_unit_coefficient(*term) && item->kind != ITEM_PRODUCT && item->op != OP_SUB;
    }
    return count;
}

static bool keeps_brackets(const Algebra *algebra, Sum a, Sum b) {
    if (has_lattice(algebra, a) || has_lattice(algebra, b)) return false;
    VEC_EACH (second, b)
        VEC_EACH (first, a)
            if (is_unscaled(algebra, *second) && is_unscaled(algebra, *first) &&
                !are_alike(algebra, *first, *second))
                return true;
    return false;
}

// The shorter goes after the longer, so a chain of additions keeps its order. (a - b) + (c - d) keeps its
// brackets too: dropping them would save nothing.
Sum sum_add(Algebra *algebra, Sum a, Sum b) {
    if (is_nothing(algebra, a) || is_nothing(algebra, b)) return is_nothing(algebra, a) ? b : a;
    Sum sum = a.count >= b.count ? a : b, shorter = a.count >= b.count ? b : a;
    bool closes = keeps_brackets(algebra, sum, shorter);
    if (count_unscaled_terms(algebra, shorter) > 1) shorter = sum_of(algebra, sum_close(algebra, shorter));
    if (sum.count + shorter.count > MAX_TERMS || (closes && count_unscaled_terms(algebra, sum) > 1))
        sum = sum_of(algebra, sum_close(algebra, sum));
    VEC_EACH (term, shorter) VEC_PUSH(algebra->arena, sum, *term);
    if (closes) return sum_of(algebra, sum_close(algebra, sum));
    return is_balanced(algebra, sum) ? form_differences(algebra, sum) : sum;
}

// A factor goes into a sum only if each term is multiplied by something anyway: that saves a multiplication
// and spoils no exact cancellation.
static bool takes_factor(Sum sum) {
    VEC_EACH (term, sum)
        if (has_unit_coefficient(*term) || term->item == ONE) return false;
    return true;
}

static bool spreads(Algebra *algebra, Term factor, Sum sum) {
    if (sum.count == 1 || !takes_factor(sum)) return false;
    if (factor.item != ONE) return algebra->stores_lattice && algebra_tries(algebra, TACTIC_SPREAD_FACTOR);
    VEC_EACH (term, sum)
        if (!may_merge(algebra, *term, factor)) return false;
    if (!algebra->stores_lattice) return true;
    if (rounds_no_constant(algebra) && factor.scalar != NO_NODE) return false;
    return !(is_power_of_two(factor) && algebra_tries(algebra, TACTIC_DEFER_HALVES));
}

Sum sum_multiply(Algebra *algebra, Sum a, Sum b) {
    if (a.count == 1 && a.items[0].item == ONE && has_unit_coefficient(a.items[0]))
        return a.items[0].number.value < 0 ? sum_negate(b) : b;
    a = tidy(algebra, a);
    b = tidy(algebra, b);
    if (is_nothing(algebra, a) || is_nothing(algebra, b)) return is_nothing(algebra, a) ? a : b;
    Sum sum = a.count > b.count ? a : b, product;
    Term factor = close_tidy(algebra, a.count > b.count ? b : a);
    if (cancel_divisor(algebra, factor, sum, &product) ||
        (sum.count == 1 && cancel_divisor(algebra, sum.items[0], sum_of(algebra, factor), &product)))
        return product;
    if (!spreads(algebra, factor, sum))
        return sum_of(algebra, term_product(algebra, factor, close_tidy(algebra, sum)));
    factor.is_private = false;
    VEC_EACH (term, sum) *term = term_product(algebra, factor, *term);
    return sum;
}

Sum sum_over_scalar(Algebra *algebra, Sum sum, NodeId scalar) {
    sum = tidy(algebra, sum);
    Term reciprocal = term_of_reciprocal(algebra->graph, scalar);
    bool is_plain = true;
    VEC_EACH (term, sum) is_plain &= may_round(algebra, *term) || !is_rounded(reciprocal);
    if (!is_plain || !spreads(algebra, reciprocal, sum)) sum = sum_of(algebra, close_tidy(algebra, sum));
    VEC_EACH (term, sum) *term = term_over_scalar(algebra, *term, scalar);
    return sum;
}
