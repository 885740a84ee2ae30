// The simplifier's normal form: sums of terms, each a coefficient times an interned item.
// Items are numbered as they are first met, in an order that shifting an expression does not change.
#pragma once

#include "gen/passes/interner.h"
#include "gen/passes/pass.h"

// Longer sums and products are cut up, which bounds the work on each.
enum { MAX_TERMS = 160, MAX_FACTORS = 16 };

enum { ONE = 0 }; // the item of a term that is all coefficient

// number * scalar * item
typedef struct {
    Number number;
    NodeId scalar; // NO_NODE for 1
    int item;
    bool is_private; // nothing else uses the item, so it may be taken apart
} Term;

// In the order in which they are to be added.
typedef VEC(Term) Sum;

typedef enum { ITEM_LEAF, ITEM_SUM, ITEM_PRODUCT, ITEM_OPERATION } ItemKind;

typedef struct {
    ItemKind kind;
    Op op;       // of an operation; OP_SUB is a difference, which is exactly zero on a constant
    NodeId node; // a leaf; for OP_RANDOM, a node of the same level
    Sum parts;   // terms, factors or operands
    const char *name;
    bool is_flipped; // a sum that is the negative of its key

    // For a leaf, and for a sum of leaves of one shape with constant weights:
    int family; // that shape, else 0
    int leaves;
    double weight;
} Item;

// Rewrites that pay only in some expressions, and are therefore tried.
typedef enum {
    TACTIC_KEEP_SCALED = 1,  // a shared s x is worked out once, rather than s joining each user's coefficient
    TACTIC_DEFER_HALVES = 2, // a / 2 + s b + 1 = (a + 2 s b + 2) / 2, and likewise for any power of two
    TACTIC_SPREAD_FACTOR = 4, // r (2 a + 3 b) = 2 r a + 3 r b, for a cell-wise r
    TACTIC_OPEN_PAIRS = 8,    // two shared sums that are added are written out where their terms then combine
    TACTIC_LAST = TACTIC_OPEN_PAIRS,
} Tactic;

typedef struct {
    Graph *graph;
    Arena *arena;
    Interner numbers;
    VEC(Item) items;
    unsigned tactics; // those in force
    unsigned offered; // those that had something to work on
    bool may_cancel;  // else a - a is worked out, so that a NaN in a shows
} Algebra;

// ---- Terms and items (terms.c)

Algebra algebra_new(Graph *graph, Arena *arena, unsigned tactics, bool may_cancel);
// Notes that the tactic could be used, and says whether to.
bool algebra_tries(Algebra *algebra, Tactic tactic);

static inline const Item *item_of(const Algebra *algebra, Term term) {
    return &algebra->items.items[term.item];
}

Term term_of_scalar(const Algebra *algebra, NodeId scalar);
Term term_of_leaf(Algebra *algebra, NodeId node, int family);
Term term_of_operation(Algebra *algebra, Op op, NodeId like, const Term *operands);
// The terms must be two or more. The result may have the coefficient -1.
Term term_of_sum(Algebra *algebra, Sum sum);
Term term_product(Algebra *algebra, Term a, Term b);
Term term_over_scalar(const Algebra *algebra, Term term, NodeId scalar);
Term term_negated(Term term);

bool has_unit_coefficient(Term term); // 1 or -1
bool same_magnitude(Term a, Term b);  // of the coefficients
NodeId coefficient_node(const Algebra *algebra, Term term);

// ---- Sums (sums.c). Each function may reuse the memory of the sums that it is given.

Sum sum_of(Algebra *algebra, Term term);
Sum sum_add(Algebra *algebra, Sum a, Sum b);
Sum sum_negate(Sum sum);
Sum sum_multiply(Algebra *algebra, Sum a, Sum b);
Sum sum_over_scalar(Algebra *algebra, Sum sum, NodeId scalar);
// The sum as one term.
Term sum_close(Algebra *algebra, Sum sum);
// The same, for several users.
Term sum_share(Algebra *algebra, Sum sum);

// ---- Stencils whose weights add up to zero (differences.c)

bool is_balanced(const Algebra *algebra, Sum sum);
// Rewrites each such stencil among the terms as a sum of differences.
Sum form_differences(Algebra *algebra, Sum sum);
// (a - c) + (b - c) becomes fma(-2, c, a + b), and likewise for four.
Sum join_differences(Algebra *algebra, Sum sum);

// ---- Back to the graph (emit.c)

void emit_terms(Algebra *algebra, const Term *terms, int count, NodeId *nodes);
// The terms and all below them use this many leaves.
int count_leaves(const Algebra *algebra, const Term *terms, int count);
