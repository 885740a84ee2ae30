#include "core/base/text.h"

#include <stdio.h>
#include <string.h>

// Room for `length` more bytes and a terminator; returns where they go.
static char *extend(Text *text, size_t length) {
    if (!text->bytes || text->length + length >= text->capacity) {
        size_t capacity = 2 * (text->length + length) + 64;
        char *bytes = arena_alloc(text->arena, capacity);
        if (text->bytes) memcpy(bytes, text->bytes, text->length);
        text->bytes = bytes;
        text->capacity = capacity;
    }
    text->length += length;
    text->bytes[text->length] = '\0';
    return text->bytes + text->length - length;
}

void text_add(Text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_add_bytes(Text *text, const char *bytes, size_t length) {
    memcpy(extend(text, length), bytes, length);
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = extend(text, length);
    va_start(arguments, format);
    vsnprintf(end, length + 1, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}
