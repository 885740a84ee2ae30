#include "runtime/files/text_lines.h"

#include <stdlib.h>

void text_lines_start(TextLines *lines, size_t offset) {
    lines->decoder = encoding_start(lines->file->bytes, lines->file->length);
    lines->number = 0;
    if (offset == 0) return;
    lines->decoder.at += offset - offset % 2;
    text_lines_next(lines);
}

static bool grow(TextLines *lines) {
    size_t capacity = lines->capacity ? 2 * lines->capacity : 256;
    char *text = realloc(lines->text, capacity);
    lines->is_out_of_memory = !text;
    if (!text) return false;
    lines->text = text;
    lines->capacity = capacity;
    return true;
}

bool text_lines_next(TextLines *lines) {
    Decoder *decoder = &lines->decoder;
    if (decoder->at == decoder->end || lines->is_out_of_memory) return false;
    disk_move_on(lines->file, decoder->at - lines->file->bytes, &lines->mark);
    size_t length = 0;
    do {
        if (length + LONGEST_CHARACTER >= lines->capacity && !grow(lines)) return false;
        int count = encoding_next(decoder, lines->text + length);
        if (count == 1 && lines->text[length] == '\n') break;
        length += count;
    } while (decoder->at != decoder->end);
    lines->text[length] = 0;
    lines->number++;
    return true;
}
