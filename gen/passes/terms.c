// Terms, and the interning of the items in them.
#include "gen/passes/algebra.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS_PER_TERM = 2 };

Algebra algebra_new(Graph *graph, Arena *arena, unsigned tactics, bool may_cancel) {
    Algebra algebra = {graph, arena, {.arena = arena}, .tactics = tactics, .may_cancel = may_cancel};
    VEC_PUSH(arena, algebra.items, (Item){.kind = ITEM_LEAF, .node = graph_real(graph, 1)});
    return algebra;
}

bool algebra_tries(Algebra *algebra, Tactic tactic) {
    algebra->offered |= tactic;
    return algebra->tactics & tactic;
}

// ---- Coefficients

Term term_negated(Term term) {
    term.number = number_neg(term.number);
    return term;
}

bool has_unit_coefficient(Term term) {
    return term.scalar == NO_NODE && fabs(term.number.value) == 1;
}

bool same_magnitude(Term a, Term b) {
    return a.scalar == b.scalar && fabs(a.number.value) == fabs(b.number.value);
}

NodeId coefficient_node(const Algebra *algebra, Term term) {
    if (term.scalar != NO_NODE && term.number.value == 1) return term.scalar;
    NodeId number = graph_const(algebra->graph, TYPE_REAL, term.number);
    return term.scalar == NO_NODE ? number : binary(algebra->graph, OP_MUL, number, term.scalar);
}

// Zeros, infinities and NaN obey no algebra.
static bool is_ordinary_number(const Node *node) {
    return node->op == OP_CONST && node->type == TYPE_REAL && isnormal(node->number.value);
}

Term term_of_scalar(const Algebra *algebra, NodeId scalar) {
    const Node *node = graph_node(algebra->graph, scalar);
    if (is_ordinary_number(node)) return (Term){.number = node->number};
    if (node->op == OP_NEG) return (Term){.number = number_whole(-1), .scalar = node->operands[0]};
    for (int i = 0; i < 2 && node->op == OP_MUL && !node->name; i++) {
        const Node *factor = graph_node(algebra->graph, node->operands[i]);
        if (is_ordinary_number(factor))
            return (Term){.number = factor->number, .scalar = node->operands[1 - i]};
    }
    return (Term){.number = number_whole(1), .scalar = scalar};
}

Term term_over_scalar(const Algebra *algebra, Term term, NodeId scalar) {
    Term divisor = term_of_scalar(algebra, scalar);
    term.number = number_div(term.number, divisor.number);
    if (divisor.scalar == NO_NODE) return term;
    NodeId dividend = term.scalar == NO_NODE ? graph_real(algebra->graph, 1) : term.scalar;
    term.scalar = binary(algebra->graph, OP_DIV, dividend, divisor.scalar);
    return term;
}

// ---- Items

static Term unit_term(int item) {
    return (Term){.number = number_whole(1), .item = item, .is_private = true};
}

static Sum copy_of(Algebra *algebra, const Term *terms, int count) {
    Sum copy = {ARENA_NEW(algebra->arena, Term, count), count, count};
    for (int i = 0; i < count; i++) copy.items[i] = terms[i];
    return copy;
}

// The item is known by `key`, which has as many terms as it has parts. The parts are copied.
static int intern_item(Algebra *algebra, Item item, const Term *key) {
    int64_t words[2 + WORDS_PER_TERM * 2 * MAX_TERMS];
    int length = 0;
    words[length++] = item.kind * OP_COUNT + item.op;
    words[length++] = item.node;
    for (int i = 0; i < item.parts.count; i++) {
        words[length++] = (int64_t)key[i].item << 32 | key[i].scalar;
        memcpy(&words[length++], &key[i].number.value, sizeof(int64_t));
    }
    int number = interner_number(&algebra->numbers, words, length);
    if (number == algebra->items.count) {
        item.parts = copy_of(algebra, item.parts.items, item.parts.count);
        VEC_PUSH(algebra->arena, algebra->items, item);
    }
    return number;
}

Term term_of_leaf(Algebra *algebra, NodeId node, int family) {
    return unit_term(intern_item(
        algebra, (Item){ITEM_LEAF, .node = node, .family = family, .leaves = 1, .weight = 1}, NULL));
}

Term term_of_operation(Algebra *algebra, Op op, NodeId like, const Term *operands) {
    Term parts[MAX_OPERANDS];
    int count = op_table[op].operands;
    for (int i = 0; i < count; i++) parts[i] = operands[i];
    Item item = {ITEM_OPERATION, op, op == OP_RANDOM ? like : NO_NODE, .parts = {parts, count, count}};
    return unit_term(intern_item(algebra, item, parts));
}

static int compare_terms(const void *first, const void *second) {
    const Term *a = first, *b = second;
    if (a->item != b->item) return a->item - b->item;
    if (a->scalar != b->scalar) return a->scalar - b->scalar;
    return (a->number.value > b->number.value) - (a->number.value < b->number.value);
}

static void find_family(const Algebra *algebra, Item *sum) {
    sum->family = item_of(algebra, sum->parts.items[0])->family;
    VEC_EACH (term, sum->parts) {
        const Item *part = item_of(algebra, *term);
        sum->leaves += part->family ? part->leaves : 0;
        sum->weight += term->number.value * part->weight;
        if (part->family != sum->family || term->scalar != NO_NODE || sum->leaves > MAX_TERMS)
            sum->family = 0;
    }
}

// A sum and its negative are one item. It keeps the order and sign with which it first came.
Term term_of_sum(Algebra *algebra, Sum sum) {
    Sum key = copy_of(algebra, sum.items, sum.count);
    qsort(key.items, (size_t)key.count, sizeof(Term), compare_terms);
    Item item = {ITEM_SUM, .parts = sum, .is_flipped = key.items[0].number.value < 0};
    if (item.is_flipped) sum_negate(key);
    find_family(algebra, &item);
    Term term = unit_term(intern_item(algebra, item, key.items));
    return item_of(algebra, term)->is_flipped == item.is_flipped ? term : term_negated(term);
}

static void add_factors(const Algebra *algebra, Sum *factors, Term term) {
    const Item *item = item_of(algebra, term);
    if (item->kind == ITEM_PRODUCT && term.is_private && item->parts.count <= MAX_FACTORS / 2)
        VEC_EACH (factor, item->parts) factors->items[factors->count++] = *factor;
    else
        factors->items[factors->count++] = unit_term(term.item);
}

static int product_item(Algebra *algebra, Term a, Term b) {
    Term written[MAX_FACTORS], key[MAX_FACTORS];
    Sum factors = {written, 0, MAX_FACTORS};
    // The longer goes first, so that a chain of products keeps its association.
    bool swapped = item_of(algebra, b)->kind == ITEM_PRODUCT && b.is_private;
    add_factors(algebra, &factors, swapped ? b : a);
    add_factors(algebra, &factors, swapped ? a : b);
    memcpy(key, written, sizeof(Term) * (size_t)factors.count);
    qsort(key, (size_t)factors.count, sizeof(Term), compare_terms);
    return intern_item(algebra, (Item){ITEM_PRODUCT, .parts = factors}, key);
}

Term term_product(Algebra *algebra, Term a, Term b) {
    Term product = a.item == ONE ? b : b.item == ONE ? a : unit_term(product_item(algebra, a, b));
    product.number = number_mul(a.number, b.number);
    product.scalar = a.scalar == NO_NODE   ? b.scalar
                     : b.scalar == NO_NODE ? a.scalar
                                           : binary(algebra->graph, OP_MUL, a.scalar, b.scalar);
    return product;
}
