// Adding and multiplying sums, and collecting their terms.
#include "gen/passes/algebra.h"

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
    bool has_bare_term = a->item != ONE && (has_unit_coefficient(*a) || has_unit_coefficient(b));
    if (a->scalar == b.scalar) {
        Number total = number_add(a->number, b.number);
        if (has_bare_term && !is_exact_in_binary(total)) return false;
        a->number = total;
    } else {
        if (has_bare_term) return false;
        a->scalar =
            binary(algebra->graph, OP_ADD, coefficient_node(algebra, *a), coefficient_node(algebra, b));
        a->number = number_whole(1);
    }
    a->is_private &= b.is_private;
    return true;
}

static Sum drop_cancelled(Algebra *algebra, Sum sum) {
    bool may_cancel = false;
    VEC_EACH (term, sum) may_cancel |= algebra->may_cancel && term->item != ONE && term->number.value != 0;
    int count = 0;
    VEC_EACH (term, sum) {
        Term bare = {.number = number_whole(1), .item = term->item};
        if (term->number.value != 0)
            sum.items[count++] = *term;
        else if (term->item != ONE && !may_cancel)
            sum.items[count++] = term_of_operation(algebra, OP_SUB, NO_NODE, (Term[]){bare, bare});
    }
    sum.count = count;
    return sum;
}

static Sum combine_like_terms(Algebra *algebra, Sum sum) {
    int count = 0;
    VEC_EACH (term, sum) {
        int i = 0;
        while (i < count && !(sum.items[i].item == term->item && try_combine(algebra, &sum.items[i], *term)))
            i++;
        if (i == count) sum.items[count++] = *term;
    }
    sum.count = count;
    return drop_cancelled(algebra, sum);
}

// d + reversed(d) and d - reversed(d) thus become the even and the odd part of d.
static Sum open_inner_sums(Algebra *algebra, Sum sum) {
    int count = 0;
    VEC_EACH (term, sum) {
        const Item *item = item_of(algebra, *term);
        count += item->kind == ITEM_SUM && has_unit_coefficient(*term) ? item->parts.count : 1;
    }
    if (sum.count != 2 || count == 2 || count > MAX_TERMS) return sum;
    Sum opened = {ARENA_NEW(algebra->arena, Term, count), 0, count};
    VEC_EACH (term, sum) {
        const Item *item = item_of(algebra, *term);
        if (item->kind != ITEM_SUM || !has_unit_coefficient(*term)) {
            opened.items[opened.count++] = *term;
            continue;
        }
        VEC_EACH (part, item->parts) {
            opened.items[opened.count] = term->number.value < 0 ? term_negated(*part) : *part;
            opened.items[opened.count++].is_private = false;
        }
    }
    opened = combine_like_terms(algebra, opened);
    bool shrinks = 3 * opened.count <= 2 * count;
    return shrinks && algebra_tries(algebra, TACTIC_OPEN_PAIRS) ? opened : sum;
}

static Sum tidy(Algebra *algebra, Sum sum) {
    if (sum.count == 1) return sum;
    sum = open_inner_sums(algebra, form_differences(algebra, sum));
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

// Terms with equal coefficients are added before they are multiplied.
static Sum group_equal_coefficients(Algebra *algebra, Sum sum) {
    for (int i = 0; i < sum.count; i++) {
        Term first = sum.items[i];
        if (has_unit_coefficient(first) || first.item == ONE) continue;
        Sum group = sum_of(algebra, first);
        int count = i + 1;
        for (int j = i + 1; j < sum.count; j++) {
            if (sum.items[j].item != ONE && same_magnitude(first, sum.items[j]))
                VEC_PUSH(algebra->arena, group, sum.items[j]);
            else
                sum.items[count++] = sum.items[j];
        }
        sum.count = count;
        if (group.count > 1) sum.items[i] = pull_out(algebra, group, first);
    }
    return sum;
}

static bool is_power_of_two(Term term) {
    int exponent;
    return term.scalar == NO_NODE && fabs(frexp(term.number.value, &exponent)) == 0.5;
}

// The place of a term whose coefficient is the only power of two in the sum, and not 1; else -1.
static int find_common_power(Sum sum) {
    int found = -1;
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.items[i];
        if (term.item == ONE || !is_power_of_two(term)) continue;
        if (has_unit_coefficient(term) || found >= 0) return -1;
        found = i;
    }
    return found;
}

static Term close_tidy(Algebra *algebra, Sum sum) {
    sum = group_equal_coefficients(algebra, sum);
    if (sum.count == 1) return sum.items[0];
    int power = find_common_power(sum);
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
        algebra_tries(algebra, TACTIC_KEEP_SCALED)) {
        Term factors[] = {{number_whole(1), .scalar = term.scalar}, {number_whole(1), .item = term.item}};
        term.item = term_of_operation(algebra, OP_MUL, NO_NODE, factors).item;
        term.scalar = NO_NODE;
    }
    term.is_private = false;
    return term;
}

// ---- Arithmetic

static int count_bare_terms(const Algebra *algebra, Sum sum) {
    int count = 0;
    VEC_EACH (term, sum) {
        const Item *item = item_of(algebra, *term);
        count += has_unit_coefficient(*term) && item->kind != ITEM_PRODUCT && item->op != OP_SUB;
    }
    return count;
}

// The shorter goes after the longer, so a chain of additions keeps its order. (a - b) + (c - d) keeps its
// brackets too: dropping them would save nothing.
Sum sum_add(Algebra *algebra, Sum a, Sum b) {
    Sum sum = a.count >= b.count ? a : b, shorter = a.count >= b.count ? b : a;
    if (count_bare_terms(algebra, shorter) > 1) shorter = sum_of(algebra, sum_close(algebra, shorter));
    if (sum.count + shorter.count > MAX_TERMS) sum = sum_of(algebra, sum_close(algebra, sum));
    VEC_EACH (term, shorter) VEC_PUSH(algebra->arena, sum, *term);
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
    if (factor.item != ONE) return algebra_tries(algebra, TACTIC_SPREAD_FACTOR);
    return !(is_power_of_two(factor) && algebra_tries(algebra, TACTIC_DEFER_HALVES));
}

Sum sum_multiply(Algebra *algebra, Sum a, Sum b) {
    if (a.count == 1 && a.items[0].item == ONE && has_unit_coefficient(a.items[0]))
        return a.items[0].number.value < 0 ? sum_negate(b) : b;
    a = tidy(algebra, a);
    b = tidy(algebra, b);
    Sum sum = a.count > b.count ? a : b;
    Term factor = close_tidy(algebra, a.count > b.count ? b : a);
    if (!spreads(algebra, factor, sum))
        return sum_of(algebra, term_product(algebra, factor, close_tidy(algebra, sum)));
    factor.is_private = false;
    VEC_EACH (term, sum) *term = term_product(algebra, factor, *term);
    return sum;
}

Sum sum_over_scalar(Algebra *algebra, Sum sum, NodeId scalar) {
    sum = tidy(algebra, sum);
    if (!spreads(algebra, term_of_scalar(algebra, scalar), sum))
        sum = sum_of(algebra, close_tidy(algebra, sum));
    VEC_EACH (term, sum) *term = term_over_scalar(algebra, *term, scalar);
    return sum;
}
