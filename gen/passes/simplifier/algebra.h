// The simplifier's normal form, in which like terms and common factors can be found.
//
// A *sum* is a list of terms. A *term* is a coefficient times an item, and its *coefficient* is an exact
// number times a scalar. An *item* is a leaf, a closed sum, a product or any other operation. Items are
// interned, so equal ones have one number. A *family* is the loads of one array at all offsets. So 2 a u[1] +
// u v is the terms (2, a, leaf u[1]) and (1, none, product of u and v).
//
// Items are numbered as they are first met, in an order that shifting an expression does not change. A flux
// therefore has the same bits whichever of its two cells works it out.
#pragma once

#include "core/base/interner.h"
#include "gen/passes/scalars.h"

// Longer sums are cut up, which bounds the work on each.
enum { MAX_TERMS = 160 };
enum { SEVERAL_FAMILIES = -1 };

enum { ONE = 0 }; // the item of a term that is all coefficient

// number * scalar * item
typedef struct {
    Number number;
    NodeId scalar; // NO_NODE for 1
    int item;
    bool is_private; // nothing else uses the item, so it may be taken apart
} Term;

// The terms are in the order in which they are to be added.
typedef VEC(Term) Sum;

// A value in three states of a lattice; see departures.c.
typedef struct {
    double values[3];
} StateValues;

typedef enum { ITEM_LEAF, ITEM_SUM, ITEM_PRODUCT, ITEM_OPERATION } ItemKind;

typedef struct {
    ItemKind kind;
    Op op;       // of an operation; OP_SUB is a difference, which is exactly zero on a constant
    NodeId node; // a leaf; for OP_RANDOM, a node of the same level
    Sum parts;   // terms, two factors or operands
    const char *name;
    bool is_flipped;   // a sum that is the negative of its key
    bool is_exact;     // a sum of one term, whose coefficient is not to be rounded
    bool from_lattice; // it is plain arithmetic on populations, whose sizes are all near 1
    int differences;   // the family, if it only adds up differences of its cells; else 0 or SEVERAL_FAMILIES

    StateValues probe;
    int reciprocal; // the item that is 1 over this one, if it may cancel; else 0

    // For a leaf, and for a sum of leaves of one pattern with constant weights:
    int family; // that pattern, else 0
    int leaves;
    double weight;
} AlgebraItem;

// Rewrites that pay only in some expressions, and are therefore tried. All but the first are for lattices.
typedef enum {
    TACTIC_KEEP_SCALED = 1,  // a shared s x is worked out once, rather than s joining each user's coefficient
    TACTIC_DEFER_HALVES = 2, // a / 2 + s b + 1 = (a + 2 s b + 2) / 2, and likewise for any power of two
    TACTIC_SPREAD_FACTOR = 4, // r (2 a + 3 b) = 2 r a + 3 r b, for a cell-wise r
    TACTIC_OPEN_PAIRS = 8,    // two shared sums that are added are written out where their terms then combine
    TACTIC_COMMON_FACTOR = 16, // a / 3 + b / 6 + c = (a + b / 2 + 3 c) / 3, which f32 holds but for the 1/3
    TACTIC_LAST = TACTIC_COMMON_FACTOR,
} Tactic;

typedef struct {
    Graph *graph;
    Arena *arena;
    Fingerprints *fingerprints;
    bool is_f32, stores_lattice; // the kernel
    unsigned tactics;            // those in force
    bool may_cancel;             // else a - a is worked out, so that a NaN in a shows
    bool takes_reciprocals;

    Interner numbers;
    VEC(AlgebraItem) items;
    unsigned offered;                   // those that had something to work on
    bool has_reciprocal, has_cancelled; // see quotients.c
} Algebra;

// ---- Terms and items (terms.c)

// `blank` has only the members before `numbers`.
Algebra algebra_new(Algebra blank);
// Notes that the tactic could be used, and says whether to.
bool algebra_tries(Algebra *algebra, Tactic tactic);

// No rounding of a constant may then disturb the sums that a collision conserves; see emit.c.
static inline bool rounds_no_constant(const Algebra *algebra) {
    return algebra->is_f32 && algebra->stores_lattice;
}

static inline const AlgebraItem *item_of(const Algebra *algebra, Term term) {
    return &algebra->items.items[term.item];
}

// `like` gives the leaf's node, family, and what else is known of it.
Term term_of_leaf(Algebra *algebra, AlgebraItem like);
Term term_of_operation(Algebra *algebra, Op op, NodeId like, const Term *operands);
Term term_of_product(Algebra *algebra, int a, int b);
// The terms must be two or more. The result may have the coefficient -1.
Term term_of_sum(Algebra *algebra, Sum sum);
// The term as an item, with its coefficient inside.
Term term_sealed(Algebra *algebra, Term term, bool is_exact);

// ---- Coefficients (coefficients.c)

bool is_modest(Number number); // so near 1 that multiplying by it keeps a value in range
bool fits_f32(Number number);
// These look only at the term's coefficient.
bool has_unit_coefficient(Term term); // 1 or -1
bool is_power_of_two(Term term);
bool is_rounded(Term term); // in an f32 kernel it is, or may be
bool same_magnitude(Term a, Term b);
NodeId coefficient_node(const Algebra *algebra, Term term);

Term term_of_scalar(const Graph *graph, NodeId scalar);
Term term_of_reciprocal(Graph *graph, NodeId scalar);
Term term_negated(Term term);
// Tells whether the term's item may get a coefficient that is not written, and then rounded.
bool may_round(const Algebra *algebra, Term term);
// Tells whether the coefficient of `factor` may join the term's. `term_merged` joins them without asking.
bool may_merge(const Algebra *algebra, Term term, Term factor);
Term term_merged(const Algebra *algebra, Term term, Term factor);
Term term_product(Algebra *algebra, Term a, Term b);
Term term_over_scalar(Algebra *algebra, Term term, NodeId scalar);

// ---- Sums (sums.c). Each function may reuse the memory of the sums that it is given.

Sum sum_of(Algebra *algebra, Term term);
Sum sum_add(Algebra *algebra, Sum a, Sum b);
Sum sum_negate(Sum sum);
Sum sum_multiply(Algebra *algebra, Sum a, Sum b);
Sum sum_over_scalar(Algebra *algebra, Sum sum, NodeId scalar);
// Closes the sum, which makes it one term.
Term sum_close(Algebra *algebra, Sum sum);
// Closes a sum that has several users, none of whom may take it apart.
Term sum_share(Algebra *algebra, Sum sum);

// ---- Departures from equilibrium (departures.c)

// Whether a leaf is a population's load, a guard around one, or a sum_as_written of those.
bool is_from_lattice(const Program *program, NodeId id);
StateValues probe_of_leaf(const Program *program, NodeId id);
StateValues probe_of_parts(const Algebra *algebra, const AlgebraItem *item);
bool is_departure(const AlgebraItem *item);
// Tells whether rounding the term's coefficient could disturb what a collision conserves.
bool needs_exact_constant(const Algebra *algebra, Term term);
bool hangs_on_reciprocals(const AlgebraItem *item);

// ---- Dividing by a lattice's density (quotients.c)

Term term_of_lattice_reciprocal(Algebra *algebra, int divisor);
// Multiplies, if some term of the sum has the divisor's reciprocal as a factor.
bool cancel_divisor(Algebra *algebra, Term divisor, Sum sum, Sum *product);

// ---- Stencils whose weights add up to zero (differences.c)

bool is_balanced(const Algebra *algebra, Sum sum);
// Rewrites each such stencil among the terms as a sum of differences.
Sum form_differences(Algebra *algebra, Sum sum);
// (1 - 2 a) u + a (v + w) becomes u - 2 a u + a (v + w), so that the rest is such a stencil.
Sum balance_centres(Algebra *algebra, Sum sum);
// u + s (t d + t' d') becomes u + (s t) d + (s t') d', where d and d' are differences of u.
Sum open_increments(Algebra *algebra, Sum sum);
// (a - c) + (b - c) becomes fma(-2, c, a + b), and likewise for four.
Sum join_differences(Algebra *algebra, Sum sum);

// ---- Back to the graph (emit.c)

void emit_terms(Algebra *algebra, const Term *terms, int count, NodeId *nodes);
// The terms and all below them use this many leaves.
int count_leaves(const Algebra *algebra, const Term *terms, int count);
