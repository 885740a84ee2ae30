// Cancels a packing against the values that it packs. A collision builds every population from a few moments,
// and packing adds them all up again, so most of that work need never be done.
//
// Each closed sum is written out as a form (see forms.h), in which like terms cancel. Two steps then reach
// into products, and each is taken only if it leaves fewer terms: products of short forms are multiplied out,
// and a factor or a condition that many terms share is taken out of them. So
//
//     r (1 + u + u u) + r (1 - u + u u) - 2 r (1 + v)     becomes     2 r (u u - v)
//
// A sum in which little cancels stays as it was written.
#include "gen/passes/packing/forms.h"

enum { FEWEST_CANCELLED = 3, FEWEST_SHARING = 3, MOST_MULTIPLIED_OUT = 32, LARGEST_DIVISOR = 1 << 16 };
// These bound the time to compile, and the depth of factors within factors.
enum { MOST_NODES = 20000, DEEPEST = 6 };

// ---- Products

// A product's two factors, with their constants taken out into its number.
static bool factors_of(const Canceller *c, Multiple *term, NodeId factors[2]) {
    if (!term->atom || graph_node(c->graph, term->atom)->op != OP_MUL || is_scalar(c->graph, term->atom))
        return false;
    for (int i = 0; i < 2; i++) {
        Multiple inner[2];
        for (factors[i] = graph_node(c->graph, term->atom)->operands[i];
             summands_of(c->graph, factors[i], inner) == 1; factors[i] = inner->atom)
            term->number = number_mul(term->number, inner->number);
    }
    return true;
}

static NodeId product_of(Graph *graph, NodeId a, NodeId b) {
    return !a || !b ? a + b : binary(graph, OP_MUL, (NodeId)least(a, b), (NodeId)most(a, b));
}

// A sum of a lattice's populations is a moment, and is best left whole.
static bool is_short(const Canceller *c, SumForm form) {
    int reads = 0;
    VEC_EACH (term, form) {
        const Node *node = graph_node(c->graph, term->atom);
        reads += term->atom && (node->op == OP_LOAD || node->op == OP_GUARD);
    }
    return reads <= MAX_AXES;
}

static SumForm multiplied_out(const Canceller *c, SumForm form) {
    SumForm terms = {0};
    VEC_EACH (term, form) {
        Multiple product = *term;
        NodeId factors[2];
        bool is_product = factors_of(c, &product, factors);
        SumForm a = is_product ? form_of(c, factors[0]) : form,
                b = is_product ? form_of(c, factors[1]) : form;
        if (!is_product || a.count * b.count > MOST_MULTIPLIED_OUT || !is_short(c, a) || !is_short(c, b)) {
            VEC_PUSH(c->arena, terms, *term);
            continue;
        }
        VEC_EACH (x, a)
            VEC_EACH (y, b)
                VEC_PUSH(c->arena, terms,
                         (Multiple){number_mul(product.number, number_mul(x->number, y->number)),
                                    product_of(c->graph, x->atom, y->atom)});
    }
    return written_out(c, terms, NULL);
}

// The factor that most terms share, of those not yet `tried`; NO_NODE if too few share any.
static NodeId commonest_factor(const Canceller *c, SumForm form, const NodeMap *tried) {
    NodeMap counts = {.arena = c->arena};
    NodeId best = NO_NODE, factors[2];
    int most_sharing = FEWEST_SHARING - 1;
    VEC_EACH (term, form) {
        Multiple product = *term;
        for (int i = factors_of(c, &product, factors) ? factors[0] != factors[1] : -1; i >= 0; i--) {
            int count = node_map_get(&counts, factors[i]) + 1;
            node_map_set(&counts, factors[i], count);
            if (count > most_sharing && !node_map_get(tried, factors[i]))
                best = factors[i], most_sharing = count;
        }
    }
    return best;
}

static SumForm reduced(Canceller *c, SumForm form, int depth);

// The form as it was, unless what the factor multiplies gets shorter.
static SumForm factored(Canceller *c, SumForm form, NodeId factor, int depth) {
    SumForm rest = {0}, inner = {0};
    VEC_EACH (term, form) {
        Multiple product = *term;
        NodeId factors[2];
        if (factors_of(c, &product, factors) && (factors[0] == factor || factors[1] == factor))
            VEC_PUSH(c->arena, inner, (Multiple){product.number, factors[factors[0] == factor]});
        else
            VEC_PUSH(c->arena, rest, *term);
    }
    int sharing = inner.count, cancelled;
    SumForm whole = written_out(c, inner, &cancelled);
    inner = reduced(c, whole, depth + 1);
    if (inner.count >= sharing && cancelled + whole.count - inner.count < FEWEST_CANCELLED) return form;
    Multiple other = inner.count == 1 ? inner.items[0] : (Multiple){number_whole(1), node_of(c, inner)};
    VEC_PUSH(c->arena, rest, (Multiple){other.number, product_of(c->graph, factor, other.atom)});
    return written_out(c, rest, NULL);
}

// Terms that choose by one condition become one choice between two sums, in which more can cancel. Both take
// the constant term, since a sum that is near 1 would lose the digits of its distance from that.
static SumForm chosen_together(Canceller *c, SumForm form, int depth) {
    NodeMap counts = {.arena = c->arena};
    NodeId condition = NO_NODE;
    VEC_EACH (term, form) {
        const Node *node = graph_node(c->graph, term->atom);
        if (!term->atom || node->op != OP_SELECT) continue;
        node_map_set(&counts, node->operands[0], node_map_get(&counts, node->operands[0]) + 1);
        if (node_map_get(&counts, node->operands[0]) == FEWEST_SHARING) condition = node->operands[0];
    }
    if (!condition || depth >= DEEPEST) return form;
    SumForm rest = {0}, sides[2] = {0};
    VEC_EACH (term, form) {
        Node node = *graph_node(c->graph, term->atom);
        bool joins = !term->atom || (node.op == OP_SELECT && node.operands[0] == condition);
        if (!joins) VEC_PUSH(c->arena, rest, *term);
        for (int i = 0; joins && i < 2; i++)
            VEC_PUSH(c->arena, sides[i], (Multiple){term->number, node.operands[1 + i]});
    }
    NodeId values[2];
    for (int i = 0; i < 2; i++) values[i] = node_of(c, reduced(c, written_out(c, sides[i], NULL), depth + 1));
    VEC_PUSH(c->arena, rest,
             (Multiple){number_whole(1), graph_op(c->graph, OP_SELECT, condition, values[0], values[1])});
    return written_out(c, rest, NULL);
}

static SumForm reduced(Canceller *c, SumForm form, int depth) {
    form = chosen_together(c, form, depth);
    NodeMap tried = {.arena = c->arena};
    for (NodeId factor; depth < DEEPEST && (factor = commonest_factor(c, form, &tried));) {
        node_map_set(&tried, factor, 1);
        form = factored(c, form, factor, depth);
    }
    SumForm other = multiplied_out(c, form);
    return other.count < form.count ? other : form;
}

// ---- Unpacking

// A lattice's weights must be applied exactly. If unpacking is linear, that is cheaper once for each packed
// number than for each population, which then takes whole multiples.
static void scale_loads_first(Canceller *c, Kernel *kernel) {
    SumForm *forms = ARENA_NEW(c->arena, SumForm, kernel->stores.count);
    NodeMap divisors = {.arena = c->arena};
    for (int i = 0; i < kernel->stores.count; i++) {
        forms[i] = form_of(c, kernel->stores.items[i].value);
        VEC_EACH (term, forms[i]) {
            int64_t denominator = term->number.denominator,
                    divisor = most(node_map_get(&divisors, term->atom + 1), 1);
            if (!term->atom || graph_node(c->graph, term->atom)->op != OP_LOAD || denominator == 0 ||
                denominator > LARGEST_DIVISOR)
                return;
            divisor *= number_ratio(divisor, denominator).denominator;
            if (divisor > LARGEST_DIVISOR) return;
            node_map_set(&divisors, term->atom + 1, (int)divisor);
        }
    }
    for (int i = 0; i < kernel->stores.count; i++) {
        VEC_EACH (term, forms[i]) {
            int divisor = node_map_get(&divisors, term->atom + 1);
            NodeId scaled =
                scaled_exactly(c->graph, (Multiple){number_ratio(1, divisor), term->atom}, kernel->precision);
            *term = (Multiple){number_mul(term->number, number_whole(divisor)), scaled};
        }
        kernel->stores.items[i].value = node_of(c, forms[i]);
    }
}

// ---- A kernel

static NodeId cancel(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    Canceller *c = context;
    Multiple summands[2];
    NodeId rebuilt = graph_node(c->graph, id)->op == OP_GUARD ? id : graph_rebuild(c->graph, id, operands);
    if (!node_map_get(&c->is_closed, id) || !summands_of(c->graph, rebuilt, summands)) return rebuilt;
    int cancelled;
    SumForm whole = written_out(c, (SumForm){&(Multiple){number_whole(1), rebuilt}, 1, 1}, &cancelled);
    SumForm form = reduced(c, whole, 0);
    if (cancelled + whole.count - form.count >= FEWEST_CANCELLED) return node_of(c, form);
    Multiple *known = known_sum(c, whole);
    if (!known->atom) *known = (Multiple){constant_term(whole), rebuilt};
    return rebuilt;
}

void cancel_against_packing(Passes *passes, Kernel *kernel) {
    read_packed_numbers(passes, kernel);
    Canceller c = canceller_new(passes);
    NodeList roots = {0};
    VEC_EACH (store, kernel->stores) {
        const Array *target = &passes->program->arrays.items[store->array];
        if (target->is_packed || target->is_intermediate) VEC_PUSH(passes->scratch, roots, store->value);
    }
    if (roots.count == 0) return;
    NodeList nodes = plain_nodes(passes->graph, passes->scratch, roots.items, roots.count);
    if (nodes.count > MOST_NODES) return;
    mark_closed_sums(&c, roots, nodes);
    rewrite_kernel(passes, kernel, cancel, &c);
    const Array *first = &passes->program->arrays.items[kernel->stores.items[0].array];
    if (first->is_intermediate && first->bias != 0) scale_loads_first(&c, kernel);
}
