// A spec's text, and places in it.
#pragma once

#include "core/base/text.h"

typedef struct {
    const char *path;
    const char *text; // UTF-8 with \n line ends and no byte-order mark; NUL-terminated
    int bytes;
    int first_fault; // where the file held a NUL or broken UTF-8, or -1
    bool is_library; // shipped with the compiler
    VEC(int) line_starts;
} Source;

// The bytes from `start` up to but not including `end`. A null source is no place at all.
typedef struct {
    const Source *source;
    int start, end;
} Range;

// Both count from 1; columns are in characters.
typedef struct {
    int line, column;
} LineColumn;

// From bytes as an editor saved them: UTF-8, or UTF-16 with a byte-order mark, and any line ends.
Source *source_from_bytes(Arena *arena, const char *path, const char *bytes, size_t count, Error *error);
// From a text that is shipped with the compiler, and so cannot be too large.
const Source *source_of_library(Arena *arena, const char *path, const char *text);
Source *source_read(Arena *arena, const char *path, Error *error);

LineColumn range_line_column(Range range);
// The range's first line, and a caret under it. No final newline.
void range_add_excerpt(Text *text, Range range);
// The range's own text, cut short if it is long.
const char *range_text(Arena *arena, Range range);
