// A collision divides the momentum j by the density d, and multiplies it back. Where the density is even,
// that round trip errs alike in all cells and steps, and pushes the fluid. So the quotient is written j r,
// with the reciprocal r of d, and d cancels r wherever they meet:
//     d (3 j r + (j r)^2 + e)  becomes  3 j + j (j r) + d e
#include "gen/passes/simplifier/algebra.h"

// How far into an item the reciprocal is sought, which bounds the work on each product.
enum { MAX_DEPTH = 5, MAX_PARTS = 8 };

Term term_of_lattice_reciprocal(Algebra *algebra, int divisor) {
    Term operands[] = {{.number = number_whole(1)}, {number_whole(1), .item = divisor}};
    Term reciprocal = term_of_operation(algebra, OP_DIV, NO_NODE, operands);
    reciprocal.is_private = false;
    algebra->items.items[divisor].reciprocal = reciprocal.item;
    algebra->has_reciprocal = true;
    return reciprocal;
}

// Tells whether multiplying the term by the divisor would cancel a reciprocal somewhere.
static bool has_factor(const Algebra *algebra, Term term, int reciprocal, int depth) {
    const AlgebraItem *item = item_of(algebra, term);
    if (term.item == reciprocal) return true;
    bool is_linear = item->kind == ITEM_SUM || item->kind == ITEM_PRODUCT || item->op == OP_SELECT;
    if (depth == MAX_DEPTH || item->parts.count > MAX_PARTS || !is_linear) return false;
    VEC_EACH (part, item->parts)
        if (has_factor(algebra, *part, reciprocal, depth + 1)) return true;
    return false;
}

static Term times_divisor(Algebra *algebra, Term term, int divisor, int depth) {
    int reciprocal = algebra->items.items[divisor].reciprocal;
    Term coefficient = {term.number, term.scalar, .item = ONE}, rest;
    if (term.item == reciprocal) return coefficient;
    if (term.item == ONE && is_zero(algebra->graph, term.scalar)) return term;
    if (!has_factor(algebra, term, reciprocal, depth))
        return term_product(algebra, term, (Term){number_whole(1), .item = divisor});
    AlgebraItem item = *item_of(algebra, term);
    const Term *parts = item.parts.items;
    if (item.kind == ITEM_PRODUCT) {
        int holder = !has_factor(algebra, parts[0], reciprocal, depth + 1);
        rest = term_product(algebra, times_divisor(algebra, parts[holder], divisor, depth + 1),
                            parts[1 - holder]);
    } else if (item.kind == ITEM_SUM) {
        Sum sum = {0};
        VEC_EACH (part, item.parts)
            VEC_PUSH(algebra->arena, sum, times_divisor(algebra, *part, divisor, depth + 1));
        rest = sum_close(algebra, sum);
    } else {
        Term choice[3] = {parts[0]};
        for (int i = 1; i < 3; i++) choice[i] = times_divisor(algebra, parts[i], divisor, depth + 1);
        rest = term_of_operation(algebra, OP_SELECT, NO_NODE, choice);
    }
    rest.is_private = false;
    return term_product(algebra, coefficient, rest);
}

bool cancel_divisor(Algebra *algebra, Term divisor, Sum sum, Sum *product) {
    int reciprocal = item_of(algebra, divisor)->reciprocal;
    Sum cancelled = {0}, others = {0};
    if (!reciprocal) return false;
    VEC_EACH (term, sum) {
        if (has_factor(algebra, *term, reciprocal, 0))
            VEC_PUSH(algebra->arena, cancelled, times_divisor(algebra, *term, divisor.item, 0));
        else
            VEC_PUSH(algebra->arena, others, *term);
    }
    if (!cancelled.count) return false;
    algebra->has_cancelled = true;
    if (others.count)
        VEC_PUSH(
            algebra->arena, cancelled,
            term_product(algebra, (Term){number_whole(1), .item = divisor.item}, sum_close(algebra, others)));
    divisor.item = ONE;
    *product = sum_multiply(algebra, sum_of(algebra, divisor), cancelled);
    return true;
}
