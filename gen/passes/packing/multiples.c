// Adds up several forms in few operations, by Paar's rule: the commonest pair of terms is added first. The
// simplifier does the same, but here a pair counts in any multiple, and a result may keep a factor. Every
// operation is then one addition or fma, and no constant is rounded.
#include "gen/passes/packing/forms.h"

#include <stdlib.h>

enum { LARGEST_EXACT = 1 << 24 }; // of the whole numbers in f32

// first + ratio * second
typedef struct {
    NodeId first, second;
    Number ratio;
} Pair;

typedef VEC(Pair) Pairs;

void add_multiple(const Canceller *c, SumForm *form, Multiple term) {
    int place = 0;
    while (place < form->count && form->items[place].atom != term.atom) place++;
    if (place == form->count) VEC_PUSH(c->arena, *form, (Multiple){number_whole(0), term.atom});
    form->items[place].number = number_add(form->items[place].number, term.number);
    if (form->items[place].number.value == 0) form->items[place] = form->items[--form->count];
}

static int compare_pairs(const void *a, const void *b) {
    const Pair *p = a, *q = b;
    if (p->first != q->first) return p->first - q->first;
    if (p->second != q->second) return p->second - q->second;
    return (p->ratio.value < q->ratio.value) - (p->ratio.value > q->ratio.value);
}

static Pair pair_of(Multiple a, Multiple b) {
    return a.atom < b.atom ? (Pair){a.atom, b.atom, number_div(b.number, a.number)}
                           : (Pair){b.atom, a.atom, number_div(a.number, b.number)};
}

// Its `first` is NO_NODE if no form has two terms. Of equally common ones the oldest wins, which keeps the
// chains of additions short.
static Pair commonest_pair(const Canceller *c, const SumForm *forms, int count, Pairs *room) {
    room->count = 0;
    for (const SumForm *form = forms; form < forms + count; form++)
        for (int i = 0; i < form->count; i++)
            for (int k = 0; k < i; k++) VEC_PUSH(c->arena, *room, pair_of(form->items[i], form->items[k]));
    Pairs pairs = *room;
    if (pairs.count) qsort(pairs.items, (size_t)pairs.count, sizeof(Pair), compare_pairs);
    Pair best = {0};
    for (int first = 0, end = 0, longest = 0; first < pairs.count; first = end) {
        while (end < pairs.count && compare_pairs(&pairs.items[first], &pairs.items[end]) == 0) end++;
        if (end - first > longest) best = pairs.items[first], longest = end - first;
    }
    return best;
}

static bool is_power_of_two(int64_t whole) {
    return (whole & (whole - 1)) == 0;
}

static NodeId times_plus(Graph *graph, Number factor, NodeId a, NodeId b) {
    if (number_is(factor, 1)) return binary(graph, OP_ADD, b, a);
    if (number_is(factor, -1)) return binary(graph, OP_SUB, b, a);
    return graph_op(graph, OP_FMA, a, graph_const(graph, TYPE_REAL, factor), b);
}

static Multiple sum_of_pair(Graph *graph, Pair pair) {
    Number one = number_whole(1), ratio = pair.ratio;
    if (is_power_of_two(ratio.denominator))
        return (Multiple){one, times_plus(graph, ratio, pair.second, pair.first)};
    if (is_power_of_two(llabs(ratio.numerator)))
        return (Multiple){ratio, times_plus(graph, number_div(one, ratio), pair.first, pair.second)};
    NodeId scaled = binary(graph, OP_MUL, pair.first, graph_real(graph, ratio.denominator));
    return (Multiple){number_ratio(1, ratio.denominator),
                      times_plus(graph, number_whole(ratio.numerator), pair.second, scaled)};
}

static void replace_pair(const Canceller *c, SumForm *form, Pair pair, Multiple sum) {
    Number first = coefficient_in(*form, pair.first), second = coefficient_in(*form, pair.second);
    if (number_is(first, 0) || !number_same(number_div(second, first), pair.ratio)) return;
    add_multiple(c, form, (Multiple){number_neg(first), pair.first});
    add_multiple(c, form, (Multiple){number_neg(second), pair.second});
    add_multiple(c, form, (Multiple){number_mul(first, sum.number), sum.atom});
}

bool share_multiples(const Canceller *c, SumForm *forms, int count) {
    for (SumForm *form = forms; form < forms + count; form++) {
        SumForm terms = *form;
        *form = (SumForm){0};
        VEC_EACH (term, terms) add_multiple(c, form, *term);
        if (terms.count && !form->count) return false;
    }
    Pairs room = {0};
    for (Pair pair; (pair = commonest_pair(c, forms, count, &room)).first;) {
        if (!number_is_exact(pair.ratio) || llabs(pair.ratio.numerator) > LARGEST_EXACT ||
            pair.ratio.denominator > LARGEST_EXACT)
            return false;
        Multiple sum = sum_of_pair(c->graph, pair);
        for (int i = 0; i < count; i++) {
            bool had_terms = forms[i].count;
            replace_pair(c, &forms[i], pair, sum);
            if (had_terms && !forms[i].count) return false;
        }
    }
    return true;
}
