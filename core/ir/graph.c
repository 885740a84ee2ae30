// Interning nodes, and walking a graph. Folding is in fold.c.
#include "core/ir/graph.h"

#include "core/ir/node_map.h"

#include <stdlib.h>
#include <string.h>

static uint64_t stir(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

static uint32_t hash_of(const Node *node) {
    uint64_t hash;
    memcpy(&hash, &node->number.value, sizeof hash);
    hash = stir(hash >> 32 ^ hash, node->op + 256U * node->type);
    for (int i = 0; i < MAX_OPERANDS; i++) hash = stir(hash, (uint64_t)node->operands[i]);
    hash = stir(hash, (uint64_t)node->ref * 64 + (uint64_t)node->level * 8 + node->axis * 2 + node->high);
    for (int axis = 0; axis < MAX_AXES; axis++) hash = stir(hash, (uint64_t)node->at[axis].offset);
    return (uint32_t)hash;
}

static bool same_node(const Node *a, const Node *b) {
    return a->op == b->op && a->type == b->type && a->ref == b->ref && a->axis == b->axis &&
           a->level == b->level && a->high == b->high && a->is_coarse == b->is_coarse &&
           number_same(a->number, b->number) && memcmp(a->operands, b->operands, sizeof a->operands) == 0 &&
           memcmp(a->at, b->at, sizeof a->at) == 0;
}

// The bucket that holds the node, or the empty one where it belongs.
static NodeId *bucket_for(const Graph *graph, const Node *node) {
    uint32_t mask = (uint32_t)graph->bucket_count - 1;
    uint32_t at = hash_of(node) & mask;
    while (graph->buckets[at] != NO_NODE && !same_node(graph_node(graph, graph->buckets[at]), node))
        at = (at + 1) & mask;
    return &graph->buckets[at];
}

static void rehash(Graph *graph) {
    graph->bucket_count = graph->bucket_count ? 2 * graph->bucket_count : 1024;
    graph->buckets = ARENA_NEW(graph->arena, NodeId, graph->bucket_count);
    for (NodeId id = 1; id < graph->nodes.count; id++) *bucket_for(graph, graph_node(graph, id)) = id;
}

static bool depends_on_cell(const Graph *graph, const Node *node) {
    if (node->op == OP_RANDOM || node->op == OP_FETCH) return true;
    if (op_table[node->op].operands == 0)
        return node->op != OP_CONST && node->op != OP_SLOT && node->op != OP_CELLS;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (graph_node(graph, node->operands[i])->cell_wise) return true;
    return false;
}

NodeId graph_intern(Graph *graph, Node node) {
    if (graph->nodes.count == 0) VEC_PUSH(graph->arena, graph->nodes, (Node){.op = OP_CONST});
    if (2 * graph->nodes.count >= graph->bucket_count) rehash(graph);
    NodeId *bucket = bucket_for(graph, &node);
    if (*bucket == NO_NODE) {
        node.cell_wise = depends_on_cell(graph, &node);
        VEC_PUSH(graph->arena, graph->nodes, node);
        *bucket = graph->nodes.count - 1;
    }
    return *bucket;
}

NodeId graph_const(Graph *graph, Type type, Number number) {
    return graph_intern(graph, (Node){.op = OP_CONST, .type = type, .number = number});
}

NodeId graph_real(Graph *graph, int64_t whole) {
    return graph_const(graph, TYPE_REAL, number_whole(whole));
}

NodeId graph_truth(Graph *graph, bool truth) {
    return graph_const(graph, TYPE_TRUTH, number_whole(truth));
}

void graph_set_name(Graph *graph, NodeId id, const char *name) {
    Node *node = &graph->nodes.items[id];
    if (!node->name && node->op != OP_CONST) node->name = name;
}

static int compare_ids(const void *a, const void *b) {
    return *(const NodeId *)a - *(const NodeId *)b;
}

void nodes_sort(NodeList nodes) {
    if (nodes.count) qsort(nodes.items, (size_t)nodes.count, sizeof(NodeId), compare_ids);
}

static void visit(const Graph *graph, NodeList *found, NodeMap *seen, NodeId id, bool only_plain) {
    if (id == NO_NODE || (only_plain && !graph_node(graph, id)->cell_wise) || node_map_get(seen, id)) return;
    node_map_set(seen, id, 1);
    VEC_PUSH(seen->arena, *found, id);
}

static NodeList walk(const Graph *graph, Arena *arena, const NodeId *roots, int root_count, bool only_plain) {
    NodeList found = {0};
    NodeMap seen = {.arena = arena};
    for (int i = 0; i < root_count; i++) visit(graph, &found, &seen, roots[i], only_plain);
    for (int next = 0; next < found.count; next++) {
        const Node *node = graph_node(graph, found.items[next]);
        if (only_plain && node->op == OP_AS_WRITTEN) continue;
        for (int i = only_plain && node->op == OP_GUARD ? 2 : 0; i < MAX_OPERANDS; i++)
            visit(graph, &found, &seen, node->operands[i], only_plain);
    }
    return found;
}

NodeList plain_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count) {
    return walk(graph, arena, roots, root_count, true);
}

NodeList graph_reachable(const Graph *graph, Arena *arena, const NodeId *roots, int root_count) {
    NodeList found = walk(graph, arena, roots, root_count, false);
    nodes_sort(found);
    return found;
}

NodeId guard_plain(const Graph *graph, NodeId id) {
    while (graph_node(graph, id)->op == OP_GUARD) id = graph_node(graph, id)->operands[2];
    return id;
}
