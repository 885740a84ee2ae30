// What a frozen kernel costs per cell, and which neighbours it reads.
#pragma once

#include "core/ir/program.h"

// With more instructions, a GPU runs short of registers for even one cell a thread.
enum { HUGE_KERNEL = 1000 };

typedef struct {
    AxisMap at[MAX_AXES];
    bool plain; // read on the path where no guard holds; else only by rules, their conditions or `kept`
    unsigned face_axes; // a bit for each axis such that only the rules of its faces read it
    bool is_by_data;    // an OP_FETCH, which may read any cell; its maps all give 0
} Read;

typedef struct {
    int array;
    VEC(Read) reads; // each place once
    bool plain;      // some read is
    bool stencil;    // every read has scale 1 and divisor 1 along the axes that the array has
    // The least and greatest offsets of the plain reads along each axis, with 0 always between them.
    int plain_low[MAX_AXES], plain_high[MAX_AXES];
} Footprint;

typedef struct {
    // On the path where no guard holds:
    int operations;   // floating-point operations, as op_table counts them; one more for each reduction
    int instructions; // the same with each counted once
    int work;         // see node_work
    int loads;
    int divisions; // and square roots
    int guards;

    // Each array that this path needs is read once and each target is written once. A rename costs nothing.
    // The masks behind `near_mask` count as its one byte. An array of another size counts in proportion.
    double bytes_read, bytes_written;

    VEC(Footprint) footprints; // in the order of the arrays
} KernelCost;

enum { LOAD_WORK = 4, DIVISION_WORK = 8 };

// About how long a node takes on any device, in additions.
int node_work(const Node *node);
KernelCost kernel_cost(const Program *program, const Kernel *kernel, Arena *arena);
