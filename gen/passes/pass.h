// What the passes share. driver/compile.c lists them in order.
#pragma once

#include "core/ir/node_map.h"
#include "core/ir/program.h"

typedef struct {
    Program *program;
    Graph *graph;
    Arena *arena;       // the program's
    Arena *scratch;     // emptied after each pass
    bool is_standalone; // its functions' parameters and buffers are a contract, which no gain may change
} Passes;

// ---- Passes on one kernel

void cancel_against_packing(Passes *passes, Kernel *kernel);
void dither_stores(Passes *passes, Kernel *kernel);
void find_box(Passes *passes, Kernel *kernel);
void type_indices(Passes *passes, Kernel *kernel);
void widen_wholes(Passes *passes, Kernel *kernel);
void expand_powers(Passes *passes, Kernel *kernel);
void separate_deviations(Passes *passes, Kernel *kernel);
void add_partial_sums(Passes *passes, Kernel *kernel);
void simplify_kernel(Passes *passes, Kernel *kernel);
void hoist_scalars(Passes *passes, Kernel *kernel);
void cancel_zeros(Passes *passes, Kernel *kernel);
void order_stores(Passes *passes, Kernel *kernel);

// ---- Passes on the program

void pack_stores(Passes *passes);
void unpack_loads(Passes *passes);
void hoist_checks(Passes *passes);
void postpone_stores(Passes *passes);
void join_kernels(Passes *passes);
void box_sums_over_bodies(Passes *passes);
void split_kernels(Passes *passes);
void give_points_turns(Passes *passes);
void put_masks_first(Passes *passes);
void derive_near_mask(Passes *passes);
void assign_buffers(Passes *passes);
void drop_dead_stores(Passes *passes);
void mark_awaited(Passes *passes);
// Whether it is of a kind that can be joined, and whether these two would be if one followed the other.
bool kernel_can_be_joined(const Program *program, const Kernel *kernel);
bool kernels_can_join(Passes *passes, const Kernel *first, const Kernel *second);
// A first part covers the grid, which would not repay a kernel that covers little of it.
bool first_part_pays(Passes *passes, const Kernel *kernel);
// Whether its box holds under half of the cells along these axes, on the grid that is known when compiling.
bool box_is_small(Passes *passes, const Kernel *kernel, unsigned axes, bool *is_known);

// ---- Changing kernels and plans (edit.c)

typedef VEC(NodeId *) RootList;

// Where the kernel keeps its `where` and its values.
RootList root_places(Kernel *kernel, Arena *arena);

// Gives the replacement for a node, whose operands have been replaced by `operands`.
typedef NodeId Rewriter(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]);
// Visits operands before their users. A replacement inherits the name.
void rewrite_kernel(Passes *passes, Kernel *kernel, Rewriter *rewriter, void *context);

// The root, with nodes replaced by their images and folded. The map gains the images of the other nodes.
NodeId with_images(Graph *graph, NodeMap *images, NodeId root);
// One whose stores, reductions and arguments are its own.
Kernel copy_of_kernel(Arena *arena, const Kernel *kernel);

// A value that the simplifier leaves alone, but knows to be that sum of multiples of reads; in departures.c.
NodeId sum_as_written(Passes *passes, NodeId value, NodeList reads, const int *coefficients);

// The OP_ARGUMENT that stands for a scalar; a constant stays a constant, except as a seed.
NodeId kernel_argument(Passes *passes, Kernel *kernel, ArgumentKind kind, NodeId scalar);

// An array's value in the kernel's own cell.
NodeId load_centre(Program *program, int array);
// Adds a kernel that stores one value, and gives its number. Pointers to kernels go stale.
int add_kernel(Passes *passes, Kernel kernel, int array, NodeId value);
// A box that would reach round a periodic axis takes all of it.
void set_box_along(Passes *passes, Kernel *kernel, int axis, NodeId low, NodeId high);
void add_stage_after(Passes *passes, Action *action, int kernel);

// ---- Comparisons with scalars (comparison.c)

// For a whole `subject`, the comparison holds if low <= subject < high; OP_NE holds if that does not.
typedef struct {
    NodeId subject;   // NO_NODE if the node is no comparison of a cell-wise value with a scalar
    NodeId low, high; // whole scalars, or NO_NODE for no limit; NaN if the comparison has a NaN
} Interval;

// Scalars that are added to the subject, and its sign, move to the other side.
Interval comparison_interval(Graph *graph, NodeId comparison);

// ---- Shorthands

static inline NodeId unary(Graph *graph, Op op, NodeId a) {
    return graph_op(graph, op, a, NO_NODE, NO_NODE);
}

#define binary(graph, op, a, b) graph_op(graph, op, a, b, NO_NODE)

static inline bool is_scalar(const Graph *graph, NodeId id) {
    return !graph_node(graph, id)->cell_wise;
}

static inline bool is_constant(const Graph *graph, NodeId id) {
    return graph_node(graph, id)->op == OP_CONST;
}

static inline bool is_zero(const Graph *graph, NodeId id) {
    return is_constant(graph, id) && number_is(graph_node(graph, id)->number, 0);
}
