// A hash-consed graph of scalar operations. One graph holds all of a program's kernels and scalars.
// Operands always have smaller ids than their users, so rising order is an order of evaluation.
#pragma once

#include "core/base/arena.h"
#include "core/base/integer.h"
#include "core/base/number.h"
#include "core/ir/op.h"

enum { MAX_AXES = 3 };

typedef int32_t NodeId;
enum { NO_NODE = 0 };
typedef VEC(NodeId) NodeList;

// From the kernel's cell index i along an axis to floor((scale * i + offset) / divisor).
// A stencil is {1, offset, 1}. Along an axis that the grid or the array lacks it is {0, 0, 1}.
typedef struct {
    int32_t scale, offset, divisor;
} AxisMap;

static inline int64_t map_index(AxisMap map, int64_t index) {
    int64_t scaled = map.scale * index + map.offset;
    return map.divisor == 1 ? scaled : floor_div(scaled, map.divisor);
}

// What an operation does not use stays zero. The indices of an OP_FETCH or OP_RANDOM are ints, or reals that
// are rounded to ints. Each of a fetch wraps on a periodic axis, and is otherwise brought to the nearest
// cell.
typedef struct {
    Op op;
    Type type;
    NodeId operands[MAX_OPERANDS];
    int32_t ref;    // LOAD, FETCH: array. SLOT: slot. ARGUMENT: its number. TABLE: table. AT_FACE: distance
    int32_t axis;   // CELLS, INDEX, AT_FACE. IN_RANGE: 1 + the grid's axis, if the index is a cell's
    int32_t level;  // CELLS, INDEX, RANDOM
    bool high;      // AT_FACE: true where i == cells - 1 - distance, rather than i == distance
    bool is_coarse; // RANDOM: see op_coarse_random
    AxisMap at[MAX_AXES]; // LOAD; INDEX, for its own axis
    Number number;        // CONST. ARGUMENT: its scalar's id, so that other kernels' keep their names

    // No part of a node's identity:
    bool cell_wise;   // worked out by graph_intern: it depends on the cell, or on an OP_ARGUMENT
    const char *name; // the spec's name for it, if any, for generated code and messages
    const char *rule; // GUARD: the boundary rule and its place in the spec, for generated code
    int32_t site;     // of those that can stop the run: where to report a bad value
} Node;

// Starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    VEC(Node) nodes; // the first is a placeholder for NO_NODE
    NodeId *buckets;
    int bucket_count;
} Graph;

// The pointer stays readable while nodes are added, though it may then point to an old copy.
static inline const Node *graph_node(const Graph *graph, NodeId id) {
    return &graph->nodes.items[id];
}

static inline bool node_reads_array(const Node *node) {
    return node->op == OP_LOAD || node->op == OP_FETCH;
}

// The one node equal to this one, exactly as given.
NodeId graph_intern(Graph *graph, Node node);

NodeId graph_const(Graph *graph, Type type, Number number);
NodeId graph_real(Graph *graph, int64_t whole);
NodeId graph_truth(Graph *graph, bool truth);

// The order in which nodes are made bears on rounding and on generated text, but C leaves the order of a
// call's arguments to its compiler. These macros call function(..., last) with the nodes made from last to
// first.
#define LAST_FIRST(function, last, ...)                                                                      \
    LAST_FIRST_AS(NUMBERED(node_, __COUNTER__), last, function, __VA_ARGS__)
#define LAST_TWO_FIRST(function, next, last, ...)                                                            \
    LAST_TWO_FIRST_AS(NUMBERED(node_, __COUNTER__), NUMBERED(node_, __COUNTER__), function, next, last,      \
                      __VA_ARGS__)
#define LAST_FIRST_AS(name, last, function, ...)                                                             \
    __extension__({                                                                                          \
        const NodeId name = (last);                                                                          \
        (function)(__VA_ARGS__, name);                                                                       \
    })
#define LAST_TWO_FIRST_AS(second, third, function, next, last, ...)                                          \
    __extension__({                                                                                          \
        const NodeId third = (last), second = (next);                                                        \
        (function)(__VA_ARGS__, second, third);                                                              \
    })
#define NUMBERED(stem, number) JOINED(stem, number)
#define JOINED(stem, number) stem##number

// Works out the type, folds constants (exactly where it can) and drops identities: x + 0, x * 1, x * 0,
// a constant condition. Unused operands are NO_NODE.
NodeId graph_op(Graph *graph, Op op, NodeId a, NodeId b, NodeId c);
#define graph_op(graph, op, a, b, c) LAST_TWO_FIRST(graph_op, b, c, graph, op, a)
// The same for OP_GUARD. `rule` says what it stands for.
NodeId graph_guard(Graph *graph, NodeId condition, NodeId value, NodeId otherwise, const char *rule);
// The value where none of a chain of guards holds.
NodeId guard_plain(const Graph *graph, NodeId id);
// `node` with other operands, folded as by graph_op.
NodeId graph_rebuild(Graph *graph, NodeId node, const NodeId operands[MAX_OPERANDS]);
// Keeps the first name that a node is given.
void graph_set_name(Graph *graph, NodeId id, const char *name);

// Into rising order.
void nodes_sort(NodeList nodes);
// Every node that the roots need, in rising order. Roots that are NO_NODE are passed over.
NodeList graph_reachable(const Graph *graph, Arena *arena, const NodeId *roots, int root_count);
// The cell-wise nodes that the roots need where no guard holds, in no special order.
NodeList plain_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count);
