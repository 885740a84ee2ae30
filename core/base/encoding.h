// Text as people save it, turned into clean UTF-8 by iconv.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Text is UTF-16 if its byte-order mark says so, and otherwise UTF-8. The mark is dropped, and CRLF and CR
// become LF. What is not text (a zero or a malformed sequence) becomes U+FFFD.
typedef struct {
    const unsigned char *at, *end; // `at` may be moved on by an even count
    const char *charset;
    bool follows_cr; // so a LF that comes next ends no further line
    bool has_begun;  // it has given some text
    bool has_zero;   // as UTF-16 without a mark has
} Decoder;

enum {
    LONGEST_CHARACTER = 4,
    LONGEST_SEQUENCE = 6, // glibc's iconv lets the obsolete ones beyond U+10FFFF through from UTF-8 to UTF-8
    DECODING_SLACK = 3 * (LONGEST_SEQUENCE + 1),
};

Decoder encoding_start(const void *bytes, size_t length);

typedef struct {
    size_t length;
    ptrdiff_t first_fault; // the offset of the first U+FFFD that was put in, or -1
} Decoded;

// Decodes more of it into `room` bytes: all that is left, given three for each byte of that and
// DECODING_SLACK. False if memory ran out.
bool encoding_decode(Decoder *decoder, char *text, size_t room, Decoded *decoded);

// The character at the start of a string, and its length in bytes: 0 if it is not valid UTF-8.
int utf8_decode(const char *text, unsigned *character);
