// The lines of a text file, decoded a piece at a time, so that the whole text is never in memory.
#pragma once

#include "core/base/encoding.h"
#include "io/formats/disk.h"

// It starts as {file}. Free its `text` in the end.
typedef struct {
    const MappedFile *file;
    char *text;            // of the present line, as encoding_decode gives it, without the line's end
    int64_t number;        // from 1
    bool is_out_of_memory; // which has ended the lines early
    Decoder decoder;
    size_t capacity, mark;
    char piece[1 << 14]; // decoded text, of which the bytes from `taken` to `filled` are still to come
    size_t taken, filled;
} TextLines;

// Goes to before the first line, or with an offset other than 0 to before one that starts after that.
void text_lines_start(TextLines *lines, size_t offset);
// Returns false after the last line.
bool text_lines_next(TextLines *lines);
