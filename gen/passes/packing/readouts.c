// Reads a packed number itself where a sum of a cell's unpacked values only gives that number back. So a
// lattice's velocity takes four loads, and not ten and all of the unpacking.
//
// Packing what was unpacked gives the same numbers again. Each number that is a sum of the components thus
// makes a *relation*: a form that is zero in every cell. Gaussian elimination finds the multiples of those
// that leave a sum without any unpacked value, if there are such.
#include "gen/passes/packing/forms.h"

typedef struct {
    Canceller canceller;
    Program *program;
    int first_unpacked, components;
    Relations relations; // their pivots are unpacked values
} Reader;

static bool is_unpacked(const Reader *reader, NodeId atom) {
    const Node *node = graph_node(&reader->program->graph, atom);
    return atom && node_reads_array(node) && node->ref >= reader->first_unpacked &&
           node->ref < reader->first_unpacked + reader->components;
}

// The read of an array in the place where `read` reads.
static NodeId read_like(Graph *graph, NodeId read, int array) {
    Node node = *graph_node(graph, read);
    node.ref = array;
    node.name = NULL;
    return graph_intern(graph, node);
}

static void add_relation(Reader *reader, NodeId packing, int packed) {
    SumForm form = form_of(&reader->canceller, packing);
    VEC_EACH (term, form)
        if (term->atom && !is_unpacked(reader, term->atom)) return;
    VEC_PUSH(reader->canceller.arena, form,
             (Multiple){number_whole(-1), load_centre(reader->program, packed)});
    Relation relation = {.form = eliminated(&reader->canceller, reader->relations, form)};
    VEC_EACH (term, relation.form)
        if (is_unpacked(reader, term->atom)) relation.pivot = *term;
    if (relation.pivot.atom) VEC_PUSH(reader->canceller.arena, reader->relations, relation);
}

// Changes the terms that read where `place` does, if fewer packed numbers give the same.
static bool replace_at(const Reader *reader, SumForm *form, NodeId place) {
    const Canceller *c = &reader->canceller;
    SumForm here = {0}, rest = {0};
    VEC_EACH (term, *form) {
        int array = graph_node(c->graph, term->atom)->ref;
        if (is_unpacked(reader, term->atom) &&
            read_like(c->graph, term->atom, reader->first_unpacked) == place)
            VEC_PUSH(c->arena, here, (Multiple){term->number, load_centre(reader->program, array)});
        else
            VEC_PUSH(c->arena, rest, *term);
    }
    if (here.count < 2) return false;
    SumForm packed = eliminated(&reader->canceller, reader->relations, here);
    int loads = 0;
    VEC_EACH (term, packed) {
        if (is_unpacked(reader, term->atom) || !number_is_exact(term->number)) return false;
        if (term->atom) term->atom = read_like(c->graph, place, graph_node(c->graph, term->atom)->ref);
        loads += term->atom != NO_NODE;
        VEC_PUSH(c->arena, rest, *term);
    }
    if (loads < here.count) *form = rest;
    return loads < here.count;
}

static NodeId read_out(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    Reader *reader = context;
    Canceller *c = &reader->canceller;
    NodeId rebuilt = graph_rebuild(c->graph, id, operands);
    Multiple summands[2];
    if (!node_map_get(&c->is_closed, id) || !summands_of(c->graph, rebuilt, summands)) return rebuilt;
    SumForm whole = form_of(c, rebuilt), form = whole;
    NodeMap is_tried = {.arena = c->arena};
    bool has_changed = false;
    VEC_EACH (term, whole) {
        NodeId place = is_unpacked(reader, term->atom)
                           ? read_like(c->graph, term->atom, reader->first_unpacked)
                           : NO_NODE;
        if (!place || node_map_get(&is_tried, place)) continue;
        node_map_set(&is_tried, place, 1);
        has_changed |= replace_at(reader, &form, place);
    }
    return has_changed ? node_of(c, written_out(c, form, NULL)) : rebuilt;
}

static bool reads_field(const Reader *reader, NodeList nodes) {
    VEC_EACH (id, nodes)
        if (is_unpacked(reader, *id)) return true;
    return false;
}

static bool rules_read_field(const Reader *reader, NodeList nodes) {
    const Canceller *c = &reader->canceller;
    NodeList guards = {0};
    VEC_EACH (id, nodes)
        if (graph_node(c->graph, *id)->op == OP_GUARD) VEC_PUSH(c->arena, guards, *id);
    return reads_field(reader, graph_reachable(c->graph, c->arena, guards.items, guards.count));
}

// A sum under boundary rules stays as it is. Its twin in the cell itself must then stay too, or a flux would
// differ between the two cells that share it.
void read_packed_numbers(Passes *passes, Kernel *kernel) {
    Program *program = passes->program;
    VEC_EACH (packing, program->packings) {
        Reader reader = {canceller_new(passes), program,
                         .first_unpacked = program->kernels.items[packing->kernel].stores.items[0].array,
                         .components = packing->unpack.count};
        NodeList nodes = kernel_nodes(passes->graph, kernel, passes->scratch);
        if (!reads_field(&reader, nodes) || rules_read_field(&reader, nodes)) continue;
        for (int i = 0; i < packing->pack.count; i++)
            add_relation(&reader, packing->pack.items[i], packing->packed.first_array + i);
        mark_closed_sums(&reader.canceller, kernel_roots(kernel, passes->scratch), nodes);
        rewrite_kernel(passes, kernel, read_out, &reader);
    }
}
