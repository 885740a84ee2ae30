// Prints nested C initialisers. Members that are zero are left out.
#pragma once

#include "core/text.h"

#include <stdint.h>

// Starts as {.text = text}. A NULL member means an item of an array, which is printed even if it is zero.
typedef struct {
    Text *text;
    size_t line_start;
    int indent;
    bool has_item; // in the innermost open braces
} Initialiser;

// `before` stands before the brace, as "&(Write)" does in a compound literal.
void initialiser_open(Initialiser *out, const char *member, const char *before);
void initialiser_close(Initialiser *out);
// The next item or member starts a line.
void initialiser_break(Initialiser *out);

// A VEC of `count` items of `type`. If it is empty, this prints nothing and gives false.
bool initialiser_open_list(Initialiser *out, const char *member, const char *type, int count);
void initialiser_close_list(Initialiser *out);

void initialiser_code(Initialiser *out, const char *member, const char *code); // as it is
void initialiser_integer(Initialiser *out, const char *member, int64_t value);
void initialiser_integers(Initialiser *out, const char *member, const int *values, int count);
void initialiser_bool(Initialiser *out, const char *member, bool value);
void initialiser_real(Initialiser *out, const char *member, double value);
void initialiser_string(Initialiser *out, const char *member, const char *value);

// `names` is an array of NAMED enumerators. One that it lacks is printed as its number.
#define NAMED(enumerator) [enumerator] = #enumerator
#define INITIALISER_ENUMERATOR(out, member, names, value)                                                    \
    initialiser_enumerator(out, member, names, COUNT_OF(names), value)
void initialiser_enumerator(Initialiser *out, const char *member, const char *const *names, int count,
                            int value);

// Appends a C string literal that holds these bytes.
void text_add_c_string(Text *text, const char *bytes, size_t length);
