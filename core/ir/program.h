// A compiled spec, as it is for every device.
#pragma once

#include "core/ir/action.h"
#include "core/ir/kernel.h"

enum { MAX_RANK = 4, MAX_CELLS_PER_AXIS = 1 << 30 };

// A truth is a byte, 0 or 1. An f16 rounds through f32 to nearest even.
typedef enum { STORAGE_TRUTH, STORAGE_F16, STORAGE_F32, STORAGE_F64 } Storage;

// A place in a spec, for errors at run time and comments in generated code.
typedef struct {
    const char *file;
    int line, column;
    const char *excerpt; // the line with a caret under it, then any chain of calls; no final newline
} Site;

// Level 0 is the grid. A *list* is a level apart from it, with only the x axis: a set of points, or a table.
typedef struct {
    int halvings[MAX_AXES];
    int least_cells[MAX_AXES]; // on fewer, some boundary rule would read beyond the opposite face
    int count;                 // of a list's entries; else 0
} Level;

// One component of a field, or a buffer that the compiler added. It starts as zeros.
typedef struct {
    const char *name; // "T", "f_3", "T_next"
    Storage storage;
    int level;
    unsigned axes;          // a bit for each axis that it has
    double bias;            // the value is what is stored plus this: a lattice's weight
    int field;              // -1 for an added buffer
    bool only_for_fusing;   // an added buffer that no single step uses
    bool is_intermediate;   // an added array through which the parts of a kernel hand values on
    bool is_packed;         // it holds one of the numbers that a field is packed into
    int velocity[MAX_AXES]; // a population's, for the passes
} Array;

typedef enum {
    FIELD_DECLARED,  // at the spec's top level
    FIELD_SCRATCH,   // `like` another
    FIELD_TEMPORARY, // the compiler's, for a `write`, `load` or reduction; has memory only while in use
    FIELD_TABLE,     // the compiler's, for a table that kernels read
} FieldRole;

// Its components are consecutive arrays, the last index fastest.
typedef struct {
    const char *name;
    FieldRole role;
    int site;
    int first_array, components;
    int rank, shape[MAX_RANK];
    bool is_local;        // a block declares it, and gives it its values anew each time
    bool packs_lattice;   // its arrays are those that a lattice is packed into
    bool gives_indices;   // some kernel checks an index that it works out from this
    bool is_for_gradient; // an adjoint, or another that reverse mode adds
    int table;            // of FIELD_TABLE, which starts as that and never changes
} Field;

// A field that is stored `as` something else. Kernels as evaluated load and store its *unpacked* arrays, and
// the passes in gen/passes/packing/ put the packed ones in their place.
typedef struct {
    int field;
    Field packed;    // what the field is to become
    NodeList pack;   // for each packed array, from the unpacked ones' stored values in the cell itself
    NodeList unpack; // the other way round
    NodeId dither;   // NO_NODE, or a number from 0 to 1 that says which way an f16 is rounded in this cell
    int kernel;      // the passes': the one that unpacks
} PackedField;

// A `param` of the spec; its components are consecutive slots.
typedef struct {
    const char *name;
    int first_slot, components;
    int rank, shape[MAX_RANK];
    const Action *initialiser; // it assigns just these slots
} Parameter;

typedef struct {
    const double *entries;
    int count, stride;
} Table;

static inline double table_value(const Table *table, int64_t index) {
    return table->entries[index * table->stride];
}

typedef struct {
    int dims; // 0 if the spec has no grid
    bool periodic[MAX_AXES];
    NodeId cells[MAX_AXES], origin[MAX_AXES], extent[MAX_AXES]; // scalars, read at ACTION_GRID
    int64_t known_cells[MAX_AXES]; // the counts as known when compiling; 1 along an absent axis
} Grid;

typedef struct {
    const char *name; // the spec's file name, without folder and extension
    Precision real;
    Grid grid;
    Graph graph;
    VEC(Site) sites;
    VEC(Level) levels;
    VEC(Array) arrays;
    VEC(Field) fields;
    VEC(PackedField) packings;
    VEC(Parameter) parameters;
    VEC(Table) tables;
    VEC(const char *) slots; // the names of the scalar variables, which start as 0
    VEC(Kernel) kernels;
    VEC(Routine) routines;
    VEC(struct Gradient *) gradients;
    Action *root; // a block of the routines' bodies
    int action_count;
    // What outputs must not destroy: specs and tables, and the files of --in. A generated library has no such
    // lists, since it reads only the files of ACTION_LOAD.
    VEC(const char *) compiled_files, given_files;
} Program;

int storage_bytes(Storage storage);
const char *storage_name(Storage storage);
Storage field_storage(const Program *program, const Field *field);
// "T", "f(3)" or "f(2, 3)"; the array's own name if it belongs to no field.
const char *array_label(Arena *arena, const Program *program, int array);

// A copy of `action` with a number of its own and no children, linked in as by action_link if it has a
// parent.
Action *program_add_action(Program *program, Action *parent, Action *before, Action action);
void program_add_routine(Program *program, const char *name, RoutineKind kind, Action *body);

// These give -1 if there is none.
int program_find_routine(const Program *program, RoutineKind kind, const char *name); // any name if NULL
int program_find_field(const Program *program, const char *name);                     // a declared one

// The kernel whose work is done once this one has run: itself, the whole of which it is the last part, or -1.
int kernel_completed_by(const Program *program, int kernel);
// Whether it is a part that is only ever merged with the others.
bool kernel_stays_on_chip(const Program *program, const Kernel *kernel);
// The stages that lie in a loop, or in a routine that may be run many times, in the order of the text.
typedef VEC(Action *) StageList;
StageList repeated_stages(Arena *arena, const Program *program);
// For each kernel, whether one of those names it.
bool *kernels_repeated(Arena *arena, const Program *program);
// For each kernel, whether a stage within `root` names it.
bool *kernels_named(Arena *arena, const Program *program, const Action *root);

// The nodes that a launch works out in each cell: `where`, `near_mask`, values and kept values.
NodeList kernel_roots(const Kernel *kernel, Arena *arena);
// Whether an action is a stage, a copy, a deposit or a tape's order that may change this array.
bool action_stores(const Program *program, const Action *action, int array);
// Every node that a frozen kernel's box, arguments and points need.
NodeList kernel_scalars(const Program *program, const Kernel *kernel, Arena *arena);
// All that the kernel works out in a cell, in rising order.
NodeList kernel_nodes(const Graph *graph, const Kernel *kernel, Arena *arena);
// For each argument, whether it goes by arithmetic alone into a `<` or `<=`, where a NaN would vanish.
const bool *kernel_compared_arguments(const Graph *graph, const Kernel *kernel, Arena *arena);

bool level_is_list(const Program *program, int level);
// Whether indices wrap along this axis of a level.
bool level_is_periodic(const Program *program, int level, int axis);
// For a sweep: how many cells behind its own a node reads one of the targets; 0 if it is no such load.
int cells_behind(const Kernel *kernel, const Node *node);

// The axis if a condition only tests for faces of one, else -1.
int axis_of_faces(const Graph *graph, NodeId condition);
// Whether a node is a load at an offset of whole cells along each axis that its array has.
bool is_stencil_load(const Program *program, const Node *node);
bool is_centre_load(const Program *program, const Node *node);
