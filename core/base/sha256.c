#include "core/base/sha256.h"

#include <stdio.h>
#include <string.h>

Sha256 sha256_start(void) {
    Sha256 hash;
    nettle_sha256_init(&hash);
    return hash;
}

void sha256_add(Sha256 *hash, const void *bytes, size_t length) {
    nettle_sha256_update(hash, length, bytes);
}

void sha256_add_string(Sha256 *hash, const char *string) {
    sha256_add(hash, string, strlen(string) + 1);
}

Digest sha256_digest(Sha256 hash) {
    Digest digest;
    nettle_sha256_digest(&hash, sizeof digest.bytes, digest.bytes);
    return digest;
}

const char *digest_text(Arena *arena, Digest digest) {
    char *digits = ARENA_NEW(arena, char, 2 * SHA256_BYTES + 1);
    for (int i = 0; i < SHA256_BYTES; i++) snprintf(digits + 2 * i, 3, "%02x", digest.bytes[i]);
    return digits;
}
