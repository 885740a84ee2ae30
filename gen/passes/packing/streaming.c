// Adds up what a kernel takes from its neighbours in a packed field axis by axis, as *partial sums*.
//
// A *link* is a read of one component in one neighbour. A collision that a packing suits needs few sums of
// its links: those with the coefficients 1, x, x y and so on, where (x, y, z) is the link's offset. Each
// closed sum of the kernel is written in those, which axes.c works out as if no link were cut. Blocked cells
// and those beyond a face send zeros, so cut_links.c has only to add what the rules give.
//
// This changes how results round, and so it is the same for every device.
#include "gen/passes/packing/streaming.h"

#include <stdlib.h>
#include <string.h>

enum { MONOMIALS = 27, HIGHEST_DEGREE = 2 * MAX_AXES, MOST_OTHER_LOADS = 20 };

// ---- Links

// The load under any guards, if it is of the unpacked field; else NULL.
static const Node *unpacked_load(const Streaming *streaming, NodeId id) {
    const Graph *graph = streaming->passes->graph;
    const Node *node = graph_node(graph, guard_plain(graph, id));
    int component = node->ref - streaming->first_unpacked;
    return node_reads_array(node) && component >= 0 && component < streaming->packing->unpack.count ? node
                                                                                                    : NULL;
}

static NodeList nodes_where_no_rule_holds(const Streaming *streaming) {
    NodeList roots = kernel_roots(&streaming->kernel, streaming->passes->scratch);
    return plain_nodes(streaming->passes->graph, streaming->passes->scratch, roots.items, roots.count);
}

static const StreamedLink *link_with(const Streaming *streaming, NodeId read) {
    VEC_EACH (link, streaming->links)
        if (link->read == read) return link;
    return NULL;
}

// A component that comes from a neighbour may also be read in the cell itself, but that is no link.
static bool add_link(Streaming *streaming, NodeId read, bool at_centre) {
    const Program *program = streaming->passes->program;
    const Node *load = unpacked_load(streaming, read);
    if (!load || is_centre_load(program, load) != at_centre || link_with(streaming, read)) return true;
    StreamedLink link = {read, .component = load->ref - streaming->first_unpacked};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        link.at[axis] = load->at[axis].offset;
        if (!is_stencil_load(program, load) || abs(link.at[axis]) > 1) return false;
    }
    VEC_EACH (other, streaming->links)
        if (at_centre && other->component == link.component) return true;
    VEC_EACH (other, streaming->links)
        if (memcmp(other->at, link.at, sizeof link.at) == 0) return false;
    VEC_PUSH(streaming->passes->scratch, streaming->links, link);
    return true;
}

static bool find_links(Streaming *streaming, NodeList nodes) {
    for (int at_centre = 0; at_centre < 2; at_centre++)
        VEC_EACH (id, nodes) {
            const Node *node = graph_node(streaming->passes->graph, *id);
            for (int i = 0; node->op != OP_GUARD && i < op_table[node->op].operands; i++)
                if (!add_link(streaming, node->operands[i], at_centre)) return false;
        }
    return true;
}

// ---- Sums

// A monomial's number has a digit to the base 3 for the power of each axis.
static int monomial_at(int monomial, const int at[MAX_AXES]) {
    int value = 1;
    for (int axis = 0; axis < MAX_AXES; axis++, monomial /= 3)
        for (int power = 0; power < monomial % 3; power++) value *= at[axis];
    return value;
}

// It stands for a monomial's sum in forms that have nothing else but links.
static NodeId unknown(const Streaming *streaming, int monomial) {
    return graph_intern(streaming->passes->graph, (Node){OP_SLOT, TYPE_REAL, .ref = monomial});
}

// Those of low degree come first, so that no sum is written with a higher one than it needs.
static Relations relate_monomials(const Streaming *streaming) {
    const Canceller *c = &streaming->canceller;
    Relations relations = {0};
    for (int degree = 0; degree <= HIGHEST_DEGREE; degree++)
        for (int monomial = 0; monomial < MONOMIALS; monomial++) {
            if (monomial % 3 + monomial / 3 % 3 + monomial / 9 != degree) continue;
            SumForm terms = {0};
            VEC_PUSH(c->arena, terms, (Multiple){number_whole(-1), unknown(streaming, monomial)});
            VEC_EACH (link, streaming->links)
                VEC_PUSH(c->arena, terms,
                         (Multiple){number_whole(monomial_at(monomial, link->at)), link->read});
            Relation relation = {.form = eliminated(c, relations, terms)};
            VEC_EACH (term, relation.form)
                if (link_with(streaming, term->atom)) relation.pivot = *term;
            if (relation.pivot.atom) VEC_PUSH(c->arena, relations, relation);
        }
    return relations;
}

typedef struct {
    Streaming *streaming;
    Relations relations;
    int sum_of[MONOMIALS]; // 1 + its place among the sums, or 0
    NodeMap has_links;     // by the sums so far
} SumWriter;

// What a node's links come to, in unknowns. Its other terms go to `rest`.
static SumForm in_monomials(const SumWriter *writer, NodeId id, SumForm *rest) {
    const Canceller *c = &writer->streaming->canceller;
    SumForm form = form_of(c, id), links = {0};
    VEC_EACH (term, form) {
        SumForm *side = link_with(writer->streaming, term->atom) ? &links : rest;
        VEC_PUSH(c->arena, *side, *term);
    }
    return eliminated(c, writer->relations, links);
}

// With as many sums as links there would be no less to exchange.
static bool find_sums(SumWriter *writer, NodeList nodes) {
    Streaming *streaming = writer->streaming;
    const Canceller *c = &streaming->canceller;
    bool is_used[MONOMIALS] = {0};
    VEC_EACH (id, nodes) {
        if (!node_map_get(&c->is_closed, *id)) continue;
        SumForm form = in_monomials(writer, *id, &(SumForm){0});
        VEC_EACH (term, form)
            if (!number_is_exact(term->number)) return false;
        VEC_EACH (term, form) is_used[graph_node(c->graph, term->atom)->ref] = true;
    }
    for (int monomial = 0; monomial < MONOMIALS; monomial++) {
        if (!is_used[monomial]) continue;
        LinkSum sum = {.coefficients = ARENA_NEW(c->arena, int, streaming->links.count)};
        for (int i = 0; i < streaming->links.count; i++)
            sum.coefficients[i] = monomial_at(monomial, streaming->links.items[i].at);
        VEC_PUSH(c->arena, streaming->sums, sum);
        writer->sum_of[monomial] = streaming->sums.count;
    }
    return streaming->sums.count > 0 && 3 * streaming->sums.count <= 2 * streaming->links.count;
}

static NodeId use_sums(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    SumWriter *writer = context;
    Canceller *c = &writer->streaming->canceller;
    if (graph_node(c->graph, id)->op == OP_GUARD) return id;
    NodeId rebuilt = graph_rebuild(c->graph, id, operands);
    Multiple summands[2];
    bool has_links = false; // even if they cancel
    for (int i = summands_of(c->graph, rebuilt, summands) - 1; i >= 0; i--)
        has_links |= link_with(writer->streaming, summands[i].atom) ||
                     node_map_get(&writer->has_links, summands[i].atom);
    node_map_set(&writer->has_links, rebuilt, has_links);
    if (!node_map_get(&c->is_closed, id) || !has_links) return rebuilt;
    SumForm terms = {0}, form = in_monomials(writer, rebuilt, &terms);
    VEC_EACH (term, form) {
        int place =
            number_is_exact(term->number) ? writer->sum_of[graph_node(c->graph, term->atom)->ref] - 1 : -1;
        // Folding can merge two closed sums into one that needs another monomial.
        if (place < 0) return rebuilt;
        VEC_PUSH(c->arena, terms, (Multiple){term->number, writer->streaming->sums.items[place].value});
    }
    return node_of(c, written_out(c, terms, NULL));
}

// A link may have escaped the sums, or the last part load too much else for a thread to have two cells.
static bool reads_little_else(const Streaming *streaming) {
    NodeList nodes = nodes_where_no_rule_holds(streaming);
    int loads = 0;
    VEC_EACH (id, nodes) {
        const Node *load = unpacked_load(streaming, *id);
        if (load && !is_centre_load(streaming->passes->program, load)) return false;
        loads += !load && node_reads_array(graph_node(streaming->passes->graph, *id));
    }
    return loads <= MOST_OTHER_LOADS;
}

static bool rewrite(Streaming *streaming) {
    Passes *passes = streaming->passes;
    NodeList nodes = nodes_where_no_rule_holds(streaming), open = {0};
    if (!find_links(streaming, nodes) || !find_blocked(streaming)) return false;
    VEC_EACH (id, nodes)
        if (graph_node(passes->graph, *id)->op != OP_GUARD) VEC_PUSH(passes->scratch, open, *id);
    mark_closed_sums(&streaming->canceller, kernel_roots(&streaming->kernel, passes->scratch), open);
    SumWriter writer = {streaming, .relations = relate_monomials(streaming),
                        .has_links.arena = passes->scratch};
    if (!find_sums(&writer, open) || !add_up_by_axes(streaming) || !add_cut_links(streaming)) return false;
    NodeList reads = {0};
    VEC_EACH (link, streaming->links) VEC_PUSH(passes->scratch, reads, link->read);
    VEC_EACH (sum, streaming->sums) sum->value = sum_as_written(passes, sum->value, reads, sum->coefficients);
    rewrite_kernel(passes, &streaming->kernel, use_sums, &writer);
    return reads_little_else(streaming);
}

void add_partial_sums(Passes *passes, Kernel *kernel) {
    Program *program = passes->program;
    const bool *is_shared = program->grid.dims == MAX_AXES ? packings_to_share(passes, kernel) : NULL;
    if (!is_shared) return;
    Streaming streaming = {passes, canceller_new(passes), .kernel = copy_of_kernel(passes->arena, kernel)};
    for (int i = 0; i < program->packings.count; i++) {
        if (is_shared[i] && streaming.packing) return;
        if (is_shared[i]) streaming.packing = &program->packings.items[i];
    }
    if (!streaming.packing) return;
    streaming.first_unpacked = program->kernels.items[streaming.packing->kernel].stores.items[0].array;
    int arrays = program->arrays.count;
    if (rewrite(&streaming))
        *kernel = streaming.kernel;
    else
        program->arrays.count = arrays;
}
