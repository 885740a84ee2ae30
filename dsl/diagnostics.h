// Errors and warnings that point into a spec.
#pragma once

#include "core/base/spelling.h"
#include "dsl/source.h"

// One link in a chain of calls.
typedef struct Call {
    const char *callee; // as a message names it: "`laplace`"
    Range range;
    const struct Call *caller;
} Call;

// A place, and how evaluation got there.
typedef struct {
    Range range;
    const Call *call;
} Trace;

// It starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    VEC(const char *) errors, warnings;
    bool first_is_located;
} Diagnostics;

// The innermost place in the user's own files, since that is what they can change.
Range trace_anchor(Trace trace);
// The anchor's excerpt, then a note for every other link. No final newline.
const char *trace_excerpt(Arena *arena, Trace trace);

// A message that repeats an earlier one at the same place is dropped.
void diagnose_error(Diagnostics *diagnostics, Trace trace, const char *message);
void diagnose_warning(Diagnostics *diagnostics, Trace trace, const char *message);
// Puts all errors into one. Returns false.
bool diagnostics_to_error(const Diagnostics *diagnostics, Error *error);

// "; did you mean `word`?", or "".
const char *suggestion_text(Arena *arena, const Suggestion *suggestion);
// This gives the same text for the nearest of a list of words that ends with NULL.
const char *suggest_among(Arena *arena, const char *wanted, const char *const words[]);
