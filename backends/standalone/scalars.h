// Prints a program's scalars as C expressions, which work them out in f64 as the runtime does.
#pragma once

#include "backends/standalone/interface.h"
#include "core/ir/node_map.h"

typedef struct {
    const char *value;
    int precedence;    // of its outermost operator
    bool is_int;       // in C, as a comparison is
    const char *fault; // true if an index or a whole number was not one; NULL if that cannot be
} ScalarText;

// One block of statements, in which no slot changes. The members from `known` on start as zero.
typedef struct {
    const Interface *interface;
    const char *const *slots; // for each slot, where it is held
    NameSet names;
    Text text;
    NodeMap known; // a node's place in `values`, plus one
    VEC(ScalarText) values;
} ScalarBlock;

// Declares in the block those of its parts that the spec names, and those that are long.
ScalarText scalar_print(ScalarBlock *block, NodeId id);
// Declares a constant with about that name, and gives its name.
const char *scalar_declare(ScalarBlock *block, const char *type, const char *name, const char *value);
// Such as "(call.cells[1] >> 2)".
const char *cells_text(const Interface *interface, int level, int axis);
// Appends the math functions and the tables, for helpers_add_used to choose from.
void scalar_add_helpers(Text *text, const Program *program);
