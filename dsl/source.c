// Reads specs, brings them to one encoding, and shows places in them.
#include "dsl/source.h"

#include "core/base/encoding.h"
#include "dsl/limits.h"

#include <errno.h>
#include <string.h>

enum { EXCERPT_BEFORE = 100, EXCERPT_AFTER = 100, QUOTE_BYTES = 48 };

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

Source *source_from_bytes(Arena *arena, const char *path, const char *bytes, size_t count, Error *error) {
    if (count > LIMIT_FILE_BYTES) {
        error_set(error, STATUS_BAD_INPUT, "%s is too large for a spec: the limit is %d MiB", path,
                  LIMIT_FILE_BYTES >> 20);
        return NULL;
    }
    size_t room = 3 * count + DECODING_SLACK;
    char *text = ARENA_NEW(arena, char, room + 1);
    Decoder decoder = encoding_start(bytes, count);
    Decoded decoded;
    if (!encoding_decode(&decoder, text, room, &decoded)) longjmp(*arena->on_full, 1);

    Source *source =
        ARENA_MAKE(arena, Source, path, text, (int)decoded.length, (int)decoded.first_fault, false, {0});
    VEC_PUSH(arena, source->line_starts, 0);
    for (int at = 0; at < source->bytes; at++)
        if (text[at] == '\n') VEC_PUSH(arena, source->line_starts, at + 1);
    return source;
}

const Source *source_of_library(Arena *arena, const char *path, const char *text) {
    Source *source = source_from_bytes(arena, path, text, strlen(text), NULL);
    source->is_library = true;
    return source;
}

Source *source_read(Arena *arena, const char *path, Error *error) {
    char *bytes = ARENA_NEW(arena, char, LIMIT_FILE_BYTES + 1); // untouched pages cost nothing
    FILE *file = fopen(path, "rb");
    size_t count = file ? fread(bytes, 1, LIMIT_FILE_BYTES + 1, file) : 0;
    int problem = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (!problem) return source_from_bytes(arena, path, bytes, count, error);
    error_set(error, STATUS_BAD_INPUT, "can't read %s: %s", path, strerror(problem));
    return NULL;
}

static int line_of(Range range) {
    int low = 0, high = range.source->line_starts.count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (range.source->line_starts.items[middle] <= range.start)
            low = middle;
        else
            high = middle;
    }
    return low;
}

LineColumn range_line_column(Range range) {
    int line = line_of(range);
    LineColumn position = {line + 1, 1};
    for (int at = range.source->line_starts.items[line]; at < range.start; at++)
        position.column += !continues_character(range.source->text[at]);
    return position;
}

// Control characters and broken bytes would garble a terminal.
static void add_printable(Text *text, const char *bytes, int count) {
    for (int at = 0; at < count;) {
        unsigned character;
        int length = utf8_decode(bytes + at, &character);
        bool control = (character < ' ' && character != '\t') || (character >= 0x7F && character < 0xA0);
        if (!length || control)
            text_add(text, "?");
        else
            text_add_bytes(text, bytes + at, (size_t)length);
        at += length ? length : 1;
    }
}

void range_add_excerpt(Text *text, Range range) {
    const char *bytes = range.source->text;
    int line_start = range.source->line_starts.items[line_of(range)];
    int first = range.start - line_start > EXCERPT_BEFORE ? range.start - EXCERPT_BEFORE : line_start;
    while (first < range.start && continues_character(bytes[first])) first++;
    int last = range.start;
    while (last < range.source->bytes && bytes[last] != '\n' && last < range.start + EXCERPT_AFTER) last++;

    text_add(text, first > line_start ? " ..." : "    ");
    add_printable(text, bytes + first, last - first);
    text_add(text, last < range.source->bytes && bytes[last] != '\n' ? "...\n    " : "\n    ");
    for (int at = first; at < range.start; at++)
        if (!continues_character(bytes[at])) text_add(text, bytes[at] == '\t' ? "\t" : " ");
    text_add(text, "^");
    for (int at = range.start + 1; at < range.end && at < last; at++)
        if (!continues_character(bytes[at])) text_add(text, "~");
}

const char *range_text(Arena *arena, Range range) {
    const char *bytes = range.source->text + range.start;
    int whole = range.end - range.start, count = 0;
    while (count < whole && bytes[count] != '\n' &&
           (count < QUOTE_BYTES || continues_character(bytes[count])))
        count++;
    Text text = {.arena = arena};
    add_printable(&text, bytes, count);
    text_add(&text, count < whole ? "..." : "");
    return text_string(&text);
}
