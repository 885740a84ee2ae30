// Adds to sums over links what the boundary rules give. A link that a rule takes has brought zero, since its
// source is blocked or lies beyond a face, so the rule's value is simply one more term.
//
// The terms for each face share one guard, and those for all masks another. A wall thus costs one unpacking
// of the cell's own numbers, however many links it cuts.
#include "gen/passes/packing/streaming.h"

// With more under one guard a rule is *costly*: a warp that meets it would hold its tile up for longer than
// the sums save. Far more warps meet a mask or a face along x than another face.
enum { MOST_WORK_AT_FACE = 1000, MOST_WORK_AT_MASK = 600, MOST_WORK_ALONG_X = 500 };

// What one link adds where a condition holds.
typedef struct {
    NodeId condition, value;
    int link;
    const char *rule;
} Addition;

typedef VEC(Addition) Additions;

static bool crosses(const Streaming *streaming, const StreamedLink *link, int axis) {
    return link->at[axis] != 0 && !streaming->passes->program->grid.periodic[axis];
}

static bool stays(const StreamedLink *link) {
    return link->at[0] == 0 && link->at[1] == 0 && link->at[2] == 0;
}

// A condition in a cell where `face` holds. For NO_NODE, in one from which the link crosses no face.
static NodeId assuming(const Streaming *streaming, const StreamedLink *link, NodeId face, NodeId condition) {
    Graph *graph = streaming->passes->graph;
    NodeMap images = {.arena = streaming->passes->scratch};
    if (face) node_map_set(&images, face, graph_truth(graph, true));
    for (int axis = 0; !face && axis < MAX_AXES; axis++)
        if (crosses(streaming, link, axis))
            node_map_set(&images, face_ahead(graph, axis, link->at[axis]), graph_truth(graph, false));
    return with_images(graph, &images, condition);
}

// What the link's rules give under that assumption, where one of them holds. NO_NODE if none can.
static NodeId rules_assuming(const Streaming *streaming, const StreamedLink *link, NodeId face, NodeId read) {
    Graph *graph = streaming->passes->graph;
    Node guard = *graph_node(graph, read);
    if (guard.op != OP_GUARD) return NO_NODE;
    NodeId condition = assuming(streaming, link, face, guard.operands[0]);
    if (condition == graph_truth(graph, true)) return guard.operands[1];
    NodeId later = rules_assuming(streaming, link, face, guard.operands[2]);
    if (condition == graph_truth(graph, false)) return later;
    return later ? graph_guard(graph, condition, guard.operands[1], later, guard.rule) : guard.operands[1];
}

// Whether any of the link's guards holds, under that assumption.
static NodeId is_cut(const Streaming *streaming, const StreamedLink *link, NodeId face) {
    Graph *graph = streaming->passes->graph;
    NodeId any = graph_truth(graph, false);
    for (Node guard = *graph_node(graph, link->read); guard.op == OP_GUARD;
         guard = *graph_node(graph, guard.operands[2]))
        any = binary(graph, OP_OR, any, assuming(streaming, link, face, guard.operands[0]));
    return any;
}

// The masks that a condition joins by `or`, in the cell itself. NO_NODE unless it reads just those, and all
// at the link's source.
static NodeId masks_at_source(const Streaming *streaming, const StreamedLink *link, NodeId condition) {
    Passes *passes = streaming->passes;
    NodeId at_centre = shifted(passes, condition, (int[]){-link->at[0], -link->at[1], -link->at[2]});
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, &at_centre, 1);
    NodeId any = graph_truth(passes->graph, false);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        if (node->op == OP_OR || *id == graph_truth(passes->graph, false)) continue;
        if (!is_centre_load(passes->program, node) ||
            passes->program->arrays.items[node->ref].level != streaming->kernel.level)
            return NO_NODE;
        any = binary(passes->graph, OP_OR, any, *id);
    }
    return any;
}

// Every link must be cut just where its source lies beyond a face or in the same masks.
bool find_blocked(Streaming *streaming) {
    Graph *graph = streaming->passes->graph;
    VEC_EACH (link, streaming->links) {
        if (stays(link)) continue;
        for (int axis = 0; axis < MAX_AXES; axis++)
            if (crosses(streaming, link, axis) &&
                is_cut(streaming, link, face_ahead(graph, axis, link->at[axis])) != graph_truth(graph, true))
                return false;
        NodeId blocked = masks_at_source(streaming, link, is_cut(streaming, link, NO_NODE));
        if (!blocked || (streaming->blocked && blocked != streaming->blocked)) return false;
        streaming->blocked = blocked;
    }
    return streaming->blocked;
}

// ---- What each link adds

static void add(const Streaming *streaming, Additions *additions, Addition addition) {
    Graph *graph = streaming->passes->graph;
    if (addition.condition != graph_truth(graph, false) && !is_zero(graph, addition.value))
        VEC_PUSH(streaming->passes->scratch, *additions, addition);
}

// The title of the link's rule for a face, or for NO_NODE that of its first mask.
static const char *title_of(const Streaming *streaming, const StreamedLink *link, NodeId face) {
    Graph *graph = streaming->passes->graph;
    for (Node guard = *graph_node(graph, link->read); guard.op == OP_GUARD;
         guard = *graph_node(graph, guard.operands[2])) {
        NodeId holds = assuming(streaming, link, face, guard.operands[0]);
        if (face ? holds == graph_truth(graph, true) : holds != graph_truth(graph, false)) return guard.rule;
    }
    return NULL;
}

// A link through an edge is added with the first of its faces.
static void add_link(const Streaming *streaming, Additions *additions, int number) {
    Graph *graph = streaming->passes->graph;
    const StreamedLink *link = &streaming->links.items[number];
    NodeId beyond = graph_truth(graph, false),
           masked = shifted(streaming->passes, streaming->blocked, link->at);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!crosses(streaming, link, axis)) continue;
        NodeId face = face_ahead(graph, axis, link->at[axis]);
        NodeId value = rules_assuming(streaming, link, face, link->read);
        add(streaming, additions,
            (Addition){face, graph_op(graph, OP_SELECT, beyond, graph_real(graph, 0), value), number,
                       title_of(streaming, link, face)});
        beyond = binary(graph, OP_OR, beyond, face);
        masked = graph_guard(graph, face, graph_truth(graph, false), masked, "a mask is false beyond a face");
    }
    if (masked == graph_truth(graph, false)) return;
    add(streaming, additions,
        (Addition){masked, rules_assuming(streaming, link, NO_NODE, link->read), number,
                   title_of(streaming, link, NO_NODE)});
}

// A blocked cell has not even sent itself what stays. Any rules for that add to what it is so far.
static void add_what_stays(Streaming *streaming, Additions *additions, int number) {
    Canceller *c = &streaming->canceller;
    NodeId read = streaming->links.items[number].read;
    for (Node guard; (guard = *graph_node(c->graph, read)).op == OP_GUARD; read = guard.operands[2]) {
        NodeId gain = node_of(c, form_of(c, binary(c->graph, OP_SUB, guard.operands[1], guard.operands[2])));
        add(streaming, additions, (Addition){guard.operands[0], gain, number, guard.rule});
    }
    add(streaming, additions,
        (Addition){streaming->blocked, read, number, "a solid cell keeps what is at rest"});
}

// In a branch of its own, each inner guard would unpack the cell again.
static NodeId guard_to_select(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    Graph *graph = context;
    if (graph_node(graph, id)->op != OP_GUARD) return graph_rebuild(graph, id, operands);
    return graph_op(graph, OP_SELECT, operands[0], operands[1], operands[2]);
}

// Each is simplified as the rule of a guard, and so by itself.
static void simplify_values(const Streaming *streaming, Additions additions) {
    Passes *passes = streaming->passes;
    Kernel rules = {.precision = streaming->kernel.precision};
    VEC_EACH (addition, additions)
        VEC_PUSH(passes->scratch, rules.stores,
                 (Store){streaming->packing->packed.first_array,
                         .value = graph_guard(passes->graph, addition->condition, addition->value,
                                              graph_real(passes->graph, 0), addition->rule)});
    simplify_kernel(passes, &rules);
    VEC_EACH (store, rules.stores)
        if (graph_node(passes->graph, store->value)->op == OP_GUARD)
            store->value = graph_node(passes->graph, store->value)->operands[1];
    rewrite_kernel(passes, &rules, guard_to_select, passes->graph);
    for (int i = 0; i < additions.count; i++) additions.items[i].value = rules.stores.items[i].value;
}

// ---- Adding them

// Each neighbour that they read must be unpacked anew, which takes about what the first part does.
static int work_of(const Streaming *streaming, NodeList values) {
    Passes *passes = streaming->passes;
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, values.items, values.count);
    NodeMap cells = {.arena = passes->scratch};
    VEC_EACH (id, nodes) {
        Node node = *graph_node(passes->graph, *id);
        if (!node_reads_array(&node) || !passes->program->arrays.items[node.ref].is_intermediate ||
            is_centre_load(passes->program, &node))
            continue;
        node.ref = streaming->first_unpacked;
        node_map_set(&cells, graph_intern(passes->graph, node), 1);
    }
    const Kernel *first = &streaming->kernel.partial_sums[FOR_Y];
    return nodes.count + cells.count * kernel_nodes(passes->graph, first, passes->scratch).count;
}

// No two cells of a face along x share a cache line, so doing them anew pays only if unpacking is cheap.
// Otherwise a costly rule there must find its neighbours unpacked, and the sums do not suit the kernel.
static bool note_cost(Streaming *streaming, NodeId face, int work) {
    const Node *at = graph_node(streaming->passes->graph, face);
    int most_work = face ? MOST_WORK_AT_FACE : MOST_WORK_AT_MASK;
    if (face && at->axis == 0) {
        if (!unpacks_cheaply(streaming->passes, &streaming->kernel)) return work <= most_work;
        most_work = MOST_WORK_ALONG_X;
    }
    if (work > most_work)
        streaming->kernel.costly_rules |= face ? face_rules(at->axis, at->high) : MASK_RULES;
    return true;
}

// Adds, under one guard, those that have this condition. For NO_NODE those are the ones that no face decides.
static bool add_under_guard(Streaming *streaming, Additions additions, NodeId face) {
    Canceller *c = &streaming->canceller;
    Graph *graph = c->graph;
    SumForm *forms = ARENA_NEW(c->arena, SumForm, streaming->sums.count);
    NodeId any = graph_truth(graph, false), zero = graph_real(graph, 0);
    NodeMap is_joined = {.arena = c->arena};
    NodeList values = {0};
    const char *rule = NULL;
    VEC_EACH (addition, additions) {
        if (face ? addition->condition != face : graph_node(graph, addition->condition)->op == OP_AT_FACE)
            continue;
        if (!node_map_get(&is_joined, addition->condition))
            any = binary(graph, OP_OR, any, addition->condition);
        node_map_set(&is_joined, addition->condition, 1);
        if (!rule) rule = addition->rule;
        NodeId value =
            face ? addition->value : graph_op(graph, OP_SELECT, addition->condition, addition->value, zero);
        VEC_PUSH(c->arena, values, value);
        for (int i = 0; i < streaming->sums.count; i++)
            add_multiple(
                c, &forms[i],
                (Multiple){number_whole(streaming->sums.items[i].coefficients[addition->link]), value});
    }
    if (!note_cost(streaming, face, work_of(streaming, values))) return false;
    for (int i = 0; i < streaming->sums.count; i++)
        if (forms[i].count)
            add_multiple(c, &forms[i], (Multiple){number_whole(1), streaming->sums.items[i].value});
    if (!share_multiples(c, forms, streaming->sums.count)) return false;
    for (int i = 0; i < streaming->sums.count; i++) {
        NodeId *sum = &streaming->sums.items[i].value;
        if (forms[i].count)
            *sum =
                graph_guard(graph, any, scaled_exactly(graph, forms[i].items[0], streaming->kernel.precision),
                            *sum, rule);
    }
    return true;
}

bool add_cut_links(Streaming *streaming) {
    Graph *graph = streaming->passes->graph;
    Additions additions = {0};
    for (int i = 0; i < streaming->links.count; i++)
        if (stays(&streaming->links.items[i]))
            add_what_stays(streaming, &additions, i);
        else
            add_link(streaming, &additions, i);
    simplify_values(streaming, additions);
    NodeMap is_added = {.arena = streaming->passes->scratch};
    VEC_EACH (addition, additions) {
        if (graph_node(graph, addition->condition)->op != OP_AT_FACE ||
            node_map_get(&is_added, addition->condition))
            continue;
        node_map_set(&is_added, addition->condition, 1);
        if (!add_under_guard(streaming, additions, addition->condition)) return false;
    }
    return add_under_guard(streaming, additions, NO_NODE);
}
