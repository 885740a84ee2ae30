// What the simplifier must know before it starts: which nodes are shifted copies of one another, and how
// each division is to be done. A guard counts as the load that it guards.
#pragma once

#include "gen/passes/pass.h"

// What a node has in common with its shifted copies.
typedef struct {
    int copies;
    // Each copy is simplified on its own and is opaque to its users, so that all get the same arithmetic.
    bool stands_alone;
    bool decides; // it is rounded or compared, so a division in it must be a true one
    int family;   // if it is a load, or only adds up loads of one array: their shape
    NodeId example;
} Shape;

typedef struct {
    int shape;
    int anchor[MAX_AXES]; // the least offset read
    bool swapped;         // a commutative node whose second operand comes first in an order that shifts keep
    int uses;
} Place;

typedef struct {
    const Graph *graph;
    NodeList nodes; // the cell-wise ones outside guards, in rising order
    NodeMap number_of;
    Place *places;     // from 1, in the order of `nodes`
    VEC(Shape) shapes; // from 1
} Survey;

Survey survey_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count);

static inline Place *survey_place(const Survey *survey, NodeId id) {
    return &survey->places[node_map_get(&survey->number_of, id)];
}

// A scalar has shape 0, where what is written means nothing.
static inline Shape *survey_shape(const Survey *survey, NodeId id) {
    return &survey->shapes.items[survey_place(survey, id)->shape];
}

// How many operands the simplifier looks into.
static inline int open_operands(const Node *node) {
    return node->op == OP_GUARD || node->op == OP_AS_WRITTEN ? 0 : op_table[node->op].operands;
}
