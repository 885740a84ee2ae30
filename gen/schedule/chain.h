// A chain: the kernels of one pass through memory, as stages joined by the values that flow between them.
#pragma once

#include "core/ir/abi.h"
#include "core/ir/cost.h"
#include "core/ir/node_map.h"
#include "gen/schedule/loops.h"

enum { FROM_MEMORY = -1, NOT_STORED = -1 };

// Cells beyond something, on each side along each axis.
typedef struct {
    int low[MAX_AXES], high[MAX_AXES];
} Halo;

// One state of one array: as it lies in memory before the pass, or as a stage leaves it.
typedef struct {
    int array;
    int producer;  // a stage, or FROM_MEMORY
    int into;      // the array whose buffer receives it, or NOT_STORED
    bool in_place; // from memory that this pass also writes
} Version;

typedef enum {
    BOX_RANGE,  // the launch covers just the box
    BOX_DENSE,  // the launch covers the grid, and most cells are in the box
    BOX_SPARSE, // the launch covers the grid, and few cells are in the box
} BoxRole;

typedef struct {
    int version;
    AxisMap at[MAX_AXES];
    bool plain;   // see Read
    bool stencil; // a fixed offset in an array that has the stage's own level and all axes
} StageRead;

typedef struct {
    const Kernel *kernel;
    KernelCost cost;
    BoxRole box;
    VEC(StageRead) reads;
    int *version_of;         // for each array that it reads
    int first_result;        // the version of its first store; the others follow
    int shares_scalars_with; // the first stage with the same arguments and box; may be this one
    NodeMap uses;            // how many nodes and roots use each of the kernel's nodes
    Halo faces;              // guards hold only this near to the faces
    Halo reach;              // of its stencil reads and `faces`
} Stage;

typedef struct {
    const Program *program;
    int level;
    unsigned axes; // of the targets; all of the grid's for a reduction
    Precision precision;
    VEC(Stage) stages;
    VEC(Version) versions;
    int steps;
    VEC(Swap) swaps; // of a loop: they give each field the buffer that holds it after the pass
    Addressing addressing;
} Chain;

Chain chain_of_kernel(Arena *arena, const Program *program, const Kernel *kernel);
// So many steps of a loop that has no obstacle. Every result goes to a spare buffer.
Chain chain_of_loop(Arena *arena, const Program *program, const Loop *loop, int steps);

static inline int stage_version(const Stage *stage, int array) {
    return stage->version_of[array];
}

bool kernel_has_box(const Kernel *kernel, int axis);
bool is_stencil_read(const Chain *chain, int array, const AxisMap at[MAX_AXES]);
Storage version_storage(const Chain *chain, int version);
// The read of an array in the cell itself.
void centre_of(const Program *program, int array, AxisMap at[MAX_AXES]);
