// When two coefficients may become one, and when one may move past a product.
//
// Range. Nothing is known of the size of a field or a scalar, so s (t x) does not become (s t) x, nor (s x) y
// become s (x y): either may leave the range of f32 though all that is written stays inside. Only a modest
// constant joins a scalar.
//
// Bias. A rounded coefficient errs the same way in every cell and step, so a sum that should be conserved
// drifts by up to 6e-8 of itself a step. A new coefficient is therefore rounded only where that is harmless:
// on a difference of cells, which adds up to zero over the grid whatever multiplies it, and in f64. In a
// kernel that stores a lattice, constants are free to merge because emit.c rounds none of them.
//
// A coefficient that may not move is sealed: it and its item become a sum of one term.
#include "gen/passes/simplifier/algebra.h"

#include <math.h>

static const double MODEST = 0x1p16;

bool is_modest(Number number) {
    return 1 / MODEST <= fabs(number.value) && fabs(number.value) <= MODEST;
}

bool fits_f32(Number number) {
    return (float)number.value == number.value;
}

Term term_negated(Term term) {
    term.number = number_neg(term.number);
    return term;
}

bool has_unit_coefficient(Term term) {
    return term.scalar == NO_NODE && fabs(term.number.value) == 1;
}

bool is_power_of_two(Term term) {
    int exponent;
    return term.scalar == NO_NODE && fabs(frexp(term.number.value, &exponent)) == 0.5;
}

bool is_rounded(Term term) {
    return term.scalar != NO_NODE || !fits_f32(term.number);
}

bool same_magnitude(Term a, Term b) {
    return a.scalar == b.scalar && fabs(a.number.value) == fabs(b.number.value);
}

NodeId coefficient_node(const Algebra *algebra, Term term) {
    if (term.scalar != NO_NODE && term.number.value == 1) return term.scalar;
    NodeId number = graph_const(algebra->graph, TYPE_REAL, term.number);
    return term.scalar == NO_NODE ? number : binary(algebra->graph, OP_MUL, number, term.scalar);
}

// ---- Scalars as coefficients

// Zeros, infinities and NaN obey no algebra.
static bool is_ordinary_number(const Node *node) {
    return node->op == OP_CONST && node->type == TYPE_REAL && isnormal(node->number.value);
}

// Moves one constant factor from the scalar to the number. False if there is none to move.
static bool peel_constant(const Graph *graph, Term *term) {
    const Node *node = graph_node(graph, term->scalar);
    const Node *first = graph_node(graph, node->operands[0]), *second = graph_node(graph, node->operands[1]);
    Term peeled = {.scalar = node->operands[0]};
    if (node->op == OP_NEG)
        peeled.number = number_neg(term->number);
    else if ((node->op != OP_MUL && node->op != OP_DIV) || node->name)
        return false;
    else if (is_ordinary_number(second))
        peeled.number = (node->op == OP_MUL ? number_mul : number_div)(term->number, second->number);
    else if (is_ordinary_number(first) && node->op == OP_MUL)
        peeled = (Term){number_mul(term->number, first->number), .scalar = node->operands[1]};
    if (is_modest(peeled.number)) *term = peeled;
    return is_modest(peeled.number);
}

Term term_of_scalar(const Graph *graph, NodeId scalar) {
    const Node *node = graph_node(graph, scalar);
    if (is_ordinary_number(node)) return (Term){.number = node->number};
    Term term = {.number = number_whole(1), .scalar = scalar};
    while (peel_constant(graph, &term)) continue;
    return term;
}

Term term_of_reciprocal(Graph *graph, NodeId scalar) {
    Term term = term_of_scalar(graph, scalar);
    term.number = number_div(number_whole(1), term.number);
    if (term.scalar != NO_NODE) term.scalar = binary(graph, OP_DIV, graph_real(graph, 1), term.scalar);
    return term;
}

// ---- Merging

bool may_round(const Algebra *algebra, Term term) {
    return !algebra->is_f32 || algebra->stores_lattice || term.item == ONE ||
           item_of(algebra, term)->differences;
}

bool may_merge(const Algebra *algebra, Term term, Term factor) {
    if (term.item == ONE || has_unit_coefficient(term) || has_unit_coefficient(factor)) return true;
    Term merged = {number_mul(term.number, factor.number), .scalar = term.scalar | factor.scalar};
    if ((term.scalar != NO_NODE && factor.scalar != NO_NODE) || !is_modest(merged.number)) return false;
    return may_round(algebra, term) || is_power_of_two(term) || is_power_of_two(factor) ||
           !(is_rounded(term) || is_rounded(factor) || is_rounded(merged));
}

Term term_merged(const Algebra *algebra, Term term, Term factor) {
    term.number = number_mul(term.number, factor.number);
    if (factor.scalar == NO_NODE) return term;
    term.scalar =
        term.scalar == NO_NODE ? factor.scalar : binary(algebra->graph, OP_MUL, term.scalar, factor.scalar);
    return term;
}

// Only the sign stays outside, or in a lattice's kernel a modest number.
static Term sealed(Algebra *algebra, Term term, bool frees_number) {
    Term outer = {.number = frees_number ? term.number : number_whole(term.number.value < 0 ? -1 : 1)};
    term.number = number_div(term.number, outer.number);
    return term_merged(algebra, has_unit_coefficient(term) ? term : term_sealed(algebra, term, false), outer);
}

static bool frees_numbers(const Algebra *algebra, Term a, Term b) {
    return algebra->stores_lattice && is_modest(a.number) && is_modest(b.number) &&
           is_modest(number_mul(a.number, b.number));
}

static Term term_scaled(Algebra *algebra, Term term, Term factor) {
    if (!may_merge(algebra, term, factor)) term = sealed(algebra, term, frees_numbers(algebra, term, factor));
    term = term_merged(algebra, term, factor);
    // The mean of some cells conserves their sum, whether it is written with / 3 or with 1/3 *.
    const AlgebraItem *item = item_of(algebra, term);
    bool is_mean = item->family && term.scalar == NO_NODE && term.number.value * item->weight == 1;
    return is_mean && is_rounded(term) && !may_round(algebra, term) ? term_sealed(algebra, term, true) : term;
}

Term term_product(Algebra *algebra, Term a, Term b) {
    if (a.item == ONE) return term_scaled(algebra, b, a);
    if (b.item == ONE) return term_scaled(algebra, a, b);
    bool frees = frees_numbers(algebra, a, b);
    a = sealed(algebra, a, frees);
    b = sealed(algebra, b, frees);
    Term outer = {.number = number_mul(a.number, b.number)};
    // A rate multiplies many departures, so it is the cheaper place for their constant.
    bool a_departs = is_departure(item_of(algebra, a));
    if (is_rounded(outer) && a_departs != is_departure(item_of(algebra, b))) {
        Term *rate = a_departs ? &b : &a;
        *rate = sealed(algebra, (Term){outer.number, .item = rate->item}, false);
        outer.number = rate->number;
    }
    return term_merged(algebra, term_of_product(algebra, a.item, b.item), outer);
}

Term term_over_scalar(Algebra *algebra, Term term, NodeId scalar) {
    Term reciprocal = term_of_reciprocal(algebra->graph, scalar);
    if (may_round(algebra, term) || !is_rounded(reciprocal)) return term_scaled(algebra, term, reciprocal);
    if (!may_merge(algebra, term, reciprocal)) term = sealed(algebra, term, false);
    return term_sealed(algebra, term_merged(algebra, term, reciprocal), true);
}
