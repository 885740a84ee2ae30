// Sums written out, so that their terms can cancel.
//
// A *form* is a sum of exact multiples of *atoms*, which are the nodes that are no sums or constant
// multiples. A sum is *closed* if something other than a sum uses it.
#pragma once

#include "core/base/interner.h"
#include "gen/passes/pass.h"

typedef struct {
    Number number;
    NodeId atom; // NO_NODE for a constant term
} Multiple;

// Once tidy, its atoms rise and none has the number 0.
typedef VEC(Multiple) SumForm;

typedef struct {
    Graph *graph;
    Arena *arena;
    NodeMap is_closed;  // by the node as it was
    Interner forms;     // of the closed sums so far, less their constant terms
    VEC(Multiple) sums; // by those numbers: the node, and its constant term
} Canceller;

Canceller canceller_new(Passes *passes);
void mark_closed_sums(Canceller *c, NodeList roots, NodeList nodes);

// The one or two multiples that the node adds up; none for an atom.
int summands_of(const Graph *graph, NodeId id, Multiple summands[2]);
// The tidy form of a sum of multiples of any nodes. `cancelled` counts the atoms that drop out.
SumForm written_out(const Canceller *c, SumForm terms, int *cancelled);
SumForm form_of(const Canceller *c, NodeId id);
Number constant_term(SumForm form);
// The sum with this form, constant terms aside, as it was first met. Its atom is NO_NODE the first time.
Multiple *known_sum(Canceller *c, SumForm form);
NodeId node_of(Canceller *c, SumForm form);

Number coefficient_in(SumForm form, NodeId atom);
// A multiple with no rounded constant, which the simplifier leaves alone.
NodeId scaled_exactly(Graph *graph, Multiple term, Precision precision);

// A form that is zero, and so can take its pivot out of others. No later relation has that atom.
typedef struct {
    SumForm form;
    Multiple pivot;
} Relation;

typedef VEC(Relation) Relations;

// The tidy form that has none of the pivots.
SumForm eliminated(const Canceller *c, Relations relations, SumForm form);

// In multiples.c, where any node is an atom and forms need not be tidy.
void add_multiple(const Canceller *c, SumForm *form, Multiple term);
// Adds up each form that has terms, and leaves it with one. False if that would take a rounded constant, or
// if a form cancels.
bool share_multiples(const Canceller *c, SumForm *forms, int count);

// In readouts.c.
void read_packed_numbers(Passes *passes, Kernel *kernel);
