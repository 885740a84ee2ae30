// What `gen --standalone` offers of a program: plain functions, their arrays, and a struct of parameters.
#pragma once

#include "backends/library/c_text.h"
#include "core/abi.h"

typedef enum {
    OPERAND_FIELD,
    OPERAND_NEW,     // receives a field that cannot be written in place
    OPERAND_WORK,    // holds nothing before or after a call
    OPERAND_DERIVED, // from masks
} OperandRole;

// One array argument, with all its components.
typedef struct {
    OperandRole role;
    int array; // the first component; of the field, if the operand stands beside one
    int components;
    bool is_written;
    const char *name;
} Operand;

// Where the caller keeps an array's buffer.
typedef struct {
    int operand, component;
} Binding;

// A routine that has no loops or branches, as one function.
typedef struct {
    const Routine *routine;
    const char *name;
    VEC(const char *) remarks; // lines for the reader of its declaration
    VEC(Operand) operands;
    Binding *bindings; // for each array that it uses, at its start
    NameSet names;     // of its arguments
} Procedure;

// A member of the struct of parameters.
typedef struct {
    const char *name;
    Parameter of;
    bool needs_fields; // so `initialise` sets it, rather than `defaults`
} Member;

typedef struct {
    Arena *arena;
    Program *program;
    const char *prefix, *upper_prefix;
    VEC(Member) members;
    bool *needs_fields;       // for each slot
    bool initialises_members; // some member needs fields
    VEC(Procedure) procedures;
    VEC(const char *) omissions; // the functions that are missing, each with the reason
} Interface;

// Changes the program, so that all components of a field go to the same array.
Interface interface_of(Arena *arena, Program *program);

// Fills in the operands, bindings and remarks, once `settle_buffers` has seen every routine.
void procedure_bind(const Interface *interface, Procedure *procedure);
void settle_buffers(Arena *arena, Program *program, const Routine *routine);

// Names that an argument or a member cannot have in C or C++.
NameSet c_scope(Arena *arena);

#define ROUTINE_EACH(instruction, program, routine)                                                          \
    for (const Instruction *(instruction) = &(program)->instructions.items[(routine)->first];                \
         (instruction) <= &(program)->instructions.items[(routine)->last]; (instruction)++)
