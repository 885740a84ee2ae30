// Prints a program's scalars as C statements, which work them out as the runtime does.
#pragma once

#include "backends/standalone/interface.h"
#include "core/ir/math.h"
#include "core/ir/node_map.h"

// What printed scalars need before them.
typedef struct {
    MathSet math;
    bool *tables; // for each of the program's
} ScalarNeeds;

// One block of statements, in which no slot changes. The members from `known` on start as zero.
typedef struct {
    const Interface *interface;
    Text *text;
    const char *const *slots; // for each slot, where it is held
    ScalarNeeds *needs;
    NameSet names;
    NodeMap known; // a node's place in `values`, plus one
    VEC(struct ScalarText) values;
} ScalarBlock;

typedef struct ScalarText {
    const char *value;
    const char *fault; // true if an index or a whole number was not one; NULL if that cannot be
} ScalarText;

// Appends the statements that the scalar still needs.
ScalarText scalar_print(ScalarBlock *block, NodeId id);
// "call.cells[1] / 4"
const char *cells_text(const Interface *interface, int level, int axis);
// Appends the math functions and tables.
void scalar_print_needs(Text *text, const Program *program, const ScalarNeeds *needs);
