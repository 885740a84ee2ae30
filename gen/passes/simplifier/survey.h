// What the simplifier must know before it starts: which nodes are shifted copies of one another, and how each
// division is to be done. A guard counts as the load that it guards.
//
// A node's *anchor* is the least offset that it reads along each axis. Its *pattern* is its operation, with
// its operands' patterns and their anchors relative to its own. Two nodes have one pattern just if one is the
// other shifted: u[1] * v and u * v[-1] have one, with the anchors 0 and -1.
#pragma once

#include "gen/passes/pass.h"

enum { NO_ANCHOR = INT32_MAX }; // along an axis on which the node does not depend

// What a node has in common with its shifted copies.
typedef struct {
    int copies;
    // Each copy is simplified on its own and is opaque to its users, so that all get the same arithmetic.
    bool stands_alone;
    bool decides; // it is rounded or compared, so a division in it must be a true one
    int family;   // if it is a load, or only adds up loads of one array: their pattern
    NodeId example;
} Pattern;

typedef struct {
    int pattern;
    int anchor[MAX_AXES]; // the least offset read
    bool swapped;         // a commutative node whose second operand comes first in an order that shifts keep
    int uses;
} Occurrence;

typedef struct {
    const Graph *graph;
    NodeList nodes; // the cell-wise ones outside guards, in rising order
    NodeMap number_of;
    Occurrence *occurrences; // from 1, in the order of `nodes`
    VEC(Pattern) patterns;   // from 1
} ShiftSurvey;

ShiftSurvey survey_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count);

static inline Occurrence *survey_occurrence(const ShiftSurvey *survey, NodeId id) {
    return &survey->occurrences[node_map_get(&survey->number_of, id)];
}

// A scalar has pattern 0, where what is written means nothing.
static inline Pattern *survey_pattern(const ShiftSurvey *survey, NodeId id) {
    return &survey->patterns.items[survey_occurrence(survey, id)->pattern];
}

// How many operands the simplifier looks into.
static inline int open_operands(const Node *node) {
    return node->op == OP_GUARD || node->op == OP_AS_WRITTEN ? 0 : op_table[node->op].operands;
}
