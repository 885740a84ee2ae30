// A spec's text without its comments, line ends and spaces, which is the same however the spec is laid out.
#pragma once

#include "dsl/source.h"

typedef struct {
    const Source *source;
    const char *text;
    int *offsets; // for each byte of the source and its end: how much of `text` comes before it
} StrippedText;

// The source must have parsed.
StrippedText stripped_text_of(Arena *arena, const Source *source);
