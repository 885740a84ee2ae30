// checkpoint.txt: lines of words, with a version on the first and a checksum on the last.
#pragma once

#include "core/base/text.h"

#include <stdint.h>

#define MANIFEST_NAME "checkpoint.txt"

// ---- Writing: a line's first word, then its others

Text manifest_start(Arena *arena);
void manifest_line(Text *text, const char *key);
void manifest_word(Text *text, const char *word);
void manifest_number(Text *text, double number);
void manifest_checksum(Text *text, uint32_t checksum);
void manifest_finish(Text *text);

// ---- Reading

typedef VEC(const char *) ManifestLine;

typedef struct {
    const char *folder; // for messages
    VEC(ManifestLine) lines;
    int last_found;
} Manifest;

// Checks the version and the checksum.
bool manifest_parse(Arena *arena, const char *bytes, size_t length, Manifest *manifest, Error *error);
// A line that starts with `key` and, unless that is NULL, `name`. NULL if there is none.
const ManifestLine *manifest_find(Manifest *manifest, const char *key, const char *name);
// Past the end of a line, and in a line that is NULL, words are empty.
const char *line_word(const ManifestLine *line, int index);
// Returns false unless the line has exactly `count` words from `first` on, and all are numbers.
bool line_numbers(const ManifestLine *line, int first, int count, double *numbers);
bool is_checksum(const char *digits, uint32_t checksum);

// "cannot resume from FOLDER: ...", with STATUS_BAD_INPUT. Both always return false.
bool manifest_refuse(const Manifest *manifest, Error *error, const char *format, ...) PRINTF_LIKE(3, 4);
bool manifest_lacks(const Manifest *manifest, Error *error, const char *key, const char *name);
