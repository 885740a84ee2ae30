// A compiled spec in the *terms* that a checkpoint uses. Every later release must give them the same meaning,
// so they come from the spec's text and never from the numbers of slots, fields or actions.
//
// A *holding* is something that outlives a round of a loop: a field, scalars or the loop's count. A local one
// is named by the calls that lead to it, each with its offset in the stripped text, which comments and layout
// do not move. "run/advance@210/n@8" is the var n, 8 bytes into the proc that `run` calls at byte 210. A call
// of a library's proc adds a checksum of its text, so no name leads into another version of it.
#pragma once

#include "driver/checkpoint/inputs.h"
#include "dsl/stripped_text.h"

// A loop of the `run` block, or of a proc where that calls it.
typedef struct {
    const Landmark *landmark; // NULL for an action that is no such loop
    bool is_in_library;       // a library's proc leads to it
    bool is_in_own_loop;      // some loop around it is not in a library
} LoopEnd;

typedef struct {
    const Program *program;
    const Evaluation *evaluation;
    const Overrides *overrides;
    bool no_simplify, flush_subnormals; // they change the bits; the caller sets them
    Inputs inputs;                      // and these
    VEC(StrippedText) texts;
    int run;       // the routine
    LoopEnd *ends; // for each action
} Terms;

// Something that a run holds between two rounds of a loop.
typedef struct {
    const char *name;  // such as "t" or "run/advance@210/n@8"
    Landmark landmark; // of a loop, scalars or a field
    bool is_param;
} Holding;

typedef VEC(Holding) Holdings;

Terms terms_of(Arena *arena, const Evaluation *evaluation, const Overrides *overrides);
// The declared fields and params, then all on the way to `loop`, which comes last. That may be NULL.
Holdings terms_holdings(Arena *arena, const Terms *terms, const Landmark *loop);
// NULL if no loop has this name.
const Action *terms_find_loop(Arena *arena, const Terms *terms, const char *name);
// The number of the outermost call of a library's proc on the way to this place, whatever its text, or -1.
int terms_find_library_call(Arena *arena, const Terms *terms, const char *place);

// Adds the lines that say which spec, settings, inputs, arithmetic and grid a checkpoint is of.
void terms_describe(const Terms *terms, Text *text);
// Fails with the first difference.
bool terms_check(Arena *arena, const Terms *terms, Manifest *manifest, Error *error);
