// Literals and names in generated C.
#pragma once

#include "core/base/text.h"

const char *c_string(Arena *arena, const char *string);
// Appends the string as one literal for each of its lines, each on a line of its own.
void text_add_c_lines(Text *text, const char *string);
// Appends an item to a list, after a comma unless it follows a brace, and on a new line if this one is full.
void text_add_item(Text *text, const char *item);
// The fewest digits that come back bit for bit, or `inf`, `-inf` or `nan`.
const char *shortest_digits(Arena *arena, double value);
// The same as a double in C, which may need <math.h>.
const char *c_double(Arena *arena, double value);

// The start of the names that a spec's files export.
const char *c_prefix(Arena *arena, const char *spec_name);

// The identifiers in use in one scope. Starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    bool as_in_fortran; // where case does not count, and names are short
    VEC(const char *) taken;
} NameSet;

// `words` has spaces between them.
void names_reserve(NameSet *set, const char *words);
// Two of a spec's names, such as ω and omega, may be spelled alike in C. The second then ends in _2.
const char *names_take(NameSet *set, const char *name);
