// Resolving: from a formula and a place to a node of the Program's graph.
#pragma once

#include "core/base/interner.h"
#include "gen/evaluate/reads/place.h"

// A reduction that the statement needs before it can run.
typedef struct {
    Reduction reduction;
    NodeId where;
    int level;
    unsigned kept_axes;
    Precision precision;
    int round;              // 1 + the last round among the reductions that it needs itself
    NodeId point[MAX_AXES]; // if it is for a gather
    Trace trace;
    bool launched;
} PendingReduction;

// One statement's. Starts as resolver_new gives it.
typedef struct {
    Evaluator *ev;
    Graph *graph;
    Interner places;
    VEC(NodeMap *) memos; // by the number of the place, less 1
    NodeList stack;
    int blame[MAX_AXES]; // 1 + the trace of the innermost shift along each axis

    VEC(PendingReduction) reductions;
    NodeMap reduction_of_formula; // 1 + its number; -1 while it is being resolved
    NodeMap reduction_of_value;   // 1 + the number of the last one with this resolved value
    NodeMap slot_rounds, array_rounds;
    NodeMap choices; // by formula: the results of those that the plan makes, on the grid's own level
    int slots_used, arrays_used;
    VEC(int) streamed; // arrays
} Resolver;

Resolver *resolver_new(Evaluator *ev);
NodeId resolve(Resolver *r, NodeId formula, const Place *place);
// Resolves a kernel's `where`, and narrows the place to the cells that it leaves in.
NodeId resolve_where(Resolver *r, NodeId where, Place *place);
NodeId resolved_op(Resolver *r, Op op, NodeId a, NodeId b);
#define resolved_op(r, op, a, b) LAST_FIRST(resolved_op, b, r, op, a)
NodeId resolved_cells(Resolver *r, int level, int axis);

// What is worked out in each of several cells.
typedef NodeId CellReader(Resolver *r, int ref, const Place *place);

// In transfer.c:
// A scalar that is 1 if this halving along the axis meets an odd count, and otherwise 0.
NodeId cells_left_over(Resolver *r, int axis, int halving);
// The average over the children of the place's cell along these axes.
NodeId average_children(Resolver *r, CellReader *read, int ref, const Place *place, unsigned axes);
NodeId resolve_restrict(Resolver *r, NodeId formula, int level, const Place *place);
NodeId resolve_prolong(Resolver *r, NodeId formula, int level, const Place *place);

// In reads.c and links.c. Both give the value as the spec sees it, with guards for whatever lies beyond a
// face.
CellReader read_array, read_stream;
NodeId resolve_link_query(Resolver *r, const Deferred *query, NodeId operand, const Place *place);
// The stored value, with no guard.
NodeId plain_load(Resolver *r, int array, const Place *place);
NodeId to_stored(Resolver *r, int array, NodeId value);

// In derivative.c:
NodeId differentiate(Resolver *r, NodeId value, NodeId load);

// In reductions.c:
NodeId resolve_reduction(Resolver *r, NodeId formula, const Place *place);
void launch_reductions(Resolver *r);
// For a scalar `?:`, `and` or `or` with a reduction that it may not need: the plan branches around the
// launch. NO_NODE for any other choice. `condition` is resolved.
NodeId resolve_by_branching(Resolver *r, NodeId formula, NodeId condition, const Place *place);
