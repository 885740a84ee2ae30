// Prints nested C initialisers.
#include "backends/library/initialiser.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_COLUMNS = 110, INDENT = 4 };

void text_add_c_string(Text *text, const char *bytes, size_t length) {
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

static void new_line(Initialiser *out, int indent) {
    text_add(out->text, out->has_item ? ",\n" : "\n");
    out->line_start = out->text->length;
    text_format(out->text, "%*s", INDENT * indent, "");
    out->has_item = false;
}

void initialiser_break(Initialiser *out) {
    new_line(out, out->indent + 1);
}

void initialiser_code(Initialiser *out, const char *member, const char *code) {
    size_t width = strlen(code) + (member ? strlen(member) + strlen(". = ") : 0);
    if (out->has_item && out->text->length - out->line_start + strlen(", ") + width >= LINE_COLUMNS)
        new_line(out, out->indent + 2);
    if (out->has_item) text_add(out->text, ", ");
    if (member) text_format(out->text, ".%s = ", member);
    text_add(out->text, code);
    out->has_item = true;
}

void initialiser_open(Initialiser *out, const char *member, const char *before) {
    initialiser_code(out, member, arena_format(out->text->arena, "%s{", before));
    out->has_item = false;
}

void initialiser_close(Initialiser *out) {
    text_add(out->text, out->has_item ? "}" : "0}");
    out->has_item = true;
}

bool initialiser_open_list(Initialiser *out, const char *member, const char *type, int count) {
    if (count == 0) return false;
    initialiser_break(out);
    initialiser_open(out, member, "");
    initialiser_integer(out, "count", count);
    initialiser_open(out, "items", arena_format(out->text->arena, "(%s[])", type));
    out->indent++;
    return true;
}

void initialiser_close_list(Initialiser *out) {
    out->indent--;
    initialiser_close(out);
    initialiser_close(out);
}

void initialiser_integer(Initialiser *out, const char *member, int64_t value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    if (value || !member) initialiser_code(out, member, value == INT64_MIN ? "INT64_MIN" : digits);
}

void initialiser_integers(Initialiser *out, const char *member, const int *values, int count) {
    while (count > 0 && values[count - 1] == 0) count--;
    if (count == 0) return;
    initialiser_open(out, member, "");
    for (int i = 0; i < count; i++) initialiser_integer(out, NULL, values[i]);
    initialiser_close(out);
}

void initialiser_enumerator(Initialiser *out, const char *member, const char *const *names, int count,
                            int value) {
    if (value < count && names[value])
        initialiser_code(out, member, names[value]);
    else
        initialiser_integer(out, member, value);
}

void initialiser_bool(Initialiser *out, const char *member, bool value) {
    if (value || !member) initialiser_code(out, member, value ? "true" : "false");
}

// In decimal, with enough digits to come back bit for bit.
void initialiser_real(Initialiser *out, const char *member, double value) {
    char digits[40];
    int length = snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value) length = snprintf(digits, sizeof digits, "%.17g", value);
    if (!isfinite(value))
        snprintf(digits, sizeof digits, "%s%s", signbit(value) ? "-" : "", isnan(value) ? "NAN" : "INFINITY");
    else if (!strpbrk(digits, ".e"))
        snprintf(digits + length, sizeof digits - (size_t)length, ".0");
    if (value != 0 || signbit(value) || !member) initialiser_code(out, member, digits);
}

void initialiser_string(Initialiser *out, const char *member, const char *value) {
    Text literal = {.arena = out->text->arena};
    if (value) text_add_c_string(&literal, value, strlen(value));
    if (value || !member) initialiser_code(out, member, value ? text_string(&literal) : "NULL");
}
