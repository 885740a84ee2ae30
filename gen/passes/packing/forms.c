#include "gen/passes/packing/forms.h"

#include <stdlib.h>

Canceller canceller_new(Passes *passes) {
    return (Canceller){passes->graph, passes->scratch, .is_closed.arena = passes->scratch,
                       .forms.arena = passes->scratch};
}

static bool is_multiple(const Graph *graph, const Node *node, Multiple *of) {
    const Node *a = graph_node(graph, node->operands[0]), *b = graph_node(graph, node->operands[1]);
    if (node->op == OP_NEG)
        *of = (Multiple){number_whole(-1), node->operands[0]};
    else if (node->op == OP_MUL && a->op == OP_CONST)
        *of = (Multiple){a->number, node->operands[1]};
    else if (node->op == OP_MUL && b->op == OP_CONST)
        *of = (Multiple){b->number, node->operands[0]};
    else if (node->op == OP_DIV && b->op == OP_CONST)
        *of = (Multiple){number_div(number_whole(1), b->number), node->operands[0]};
    else
        return false;
    return number_is_exact(of->number);
}

int summands_of(const Graph *graph, NodeId id, Multiple summands[2]) {
    const Node *node = graph_node(graph, id);
    if (!node->cell_wise || node->type != TYPE_REAL) return 0;
    if (node->op != OP_ADD && node->op != OP_SUB) return is_multiple(graph, node, summands);
    summands[0] = (Multiple){number_whole(1), node->operands[0]};
    summands[1] = (Multiple){number_whole(node->op == OP_ADD ? 1 : -1), node->operands[1]};
    return 2;
}

static int compare_atoms(const void *a, const void *b) {
    return ((const Multiple *)a)->atom - ((const Multiple *)b)->atom;
}

static void add_to(const Canceller *c, SumForm *form, NodeMap *places, Multiple term) {
    if (term.atom && is_constant(c->graph, term.atom))
        term = (Multiple){number_mul(term.number, graph_node(c->graph, term.atom)->number), NO_NODE};
    if (form->count == 0 || !node_map_get(places, term.atom + 1)) {
        VEC_PUSH(c->arena, *form, term);
        node_map_set(places, term.atom + 1, form->count);
        return;
    }
    Multiple *like = &form->items[node_map_get(places, term.atom + 1) - 1];
    like->number = number_add(like->number, term.number);
}

SumForm written_out(const Canceller *c, SumForm terms, int *cancelled) {
    SumForm all = {0}, form = {0};
    NodeMap places = {.arena = c->arena};
    NodeList sums = {0};
    Multiple summands[2];
    VEC_EACH (term, terms) add_to(c, &all, &places, *term);
    for (int i = 0; i < all.count; i++) {
        int count = all.items[i].atom ? summands_of(c->graph, all.items[i].atom, summands) : 0;
        if (count) VEC_PUSH(c->arena, sums, all.items[i].atom);
        for (int k = 0; k < count; k++)
            add_to(c, &all, &places, (Multiple){number_whole(0), summands[k].atom});
    }
    // A sum has had its shares from all its users before it hands them on.
    nodes_sort(sums);
    for (int i = sums.count - 1; i >= 0; i--) {
        Multiple *sum = &all.items[node_map_get(&places, sums.items[i] + 1) - 1];
        Number number = sum->number;
        sum->number = number_whole(0);
        for (int k = summands_of(c->graph, sums.items[i], summands) - 1; k >= 0; k--)
            add_to(c, &all, &places, (Multiple){number_mul(number, summands[k].number), summands[k].atom});
    }
    VEC_EACH (term, all)
        if (term->number.value != 0) VEC_PUSH(c->arena, form, *term);
    if (cancelled) *cancelled = all.count - sums.count - form.count;
    if (form.count) qsort(form.items, (size_t)form.count, sizeof *form.items, compare_atoms);
    return form;
}

SumForm form_of(const Canceller *c, NodeId id) {
    return written_out(c, (SumForm){&(Multiple){number_whole(1), id}, 1, 1}, NULL);
}

Multiple *known_sum(Canceller *c, SumForm form) {
    VEC(int64_t) words = {0};
    VEC_PUSH(c->arena, words, 0);
    VEC_EACH (term, form) {
        if (!term->atom) continue;
        VEC_PUSH(c->arena, words, term->atom);
        VEC_PUSH(c->arena, words, graph_const(c->graph, TYPE_REAL, term->number));
    }
    int number = interner_number(&c->forms, words.items, words.count);
    if (number > c->sums.count) VEC_PUSH(c->arena, c->sums, (Multiple){0});
    return &c->sums.items[number - 1];
}

Number constant_term(SumForm form) {
    return form.count && !form.items[0].atom ? form.items[0].number : number_whole(0);
}

static NodeId plus_multiple(Graph *graph, NodeId sum, Multiple term) {
    bool subtracts = term.number.value < 0 && !is_zero(graph, sum);
    NodeId number = graph_const(graph, TYPE_REAL, subtracts ? number_neg(term.number) : term.number);
    return binary(graph, subtracts ? OP_SUB : OP_ADD, sum,
                  term.atom ? binary(graph, OP_MUL, number, term.atom) : number);
}

// A density that is packed is thus the very node that the momentum is divided by.
NodeId node_of(Canceller *c, SumForm form) {
    Multiple *known = known_sum(c, form);
    if (!known->atom) {
        *known = (Multiple){number_whole(0), graph_real(c->graph, 0)};
        VEC_EACH (term, form)
            if (term->atom) known->atom = plus_multiple(c->graph, known->atom, *term);
    }
    return plus_multiple(c->graph, known->atom,
                         (Multiple){number_sub(constant_term(form), known->number), NO_NODE});
}

void mark_closed_sums(Canceller *c, NodeList roots, NodeList nodes) {
    VEC_EACH (root, roots) node_map_set(&c->is_closed, *root, 1);
    VEC_EACH (id, nodes) {
        Multiple summands[2];
        for (int i = 0; i < MAX_OPERANDS && !summands_of(c->graph, *id, summands); i++)
            if (graph_node(c->graph, *id)->operands[i])
                node_map_set(&c->is_closed, graph_node(c->graph, *id)->operands[i], 1);
    }
}

Number coefficient_in(SumForm form, NodeId atom) {
    VEC_EACH (term, form)
        if (term->atom == atom) return term->number;
    return number_whole(0);
}

SumForm eliminated(const Canceller *c, Relations relations, SumForm form) {
    form = written_out(c, form, NULL);
    VEC_EACH (relation, relations) {
        Number factor = number_div(coefficient_in(form, relation->pivot.atom), relation->pivot.number);
        if (factor.value == 0) continue;
        VEC_EACH (term, relation->form)
            VEC_PUSH(c->arena, form, (Multiple){number_neg(number_mul(factor, term->number)), term->atom});
        form = written_out(c, form, NULL);
    }
    return form;
}

// The product is in two parts if f32 would round the number. See gen/passes/simplifier/emit.c for why.
NodeId scaled_exactly(Graph *graph, Multiple term, Precision precision) {
    double factor = term.number.value;
    bool is_rounded = precision == PRECISION_F32 && (float)factor != factor;
    double high = is_rounded ? (float)(factor * (1 - 0x1p-22)) : factor;
    NodeId low =
        binary(graph, OP_MUL, term.atom, graph_const(graph, TYPE_REAL, number_from_double(factor - high)));
    NodeId first = graph_const(graph, TYPE_REAL, number_from_double(high));
    NodeId value =
        is_rounded ? graph_op(graph, OP_FMA, term.atom, first, low) : binary(graph, OP_MUL, term.atom, first);
    return graph_intern(graph, (Node){OP_AS_WRITTEN, TYPE_REAL, .operands = {value}});
}
