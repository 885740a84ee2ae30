// A kernel: one pass over a box of cells that stores values or reduces them.
//
// As evaluated, a kernel has its level, precision, `where`, and stores or reductions, with guards in place.
// Every number in it is a real, and scalars are part of the graph.
// The passes then freeze it: they fill in the rest, give indices TYPE_INT, round constants to the kernel's
// precision, and replace each scalar that is not a constant by an OP_ARGUMENT.
#pragma once

#include "core/ir/graph.h"

typedef struct {
    int array;    // the target, as the spec sees it
    NodeId value; // rounded to the storage type when it is stored
    int into;     // frozen: the array whose buffer is written; a swap then gives that buffer to `array`
    NodeId kept;  // frozen: the load of `array` in this cell, if the kernel may leave cells out
} Store;

typedef enum { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } ReduceKind;

// Cells that the box or `where` leave out do not count. The order of the arithmetic is in core/ir/abi.h.
typedef struct {
    ReduceKind kind;
    NodeId value; // a real of the kernel's precision, accumulated in f64
    int target;   // a slot; an f64 array with the remaining axes if the kernel keeps any
} Reduction;

typedef VEC(Reduction) ReductionList;

typedef enum { ARGUMENT_REAL, ARGUMENT_INT, ARGUMENT_TRUTH, ARGUMENT_SEED } ArgumentKind;

// Worked out in f64 at each launch. A real is rounded once. An int is whole and fits in 32 bits.
// A seed is whole, is passed in 64 bits, and is only ever the first operand of OP_RANDOM.
typedef struct {
    ArgumentKind kind;
    NodeId scalar;
    bool is_awaited; // it comes from a reduction in the same loop, so a GPU works it out itself
} Argument;

// Two arrays that exchange buffers.
typedef struct {
    int a, b;
} Swap;

// A *sweep* visits the cells of each line along an axis in order, and stores in place. Its targets are read
// only on their own line, and so have their new values behind the cell and their old ones elsewhere.
typedef struct {
    int axis;
    int direction; // 1 or -1; 0 if the kernel is no sweep
} Sweep;

enum { FARTHEST_BEHIND = 16 }; // cells, since the new values are held in registers

// A set of boundary rules has a bit for each face, and one for all masks.
enum { MASK_RULES = 1 << 2 * MAX_AXES, ALL_RULES = 2 * MASK_RULES - 1 };

static inline unsigned face_rules(int axis, bool high) {
    return 1U << (2 * axis + high);
}

typedef VEC(Swap) SwapList;
typedef VEC(int) KernelList;

typedef struct Kernel {
    const char *name; // the spec's, or one made from its targets
    int site;
    int level;
    Precision precision;

    // Whole scalars: the box is low <= index < high, cut to the grid. NO_NODE is the grid's edge; a NaN
    // makes it empty. Along an axis that the targets lack, the evaluator makes it one cell thick.
    NodeId low[MAX_AXES], high[MAX_AXES];
    bool has_small_box; // its ends are not known when compiling, but it is likely a small part of the grid
    NodeId where;       // NO_NODE if always. Within the box, a cell where it is false stores `kept`

    bool spares_targets; // a gradient's tape may share their buffers, so it had better store into others

    Sweep sweep;
    VEC(Store) stores; // every value is worked out before any is stored; targets share level and axes
    ReductionList reductions;
    unsigned kept_axes; // a bit for each axis that the reductions do not reduce

    // A *gather* reduces once for each of its points, with the point's coordinates in the slots from
    // `point_slot` on. Its reductions' own targets are those of the first point.
    NodeList points;        // scalars: the coordinates of one point after another
    VEC(int) point_targets; // likewise the slots of their reductions
    int point_slot;

    // Frozen:
    VEC(Argument) arguments;
    SwapList swaps;       // done in order after the launch, also if the box is empty
    bool feeds_arguments; // some awaited one comes from its reductions
    bool copies_rest;     // cells outside the box store `kept` too
    bool copies_back;     // it brings in the box that the kernel before it stored in second buffers
    bool box_is_large;    // it is known to hold most of the grid
    // A truth, or NO_NODE for false. Where it is false, a guard can hold only by way of an OP_AT_FACE.
    NodeId near_mask;
    bool near_mask_covers_where; // where `near_mask` is false, `where` is true

    // The kernels that do the same in turn, with less work and more memory; see gen/passes/splitter/split.c.
    KernelList parts;
    KernelList host_parts;   // empty, or what a CPU takes in their place
    KernelList lone_parts;   // likewise for a GPU that merges them with nothing else
    bool parts_stay_on_chip; // they are merged into one pass, or not used at all
    int part_of;             // 1 + the number of the whole, or 0. No action names a part
    // NULL, or the parts before the last if it adds up links axis by axis; see
    // gen/passes/packing/streaming.c. Its parts have them too.
    const struct Kernel *partial_sums;
    unsigned costly_rules; // with those: the set of rules that take far longer than the rest of a cell
    // A kernel that both stores and reduces does the work of these two; see gen/passes/join.c. No action
    // names it.
    KernelList joins;
} Kernel;

static inline KernelList kernel_parts(const Kernel *kernel, bool on_host) {
    return on_host && kernel->host_parts.count ? kernel->host_parts : kernel->parts;
}

static inline bool kernel_has_box(const Kernel *kernel, int axis) {
    return kernel->low[axis] != NO_NODE || kernel->high[axis] != NO_NODE;
}

static inline bool kernel_has_any_box(const Kernel *kernel) {
    return kernel_has_box(kernel, 0) || kernel_has_box(kernel, 1) || kernel_has_box(kernel, 2);
}

// Whether a frozen kernel's launch is known to take in most of the cells.
static inline bool kernel_covers_grid(const Kernel *kernel) {
    return (kernel->stores.count || kernel->reductions.count) &&
           (!kernel_has_any_box(kernel) || kernel->copies_rest || kernel->box_is_large);
}

// 0 unless it is a gather.
static inline int kernel_point_count(const Kernel *kernel) {
    return kernel->reductions.count ? kernel->point_targets.count / kernel->reductions.count : 0;
}
