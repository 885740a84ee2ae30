// From the normal form back to nodes: coefficients become factors, common pairs of factors and of terms are
// shared, and products fuse into the sums that use them.
#include "gen/passes/algebra.h"
#include "gen/passes/pairs.h"

#include <stdlib.h>

enum {
    MAX_FUSED_USES = 2,       // a product with more is worked out once, and added
    MAX_PRODUCTS_ON_TERM = 3, // see lead_with_plain_term
    MAX_CHAIN = 8,            // terms that are added one after another
    MANY_COEFFICIENTS = -1,
};

// Values are numbered from 1, and a negative number is the negative of that value.
typedef struct {
    ItemKind kind;
    const Item *item; // if it is one
    Members members;
    int uses, uses_in_sums;
    NodeId node;
    NodeId factors[2]; // of a product's last multiplication
} Value;

typedef struct {
    Algebra *algebra;
    Graph *graph;
    VEC(Value) values;
    NodeId
        *coefficient_of; // by item: the one that all its uses have, MANY_COEFFICIENTS, or NO_NODE if unused
    int *value_of;       // by item
    Interner term_numbers;
    Members term_values; // by those numbers
    ItemKind pair_kind;
} Emitter;

// ---- Items to values

static bool *find_live_items(const Algebra *algebra, const Term *terms, int count) {
    bool *live = ARENA_NEW(algebra->arena, bool, algebra->items.count);
    for (int i = 0; i < count; i++) live[terms[i].item] = true;
    for (int item = algebra->items.count - 1; item > ONE; item--)
        if (live[item])
            VEC_EACH (part, algebra->items.items[item].parts) live[part->item] = true;
    return live;
}

int count_leaves(const Algebra *algebra, const Term *terms, int count) {
    const bool *live = find_live_items(algebra, terms, count);
    int leaves = 0;
    for (int item = ONE + 1; item < algebra->items.count; item++)
        leaves += live[item] && algebra->items.items[item].kind == ITEM_LEAF;
    return leaves;
}

static NodeId magnitude_node(const Emitter *emitter, Term term) {
    return coefficient_node(emitter->algebra, term.number.value < 0 ? term_negated(term) : term);
}

static void note_coefficient(Emitter *emitter, Term term) {
    NodeId coefficient = has_unit_coefficient(term) ? MANY_COEFFICIENTS : magnitude_node(emitter, term);
    NodeId *known = &emitter->coefficient_of[term.item];
    *known = *known == NO_NODE || *known == coefficient ? coefficient : MANY_COEFFICIENTS;
}

// A product that always has the same coefficient takes it as one more factor.
static bool absorbs_coefficient(const Emitter *emitter, int item) {
    return emitter->algebra->items.items[item].kind == ITEM_PRODUCT &&
           emitter->coefficient_of[item] != MANY_COEFFICIENTS;
}

static int add_value(Emitter *emitter, Value value) {
    VEC_PUSH(emitter->algebra->arena, emitter->values, value);
    return emitter->values.count - 1;
}

static int scaled_value(Emitter *emitter, NodeId coefficient, int item) {
    Arena *arena = emitter->algebra->arena;
    int scale = item == ONE ? 0 : scaled_value(emitter, coefficient, ONE);
    int number = interner_number(&emitter->term_numbers, (int64_t[]){coefficient, item}, 2);
    if (number <= emitter->term_values.count) return emitter->term_values.items[number - 1];
    Value value = {.kind = ITEM_LEAF, .node = coefficient};
    if (item != ONE) {
        value = (Value){.kind = ITEM_PRODUCT};
        if (absorbs_coefficient(emitter, item))
            VEC_EACH (factor, emitter->algebra->items.items[item].parts)
                VEC_PUSH(arena, value.members, emitter->value_of[factor->item]);
        else
            VEC_PUSH(arena, value.members, emitter->value_of[item]);
        VEC_PUSH(arena, value.members, scale);
    }
    VEC_PUSH(arena, emitter->term_values, add_value(emitter, value));
    return emitter->term_values.items[number - 1];
}

static int term_value(Emitter *emitter, Term term) {
    int value = term.item != ONE && has_unit_coefficient(term)
                    ? emitter->value_of[term.item]
                    : scaled_value(emitter, magnitude_node(emitter, term), term.item);
    return term.number.value < 0 ? -value : value;
}

static Members make_values(Emitter *emitter, const Term *terms, int count) {
    const Algebra *algebra = emitter->algebra;
    const bool *live = find_live_items(algebra, terms, count);
    for (int i = 0; i < count; i++) note_coefficient(emitter, terms[i]);
    for (int item = ONE + 1; item < algebra->items.count; item++)
        if (live[item])
            VEC_EACH (part, algebra->items.items[item].parts) note_coefficient(emitter, *part);

    for (int number = ONE + 1; number < algebra->items.count; number++) {
        if (!live[number] || absorbs_coefficient(emitter, number)) continue;
        const Item *item = &algebra->items.items[number];
        Value value = {item->kind, item, .node = item->kind == ITEM_LEAF ? item->node : NO_NODE};
        VEC_EACH (part, item->parts) VEC_PUSH(algebra->arena, value.members, term_value(emitter, *part));
        emitter->value_of[number] = add_value(emitter, value);
    }
    Members roots = {0};
    for (int i = 0; i < count; i++) VEC_PUSH(algebra->arena, roots, term_value(emitter, terms[i]));
    return roots;
}

// ---- Sharing

static Value *value_at(const Emitter *emitter, int member) {
    return &emitter->values.items[abs(member)];
}

// Sharing may leave a sum or product with one member, which then takes its place.
static int resolved(const Emitter *emitter, int member) {
    const Value *value = value_at(emitter, member);
    if (value->kind == ITEM_OPERATION || value->members.count != 1) return member;
    return resolved(emitter, member < 0 ? -value->members.items[0] : value->members.items[0]);
}

static int make_pair(void *context, int a, int b) {
    Emitter *emitter = context;
    Value pair = {.kind = emitter->pair_kind};
    VEC_PUSH(emitter->algebra->arena, pair.members, a);
    VEC_PUSH(emitter->algebra->arena, pair.members, b);
    return add_value(emitter, pair);
}

static void share(Emitter *emitter, ItemKind kind) {
    int count = emitter->values.count;
    Members *lists = ARENA_NEW(emitter->algebra->arena, Members, count);
    for (int i = 1; i < count; i++)
        if (value_at(emitter, i)->kind == kind) lists[i] = value_at(emitter, i)->members;
    emitter->pair_kind = kind;
    share_pairs(emitter->algebra->arena, lists, count, make_pair, emitter);
    for (int i = 1; i < count; i++)
        if (value_at(emitter, i)->kind == kind) value_at(emitter, i)->members = lists[i];
    VEC_EACH (value, emitter->values)
        VEC_EACH (member, value->members) *member = resolved(emitter, *member);
}

static void count_uses(Emitter *emitter, Members roots) {
    VEC_EACH (root, roots) value_at(emitter, *root)->uses++;
    for (int i = 1; i < emitter->values.count; i++) {
        const Value *user = value_at(emitter, i);
        if (resolved(emitter, i) != i) continue;
        VEC_EACH (member, user->members) {
            value_at(emitter, *member)->uses++;
            value_at(emitter, *member)->uses_in_sums += user->kind == ITEM_SUM;
        }
    }
}

// ---- Values to nodes

static void emit_value(Emitter *emitter, Value *value);

static NodeId negated_if(Graph *graph, bool negative, NodeId node) {
    return negative ? unary(graph, OP_NEG, node) : node;
}

// A constant takes the sign for nothing, while another scalar would become a second argument.
static void signed_factors(Emitter *emitter, int member, NodeId factors[2]) {
    const Value *product = value_at(emitter, member);
    int takes_sign =
        is_constant(emitter->graph, product->factors[0]) || is_scalar(emitter->graph, product->factors[1])
            ? 0
            : 1;
    if (is_constant(emitter->graph, product->factors[1])) takes_sign = 1;
    for (int i = 0; i < 2; i++)
        factors[i] = negated_if(emitter->graph, member < 0 && i == takes_sign, product->factors[i]);
}

static NodeId node_of(Emitter *emitter, int member) {
    Value *value = value_at(emitter, member);
    emit_value(emitter, value);
    if (member > 0 || value->kind != ITEM_PRODUCT || value->uses > 1)
        return negated_if(emitter->graph, member < 0, value->node);
    NodeId factors[2];
    signed_factors(emitter, member, factors);
    return binary(emitter->graph, OP_MUL, factors[0], factors[1]);
}

static bool fuses(const Emitter *emitter, int member) {
    const Value *value = value_at(emitter, member);
    return value->kind == ITEM_PRODUCT && value->uses == value->uses_in_sums && value->uses <= MAX_FUSED_USES;
}

// A chain of fmas needs a term to start from. But each fma rounds at the size of that term, which may be the
// u of u + increment, so a long chain pays one more instruction to have it last.
static void lead_with_plain_term(const Emitter *emitter, Members terms) {
    int first_plain = 0;
    while (first_plain < terms.count && fuses(emitter, terms.items[first_plain])) first_plain++;
    if (first_plain == terms.count || first_plain > MAX_PRODUCTS_ON_TERM) return;
    int plain = terms.items[first_plain];
    for (int i = first_plain; i > 0; i--) terms.items[i] = terms.items[i - 1];
    terms.items[0] = plain;
}

// A long chain is cut in halves, which can be worked out side by side and round less.
static NodeId add_plain_terms(Emitter *emitter, const int *terms, int count) {
    if (count > MAX_CHAIN) {
        NodeId first_half = add_plain_terms(emitter, terms, count / 2);
        return binary(emitter->graph, OP_ADD, first_half,
                      add_plain_terms(emitter, terms + count / 2, count - count / 2));
    }
    NodeId total = node_of(emitter, terms[0]);
    for (int i = 1; i < count; i++)
        total =
            binary(emitter->graph, terms[i] < 0 ? OP_SUB : OP_ADD, total, node_of(emitter, abs(terms[i])));
    return total;
}

static NodeId emit_sum(Emitter *emitter, Members terms) {
    Graph *graph = emitter->graph;
    lead_with_plain_term(emitter, terms);
    int plain = 0;
    while (plain < terms.count && !fuses(emitter, terms.items[plain])) plain++;
    int first = terms.items[0], second = terms.items[1];
    if (first < 0 && second > 0 && !fuses(emitter, second)) {
        terms.items[0] = second;
        terms.items[1] = first;
    }
    int leading = plain ? plain : 1;
    NodeId total = add_plain_terms(emitter, terms.items, leading);
    for (int i = leading; i < terms.count; i++) {
        int member = terms.items[i];
        NodeId term = node_of(emitter, abs(member)), factors[2];
        if (fuses(emitter, member)) {
            signed_factors(emitter, member, factors);
            total = graph_op(graph, OP_FMA, factors[0], factors[1], total);
        } else {
            total = binary(graph, member < 0 ? OP_SUB : OP_ADD, total, term);
        }
    }
    return total;
}

static NodeId emit_product(Emitter *emitter, Value *value) {
    NodeId product = node_of(emitter, value->members.items[0]);
    for (int i = 1; i < value->members.count; i++) {
        value->factors[0] = product;
        value->factors[1] = node_of(emitter, value->members.items[i]);
        product = binary(emitter->graph, OP_MUL, product, value->factors[1]);
    }
    return product;
}

static NodeId emit_operation(Emitter *emitter, const Value *value) {
    NodeId operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < value->members.count; i++) operands[i] = node_of(emitter, value->members.items[i]);
    if (value->item->op == OP_RANDOM) return graph_rebuild(emitter->graph, value->item->node, operands);
    return graph_op(emitter->graph, value->item->op, operands[0], operands[1], operands[2]);
}

static void emit_value(Emitter *emitter, Value *value) {
    if (value->node != NO_NODE) return;
    if (value->kind == ITEM_OPERATION)
        value->node = emit_operation(emitter, value);
    else if (value->members.count == 1)
        value->node = node_of(emitter, value->members.items[0]);
    else
        value->node =
            value->kind == ITEM_SUM ? emit_sum(emitter, value->members) : emit_product(emitter, value);
    if (value->item) graph_set_name(emitter->graph, value->node, value->item->name);
}

void emit_terms(Algebra *algebra, const Term *terms, int count, NodeId *nodes) {
    Emitter emitter = {algebra, algebra->graph, .term_numbers.arena = algebra->arena};
    emitter.coefficient_of = ARENA_NEW(algebra->arena, NodeId, algebra->items.count);
    emitter.value_of = ARENA_NEW(algebra->arena, int, algebra->items.count);
    add_value(&emitter, (Value){0});
    Members roots = make_values(&emitter, terms, count);
    int unshared = emitter.values.count;
    share(&emitter, ITEM_PRODUCT);
    share(&emitter, ITEM_SUM);
    VEC_EACH (root, roots) *root = resolved(&emitter, *root);
    count_uses(&emitter, roots);
    // In this order only shared pairs are emitted by recursion, so it stays shallow.
    for (int i = 1; i < unshared; i++) emit_value(&emitter, value_at(&emitter, i));
    for (int i = 0; i < roots.count; i++) nodes[i] = node_of(&emitter, roots.items[i]);
}
