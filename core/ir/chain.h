// The dependence analysis: what any run of stages reads, leaves behind and overwrites.
//
// A *stage* is one kernel at work, and a *chain* is a run of stages. A *version* is one state of one array:
// as it lies in memory before the chain, or as a stage leaves it. Every read is traced to its version,
// through the swaps of buffers in between. Three things follow, which GPU marches, CPU blocks and wavefronts,
// ranks and one-copy mode all take from here:
//
// - reach: the *halo* of cells beyond a region that a stage must work out, and that a version is read in;
// - liveness: which versions a field still holds at the end, and so must be stored;
// - hazards: which version a result overwrites, and so how far a stage must stay behind the earlier ones.
//
// A read always names a version from memory or from an earlier stage. Two steps of `u = u[-1] + u[1]` give:
//
//     version      made by   reach   live   overwrites
//     u            memory    2, 2
//     u after 1    stage 1   1, 1                        (in the buffer of u_next)
//     u after 2    stage 2   0, 0    yes    u
//
// So stage 1 has a halo of 1, and run in place, stage 2 must stay one cell behind it.
#pragma once

#include "core/ir/cost.h"
#include "core/ir/node_map.h"
#include "core/ir/target.h"

enum { FROM_MEMORY = -1, NOT_STORED = -1, NO_VERSION = -1 };

// Cells beyond something, on each side along each axis.
typedef struct {
    int low[MAX_AXES], high[MAX_AXES];
} Halo;

// A buffer is named by the array that has it before the chain.
typedef struct {
    int array;
    int producer;   // a stage, or FROM_MEMORY
    int buffer;     // the one that holds it if the stages run one by one
    int overwrites; // the version that it then takes the place of, or NO_VERSION
    int into;       // the buffer that the chain stores it in, or NOT_STORED
    bool in_place;  // from memory that the chain also writes
    Halo reach;     // of its stencil reads, with the halos of their stages
    bool is_read_off_stencil;
    bool is_optional; // the next round overwrites it unread, so it is stored only if someone may look before
                      // that
} Version;

typedef enum {
    BOX_RANGE,  // the launch covers just the box
    BOX_DENSE,  // the launch covers the grid, and most cells are in the box
    BOX_SPARSE, // the launch covers the grid, and few cells are in the box
} BoxRole;

typedef struct {
    int version;
    AxisMap at[MAX_AXES];
    bool plain, is_by_data; // these and the next are as in a Read
    unsigned face_axes;
    bool stencil; // a fixed offset in an array that has the stage's own level and all axes
} StageRead;

typedef struct {
    const Kernel *kernel;
    KernelCost cost;
    BoxRole box;
    VEC(StageRead) reads;
    NodeMap versions;        // see stage_version
    int first_result;        // the version of its first store; the others follow
    int shares_scalars_with; // the first stage with the same arguments and box; may be this one
    NodeMap uses;            // how many nodes and roots use each of the kernel's nodes
    Halo faces;              // guards hold only this near to the faces
    Halo reach;              // of its stencil reads and `faces`
    Halo halo;               // the cells around a region that later stages need of it
} Stage;

// One round of a loop: kernels of one level that store, or only swap.
typedef struct {
    KernelList kernels;
    uint32_t changing;   // a bit for each whose arguments or box may differ from one launch to the next
    const bool *is_dead; // NULL, or for each array: it is a local field that nothing sees after the round
    // NULL, or the loop whose next round does this one again, and for each array: nothing else in the loop
    // reads it.
    const Action *repeated_by;
    const bool *is_private;
} Round;

typedef struct {
    const Program *program;
    int level;
    unsigned axes; // of the targets; all of the grid's for a reduction
    Precision precision;
    VEC(Stage) stages;
    VEC(Version) versions;
    VEC(int) written; // the buffers that it stores or reduces into; some may come twice
    Round round;
    int steps;      // rounds
    SwapList swaps; // they then give each array the buffer that holds its version
    Addressing addressing;
    const struct Sparsity *sparsity; // NULL unless it touches sparse arrays
} Chain;

typedef enum {
    STORED_IN_PLACE,  // every version goes where single steps would put it
    STORED_IN_SPARES, // only live versions are stored, each in a second buffer that the chain does not read
} Storing;

Chain chain_of_kernel(Arena *arena, const Program *program, const Kernel *kernel);
const Chain *chain_of_rounds(Arena *arena, const Program *program, const Round *round, int steps,
                             Storing storing);

// The parts of a chain's one kernel, which store only what that does, and in the same buffers.
const Chain *chain_of_parts(Arena *arena, const Chain *whole, KernelList parts);

// The same with its last stages left out of the count, though they can still be reached.
const Chain *chain_without_riders(Arena *arena, const Chain *chain, int riders);

// For each stage, how many cells it must stay behind the first along each axis if all sweep the grid at once,
// in place. Along x, stages stay a multiple of `grain` apart.
typedef int Skew[MAX_AXES];
const Skew *chain_skews(Arena *arena, const Chain *chain, int grain);
// What a pass moves for each cell: the versions that it loads where no guard holds, and those that it stores.
double chain_bytes(const Chain *chain);
// Whether it merges parts that are never launched one by one.
bool chain_has_parts_on_chip(const Chain *chain);
// Whether those add up links axis by axis.
bool chain_has_partial_sums(const Chain *chain);
bool chain_has_optional(const Chain *chain);
bool chain_reads_by_data(const Chain *chain, int array);
int chain_nodes(const Chain *chain);
// "4 steps in a pass", or "3 kernels in a pass".
const char *chain_extent(Arena *arena, const Chain *chain);
// The most planes beyond a region that the chain reads along an axis, in any array that it also changes.
int chain_reach(const Chain *chain, int axis);
// Likewise in any array.
int chain_farthest_read(const Chain *chain, int axis);

// The version of an array that the stage reads.
static inline int stage_version(const Stage *stage, int array) {
    return node_map_get(&stage->versions, array + 1);
}

// Where a stage's arguments start in the table of awaited ones. `stage` may be the count of them all.
static inline int stage_first_argument(const Stage *stages, int stage) {
    int first = 0;
    for (int earlier = 0; earlier < stage; earlier++) first += stages[earlier].kernel->arguments.count;
    return first;
}

// The buffer in which the stage finds an array that it reads or stores into, if the stages run one by one.
int stage_buffer(const Chain *chain, const Stage *stage, int array);

bool is_stencil_read(const Chain *chain, int array, const AxisMap at[MAX_AXES]);
Storage version_storage(const Chain *chain, int version);

// That of the values that it computes.
static inline Storage chain_storage(const Chain *chain) {
    return chain->precision == PRECISION_F64 ? STORAGE_F64 : STORAGE_F32;
}

// The read of an array in the cell itself.
void centre_of(const Program *program, int array, AxisMap at[MAX_AXES]);
// Whether an array is a second buffer that can stand in for another.
bool is_spare_for(const Program *program, int spare, int array);
void halo_widen(Halo *halo, const Halo *reader, const AxisMap at[MAX_AXES]);
