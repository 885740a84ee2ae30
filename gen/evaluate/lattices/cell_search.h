// Decides whether any cell can meet a condition, which is a truth of the Program's graph.
//
// A condition is logic of atoms: masks and comparisons. They count as independent, except for a comparison
// and its opposite, and for comparisons of one index with numbers.
#pragma once

#include "gen/evaluate/evaluator.h"

typedef struct {
    Evaluator *ev;
    Graph *graph;
    int *last_write;    // by array: 1 + the last instruction that writes it, or 0
    NodeId *definition; // by array: what that one assigns, if it assigns every cell
    NodeMap never;      // the truths that no cell can have
} CellSearch;

// Call when all assignments are known.
CellSearch cell_search_new(Evaluator *ev);
// Tells whether some cell may have the truth whatever the scalars are. Those hold all cells back alike.
bool cell_search_may_hold(CellSearch *search, NodeId truth);
// What is left of the truth once an atom is settled.
NodeId cell_search_assuming(const CellSearch *search, NodeId truth, NodeId atom, bool holds);
// The truth with the formula in place of the field or mask that was assigned last; NO_NODE if none has one.
NodeId cell_search_expand(const CellSearch *search, NodeId truth);
