// Text as people save it, turned into clean UTF-8.
#pragma once

#include <stddef.h>

typedef struct {
    char *bytes; // from malloc and ended by a zero; NULL if memory ran out
    size_t length;
    // The offset in `bytes` of the first thing that was not text (a zero or a malformed sequence, which
    // becomes U+FFFD), or -1.
    ptrdiff_t first_fault;
} DecodedText;

// Reads UTF-8, or UTF-16 in either byte order. Drops a byte-order mark and turns CRLF and CR into LF.
DecodedText encoding_decode(const void *bytes, size_t length);
