// A growing string in an arena.
#pragma once

#include "core/base/arena.h"

// It starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_add(Text *text, const char *string);
void text_add_bytes(Text *text, const char *bytes, size_t length);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const Text *text);
