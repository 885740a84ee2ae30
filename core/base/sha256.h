// SHA-256, through Nettle, for the cache's keys and for checksums.
#pragma once

#include "core/base/arena.h"

#include <nettle/sha2.h>

// Nettle makes this name a macro for its own function, which takes other arguments.
#undef sha256_digest

enum { SHA256_BYTES = SHA256_DIGEST_SIZE };

// A copy goes on by itself, so one beginning may serve several digests.
typedef struct sha256_ctx Sha256;

typedef struct {
    unsigned char bytes[SHA256_BYTES];
} Digest;

Sha256 sha256_start(void);
void sha256_add(Sha256 *hash, const void *bytes, size_t length);
// The string's final zero is added too, so that a sequence of strings is unambiguous.
void sha256_add_string(Sha256 *hash, const char *string);
Digest sha256_digest(Sha256 hash);
const char *digest_text(Arena *arena, Digest digest); // in hexadecimal digits
