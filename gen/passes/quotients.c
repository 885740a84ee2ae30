// A collision divides the momentum j by the density d, and multiplies it back. Where the density is even,
// that round trip errs alike in all cells and steps, and pushes the fluid. So j / d is written j r with r = 1
// / d, and d cancels r wherever they meet: d (3 j r + (j r)^2 + e) becomes 3 j + j (j r) + d e.
#include "gen/passes/algebra.h"

// How far into an item the reciprocal is sought, which bounds the work on each product.
enum { MAX_DEPTH = 4, MAX_PARTS = 8 };

Term term_of_lattice_reciprocal(Algebra *algebra, int divisor) {
    Term operands[] = {{.number = number_whole(1)}, {number_whole(1), .item = divisor}};
    Term reciprocal = term_of_operation(algebra, OP_DIV, NO_NODE, operands);
    reciprocal.is_private = false;
    algebra->items.items[divisor].reciprocal = reciprocal.item;
    algebra->has_reciprocal = true;
    return reciprocal;
}

static bool has_factor(const Algebra *algebra, Term term, int reciprocal, int depth) {
    const Item *item = item_of(algebra, term);
    if (term.item == reciprocal) return true;
    if (depth == MAX_DEPTH || item->parts.count > MAX_PARTS ||
        (item->kind != ITEM_SUM && item->kind != ITEM_PRODUCT))
        return false;
    int count = 0;
    VEC_EACH (part, item->parts) count += has_factor(algebra, *part, reciprocal, depth + 1);
    return item->kind == ITEM_SUM ? count == item->parts.count : count > 0;
}

// The term must have that factor, as `has_factor` sees it from this depth.
static Term without_factor(Algebra *algebra, Term term, int reciprocal, int depth) {
    Item item = *item_of(algebra, term);
    Term coefficient = {term.number, term.scalar, .item = ONE}, rest;
    if (term.item == reciprocal) return coefficient;
    if (item.kind == ITEM_PRODUCT) {
        int holder = !has_factor(algebra, item.parts.items[0], reciprocal, depth + 1);
        rest = term_product(algebra, without_factor(algebra, item.parts.items[holder], reciprocal, depth + 1),
                            item.parts.items[1 - holder]);
    } else {
        Sum sum = {0};
        VEC_EACH (part, item.parts)
            VEC_PUSH(algebra->arena, sum, without_factor(algebra, *part, reciprocal, depth + 1));
        rest = sum_close(algebra, sum);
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
            VEC_PUSH(algebra->arena, cancelled, without_factor(algebra, *term, reciprocal, 0));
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
