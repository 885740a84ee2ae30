#include "backends/library/c_text.h"

#include "core/base/identifier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_FORTRAN_STEM = 59, LINE_COLUMNS = 110 };

static void add_literal(Text *text, const char *bytes, size_t length) {
    text_add(text, "\"");
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)bytes[i];
        bool could_start_trigraph = c == '?' && i > 0 && bytes[i - 1] == '?';
        if (c == '\n')
            text_add(text, "\\n");
        else if (c == '"' || c == '\\' || could_start_trigraph)
            text_format(text, "\\%c", c);
        else if (c < ' ' || c > '~')
            text_format(text, "\\%03o", c);
        else
            text_add_bytes(text, &bytes[i], 1);
    }
    text_add(text, "\"");
}

const char *c_string(Arena *arena, const char *string) {
    Text literal = {.arena = arena};
    add_literal(&literal, string, strlen(string));
    return text_string(&literal);
}

void text_add_c_lines(Text *text, const char *string) {
    do {
        size_t length = strcspn(string, "\n");
        length += string[length] == '\n';
        text_add(text, "\n    ");
        add_literal(text, string, length);
        string += length;
    } while (*string);
}

void text_add_item(Text *text, const char *item) {
    const char *all = text_string(text), *line = memrchr(all, '\n', text->length);
    bool is_full = text->length - (size_t)(line ? line - all : 0) + strlen(item) > LINE_COLUMNS;
    text_format(text, "%s%s", all[text->length - 1] == '{' ? "" : is_full ? ",\n    " : ", ", item);
}

const char *shortest_digits(Arena *arena, double value) {
    for (int count = 15;; count++) {
        const char *digits = arena_format(arena, "%.*g", count, value);
        if (count == 17 || strtod(digits, NULL) == value) return digits;
    }
}

const char *c_double(Arena *arena, double value) {
    if (isnan(value)) return "(double)NAN";
    if (isinf(value)) return value > 0 ? "HUGE_VAL" : "(-HUGE_VAL)";
    const char *digits = shortest_digits(arena, value);
    return arena_format(arena, signbit(value) ? "(%s%s)" : "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

// The names of stencil.h start with "stencil_", and those inside generated files with "sc_".
const char *c_prefix(Arena *arena, const char *spec_name) {
    const char *prefix = name_as_identifier(arena, spec_name);
    bool is_taken = strcasecmp(prefix, "stencil") == 0 || strcasecmp(prefix, "sc") == 0;
    return is_taken ? arena_format(arena, "%s_spec", prefix) : prefix;
}

void names_reserve(NameSet *set, const char *words) {
    while (*words) {
        int length = (int)strcspn(words, " ");
        VEC_PUSH(set->arena, set->taken, arena_format(set->arena, "%.*s", length, words));
        words += length + (words[length] == ' ');
    }
}

static bool is_taken(const NameSet *set, const char *identifier) {
    VEC_EACH (other, set->taken)
        if ((set->as_in_fortran ? strcasecmp : strcmp)(*other, identifier) == 0) return true;
    return false;
}

const char *names_take(NameSet *set, const char *name) {
    Arena *arena = set->arena;
    const char *stem = set->as_in_fortran ? arena_format(arena, "%.*s", LONGEST_FORTRAN_STEM, name)
                                          : name_as_identifier(arena, name);
    const char *identifier = stem;
    for (int n = 2; is_taken(set, identifier); n++) identifier = arena_format(arena, "%s_%d", stem, n);
    VEC_PUSH(arena, set->taken, identifier);
    return identifier;
}
