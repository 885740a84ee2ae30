// What `gen --standalone` offers of a program: plain functions, their arrays, and a struct of parameters.
#pragma once

#include "backends/library/c_text.h"
#include "core/ir/abi.h"

typedef enum {
    OPERAND_FIELD,
    OPERAND_WORK,    // holds nothing before or after a call
    OPERAND_DERIVED, // from masks
} OperandRole;

// One array argument, with all its components.
typedef struct {
    OperandRole role;
    int array; // the first component
    int components;
    bool is_written;
    const char *name;
} Operand;

// Where the caller keeps an array's buffer.
typedef struct {
    int operand, component;
} BufferHome;

// A routine that has no loops or branches, as one function.
typedef struct {
    const Routine *routine;
    const char *name;
    bool sets_parameters;
    VEC(const char *) remarks; // lines for the reader of its declaration
    VEC(Operand) operands;
    BufferHome *bindings; // for each array that it uses, at its start
    NameSet names;        // of its arguments
} Procedure;

// A member of the struct of parameters.
typedef struct {
    const char *name;
    Parameter of;
    bool needs_fields; // so `initialise` sets it, rather than `defaults`
} Member;

typedef struct {
    RoutineKind kind;
    const char *text; // which function is missing, and why
} Omission;

typedef struct {
    Arena *arena;
    Program *program;
    const char *prefix, *upper_prefix;
    VEC(Member) members;
    bool *needs_fields; // for each slot
    int own_fields;     // the others are twins
    int *twins;         // for each of the spec's own fields: the one that receives its new values, or 0
    VEC(Procedure) procedures;
    VEC(Omission) omissions;
} Interface;

// Changes the program, so that all components of a field go to the same array.
Interface interface_of(Arena *arena, Program *program);

// Gives, for each array, the buffer that it holds at first. Buffers are known by the array that had them
// first.
int *first_holders(Arena *arena, const Program *program);
void apply_swaps(const Kernel *kernel, int *holders);
void settle_buffers(Interface *interface, Kernel *kernel);
// Fills in the operands, bindings and remarks, once every kernel is settled.
void procedure_bind(const Interface *interface, Procedure *procedure);

// Names that an argument or a member cannot have in C or C++.
NameSet c_scope(Arena *arena);
