#include "io/formats/text_lines.h"

#include <stdlib.h>
#include <string.h>

void text_lines_start(TextLines *lines, size_t offset) {
    Decoder *decoder = &lines->decoder;
    *decoder = encoding_start(lines->file->bytes, lines->file->length);
    lines->number = 0;
    lines->taken = lines->filled = 0;
    if (offset == 0) return;
    size_t left = decoder->end - decoder->at;
    decoder->at += offset < left ? offset - offset % 2 : left;
    text_lines_next(lines);
}

// Returns false at the end of the file.
static bool has_more(TextLines *lines) {
    Decoder *decoder = &lines->decoder;
    while (lines->taken == lines->filled && decoder->at < decoder->end && !lines->is_out_of_memory) {
        disk_move_on(lines->file, decoder->at - lines->file->bytes, &lines->mark);
        Decoded decoded;
        lines->is_out_of_memory = !encoding_decode(decoder, lines->piece, sizeof lines->piece, &decoded);
        lines->taken = 0;
        lines->filled = decoded.length;
    }
    return lines->taken < lines->filled && !lines->is_out_of_memory;
}

static bool reserve(TextLines *lines, size_t bytes) {
    if (bytes <= lines->capacity) return true;
    char *text = realloc(lines->text, 2 * bytes);
    lines->is_out_of_memory = !text;
    if (!text) return false;
    lines->text = text;
    lines->capacity = 2 * bytes;
    return true;
}

bool text_lines_next(TextLines *lines) {
    if (!has_more(lines)) return false;
    size_t length = 0;
    const char *line_end = NULL;
    do {
        const char *start = lines->piece + lines->taken;
        line_end = memchr(start, '\n', lines->filled - lines->taken);
        size_t count = line_end ? (size_t)(line_end - start) : lines->filled - lines->taken;
        if (!reserve(lines, length + count + 1)) return false;
        memcpy(lines->text + length, start, count);
        length += count;
        lines->taken += count + (line_end != NULL);
    } while (!line_end && has_more(lines));
    lines->text[length] = 0;
    lines->number++;
    return !lines->is_out_of_memory;
}
