// The classic SBLOCK form, as ordinary declarations.
#pragma once

#include "gen/evaluate/values/value.h"

// What a file's entries say.
typedef struct {
    AstItemList fields;     // those of `bpin`, then the others of `bpout`
    int inputs;             // how many are in `bpin`
    AstItemList parameters; // each at its first use
    Range lookup;
    int dims, reach[MAX_AXES][2]; // of `lookup`, by Side
    AstStatement *assignment;     // all of `calc`
} Classic;

// In classic_entries.c:
Classic classic_read(Evaluator *ev, AstBlock entries);
int items_find(AstItemList items, const Name *name); // -1 if it is not there

// In classic.c. Statements that do not start with an entry come back as they are.
AstBlock classic_declarations(Evaluator *ev, AstBlock statements);
