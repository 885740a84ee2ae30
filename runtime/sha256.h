// SHA-256 (FIPS 180-4), for the cache's keys and checksums.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHA256_BYTES = 32, SHA256_BLOCK_BYTES = 64 };

typedef struct {
    uint32_t state[8];
    uint64_t length;
    unsigned char block[SHA256_BLOCK_BYTES];
} Sha256;

typedef struct {
    unsigned char bytes[SHA256_BYTES];
} Digest;

Sha256 sha256_start(void);
void sha256_add(Sha256 *hash, const void *bytes, size_t length);
// With its final zero, so that a sequence of strings is unambiguous.
void sha256_add_string(Sha256 *hash, const char *string);
Digest sha256_digest(Sha256 hash);
