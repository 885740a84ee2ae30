// Text as people save it, turned into clean UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *bytes; // from malloc and ended by a zero; NULL if memory ran out
    size_t length;
    // The offset in `bytes` of the first thing that was not text (a zero or a malformed sequence, which
    // becomes U+FFFD), or -1.
    ptrdiff_t first_fault;
} DecodedText;

// Reads UTF-8, or UTF-16 in either byte order. Drops a byte-order mark and turns CRLF and CR into LF.
DecodedText encoding_decode(const void *bytes, size_t length);

// ---- The same, a character at a time

typedef enum { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG } Encoding;

typedef struct {
    const unsigned char *at, *end; // `at` may be moved on by an even count
    Encoding encoding;
    uint32_t previous;
    bool has_begun, has_fault;
} Decoder;

enum { LONGEST_CHARACTER = 4 };

Decoder encoding_start(const void *bytes, size_t length);
// Needs `at` before `end`. Gives the count of bytes that it wrote, which is 0 for a dropped character.
int encoding_next(Decoder *decoder, char character[LONGEST_CHARACTER]);
