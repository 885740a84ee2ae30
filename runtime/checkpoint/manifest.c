#include "runtime/checkpoint/manifest.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { VERSION = 1, CHECKSUM_DIGITS = 8 };
static const char magic[] = "stencilc-checkpoint ", ending[] = "end ";

// ---- Writing

Text manifest_start(Arena *arena) {
    Text text = {.arena = arena};
    text_format(&text, "%s%d", magic, VERSION);
    return text;
}

void manifest_line(Text *text, const char *key) {
    text_format(text, "\n%s", key);
}

void manifest_word(Text *text, const char *word) {
    text_add(text, " ");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '%')
            text_format(text, "%%%02X", *at);
        else
            text_add_bytes(text, (const char *)at, 1);
}

void manifest_number(Text *text, double number) {
    text_format(text, " %.17g", isnan(number) ? NAN : number); // devices differ in the sign of a NaN
}

void manifest_checksum(Text *text, uint32_t checksum) {
    text_format(text, " %08x", checksum);
}

void manifest_finish(Text *text) {
    text_add(text, "\n");
    text_format(text, "%s%08lx\n", ending, crc32_z(0, (const Bytef *)text->bytes, text->length));
}

// ---- Reading

bool manifest_refuse(const Manifest *manifest, Error *error, const char *format, ...) {
    FORMAT_TEXT(reason, sizeof error->message / 2, format);
    return error_set(error, STATUS_BAD_INPUT, "cannot resume from %s: %s", manifest->folder, reason);
}

bool manifest_lacks(const Manifest *manifest, Error *error, const char *key, const char *name) {
    return manifest_refuse(manifest, error, MANIFEST_NAME " has no valid line `%s%s%s`", key, name ? " " : "",
                           name ? name : "");
}

static void unescape(char *word) {
    char *to = word;
    for (; *word; word++) {
        bool is_escape =
            word[0] == '%' && isxdigit((unsigned char)word[1]) && isxdigit((unsigned char)word[2]);
        *to++ = is_escape ? (char)strtol((char[]){word[1], word[2], 0}, NULL, 16) : *word;
        if (is_escape) word += 2;
    }
    *to = 0;
}

static void split(Arena *arena, char *text, Manifest *manifest) {
    for (char *line = strsep(&text, "\n"); line; line = strsep(&text, "\n")) {
        ManifestLine words = {0};
        for (char *word = strsep(&line, " "); word; word = strsep(&line, " ")) {
            unescape(word);
            VEC_PUSH(arena, words, word);
        }
        VEC_PUSH(arena, manifest->lines, words);
    }
}

bool is_checksum(const char *digits, uint32_t checksum) {
    char expected[CHECKSUM_DIGITS + 1];
    snprintf(expected, sizeof expected, "%08x", checksum);
    return strncmp(digits, expected, CHECKSUM_DIGITS) == 0;
}

bool manifest_parse(Arena *arena, const char *bytes, size_t length, Manifest *manifest, Error *error) {
    char *text = ARENA_NEW(arena, char, length + 1);
    memcpy(text, bytes, length);
    if (strncmp(text, magic, strlen(magic)) != 0)
        return manifest_refuse(manifest, error,
                               MANIFEST_NAME " is damaged, or is not a checkpoint of stencilc");
    long version = strtol(text + strlen(magic), NULL, 10);
    if (version > VERSION)
        return manifest_refuse(manifest, error,
                               "it has version %ld of the format, and this stencilc reads up to %d", version,
                               VERSION);
    size_t body = length - strlen(ending) - CHECKSUM_DIGITS - 1; // the magic is longer than the last line
    if (strncmp(text + body, ending, strlen(ending)) != 0 || text[length - 1] != '\n')
        return manifest_refuse(manifest, error, MANIFEST_NAME " is damaged: it is cut short");
    if (version < 1 ||
        !is_checksum(text + body + strlen(ending), (uint32_t)crc32_z(0, (const Bytef *)text, body)))
        return manifest_refuse(manifest, error, MANIFEST_NAME " is damaged: its checksum is wrong");
    split(arena, text, manifest);
    return true;
}

// Lines are mostly wanted in their order, so the search starts at the last one found.
const ManifestLine *manifest_find(Manifest *manifest, const char *key, const char *name) {
    for (int i = 0; i < manifest->lines.count; i++) {
        int at = (manifest->last_found + i) % manifest->lines.count;
        const ManifestLine *line = &manifest->lines.items[at];
        if (strcmp(line_word(line, 0), key) != 0 || (name && strcmp(line_word(line, 1), name) != 0)) continue;
        manifest->last_found = at;
        return line;
    }
    return NULL;
}

const char *line_word(const ManifestLine *line, int index) {
    return line && index < line->count ? line->items[index] : "";
}

bool line_numbers(const ManifestLine *line, int first, int count, double *numbers) {
    if (!line || line->count != first + count) return false;
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtod(line->items[first + i], &end);
        if (*end || end == line->items[first + i]) return false;
    }
    return true;
}
