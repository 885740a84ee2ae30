// The plan: `run`, procs and initialisers as instructions for the runtime to interpret.
#pragma once

#include "core/ir/graph.h"

// A string with scalars in it: `text`, then `value` unless that is NO_NODE.
typedef struct {
    const char *text;
    NodeId value;
    // The printf format, taken apart so that a spec's text never is one.
    char flags[6];
    int width, precision; // -1 if not given
    char letter;          // d, e, E, f, g or G; 0 means d for whole numbers, else g
} StringPart;

typedef VEC(StringPart) Template;

typedef struct {
    int slot;
    NodeId value;
} Assignment;

typedef struct {
    const char *name; // a vector's components are name_0, name_1, ...
    NodeId value;
} Column;

// A cell-wise item of a `write`, held in a field. The evaluator works out formulas, lattices and slices
// into temporary fields first, so all fields of one `write` share level and axes.
typedef struct {
    const char *name;
    int field;
} WriteItem;

typedef struct {
    VEC(WriteItem) items;
    int slice_axis;     // -1 if none; the fields lack this axis
    NodeId slice_index; // this and the next four are scalars, or NO_NODE if not given
    NodeId time;
    NodeId range[2];
    NodeId scale;
    NodeId fps;
    const char *colormap; // NULL if not given
    int hide, lic;        // fields, or -1
    bool is_picture;
} Write;

// How `load` puts a mesh on the grid. The nodes are scalars, or NO_NODE if not given.
typedef struct {
    NodeId center[MAX_AXES], size, scale;
    NodeId rotate[MAX_AXES]; // degrees about each axis
    bool is_distance;        // the field gets the signed distance, not whether a cell is inside
    NodeId band;
} MeshLoad;

typedef enum {
    INSTRUCTION_ASSIGN, // `assignments`, all worked out before any is made
    INSTRUCTION_GRID,   // the grid's counts and geometry take effect; comes before any launch
    INSTRUCTION_LAUNCH, // kernel `ref`
    INSTRUCTION_JUMP,   // to `target`
    INSTRUCTION_BRANCH, // to `target` unless `value`; a comparison with NaN stops the run
    INSTRUCTION_REPEAT, // slot `ref` = `value`, a count; if that is not positive, to `target`, past its end
    INSTRUCTION_END_REPEAT, // slot `ref` counts down; while positive, to `target`, the body's start
    INSTRUCTION_STEP,       // a time step is done: it counts towards progress and rates
    INSTRUCTION_PRINT,      // `text`
    INSTRUCTION_EXPECT,     // stops the run with `text` unless `value`
    INSTRUCTION_WRITE,      // `write` to the path `text`
    INSTRUCTION_RECORD,     // `columns` to the path `text`
    INSTRUCTION_LOAD,       // field `ref` from the path `text`, which is as the process would open it
    INSTRUCTION_RELEASE,    // the temporary field `ref` gives up its memory until it is next written
    INSTRUCTION_RETURN,
} InstructionKind;

typedef struct {
    InstructionKind kind;
    int site;
    int ref;
    int target; // an instruction's number
    NodeId value;
    VEC(Assignment) assignments;
    VEC(Column) columns;
    Template text;
    const Write *write;
    const MeshLoad *mesh; // for the `load` of an .stl
} Instruction;

typedef enum {
    ROUTINE_START, // the declarations' initialisers, in order; always the first routine
    ROUTINE_RUN,
    ROUTINE_FINISH, // saves the fields that --out names
    ROUTINE_KERNEL,
    ROUTINE_PROC, // one without parameters
    // Run these after writing a field from outside: "derive" marks the cells near masks, and "averages" works
    // out what coarser levels read, which any routine also does before its first need.
    ROUTINE_DERIVE,
} RoutineKind;

// Instructions `first` up to and including `last`, which is a return.
typedef struct {
    const char *name;
    RoutineKind kind;
    int first, last;
} Routine;
