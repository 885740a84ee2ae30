// Builds the one JSON object that --json prints.
#include "driver/cli/json.h"

#include "backends/library/c_text.h"
#include "core/base/encoding.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

// A path may hold any bytes, and JSON only UTF-8.
static void add_quoted(Text *text, const char *string) {
    text_add(text, "\"");
    for (const unsigned char *s = (const unsigned char *)string; *s;) {
        unsigned character;
        int length = utf8_decode((const char *)s, &character);
        if (length == 0)
            text_add(text, "\\ufffd");
        else if (*s == '"' || *s == '\\')
            text_format(text, "\\%c", *s);
        else if (*s == '\n')
            text_add(text, "\\n");
        else if (*s < ' ')
            text_format(text, "\\u%04x", *s);
        else
            text_add_bytes(text, (const char *)s, (size_t)length);
        s += length ? length : 1;
    }
    text_add(text, "\"");
}

static void start_item(Json *json, const char *key) {
    if (json->has_item) text_add(&json->text, ", ");
    json->has_item = true;
    if (!key) return;
    add_quoted(&json->text, key);
    text_add(&json->text, ": ");
}

static void open_brackets(Json *json, const char *key, const char brackets[2]) {
    assert(json->depth < JSON_MAX_DEPTH);
    start_item(json, key);
    text_add_bytes(&json->text, brackets, 1);
    json->closers[json->depth++] = brackets[1];
    json->has_item = false;
}

void json_open_object(Json *json, const char *key) {
    open_brackets(json, key, "{}");
}

void json_open_array(Json *json, const char *key) {
    open_brackets(json, key, "[]");
}

void json_close(Json *json) {
    text_add_bytes(&json->text, &json->closers[--json->depth], 1);
    json->has_item = true;
}

void json_string(Json *json, const char *key, const char *value) {
    start_item(json, key);
    if (value)
        add_quoted(&json->text, value);
    else
        text_add(&json->text, "null");
}

void json_number(Json *json, const char *key, double value) {
    start_item(json, key);
    text_add(&json->text, isfinite(value) ? shortest_digits(json->text.arena, value) : "null");
}

void json_integer(Json *json, const char *key, int64_t value) {
    start_item(json, key);
    text_format(&json->text, "%" PRId64, value);
}

void json_bool(Json *json, const char *key, bool value) {
    start_item(json, key);
    text_add(&json->text, value ? "true" : "false");
}

void json_strings(Json *json, const char *key, const char *const *values, int count) {
    json_open_array(json, key);
    for (int i = 0; i < count; i++) json_string(json, NULL, values[i]);
    json_close(json);
}

void json_integers(Json *json, const char *key, const int64_t *values, int count) {
    json_open_array(json, key);
    for (int i = 0; i < count; i++) json_integer(json, NULL, values[i]);
    json_close(json);
}
