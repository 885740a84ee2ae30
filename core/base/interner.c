// An open-addressed table of keys.
#include "core/base/interner.h"

#include <string.h>

static uint32_t hash_of(const int64_t *words, int length) {
    uint64_t hash = 0;
    for (int i = 0; i < length; i++) {
        hash = (hash + (uint64_t)words[i] + 1) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

static bool same_key(const InternedKey *a, const InternedKey *b) {
    return a->hash == b->hash && a->length == b->length &&
           memcmp(a->words, b->words, sizeof(int64_t) * (size_t)a->length) == 0;
}

// The place that holds the key, or the empty one where it belongs.
static InternedKey *place_for(const Interner *interner, const InternedKey *key) {
    uint32_t mask = (uint32_t)interner->capacity - 1, at = key->hash & mask;
    while (interner->keys[at].number && !same_key(&interner->keys[at], key)) at = (at + 1) & mask;
    return &interner->keys[at];
}

static void grow(Interner *interner) {
    Interner old = *interner;
    interner->capacity = old.capacity ? 4 * old.capacity : 16;
    interner->keys = ARENA_NEW(interner->arena, InternedKey, interner->capacity);
    for (int i = 0; i < old.capacity; i++)
        if (old.keys[i].number) *place_for(interner, &old.keys[i]) = old.keys[i];
}

int interner_number(Interner *interner, const int64_t *words, int length) {
    if (2 * interner->count >= interner->capacity) grow(interner);
    InternedKey key = {words, length, interner->count + 1, hash_of(words, length)};
    InternedKey *place = place_for(interner, &key);
    if (!place->number) {
        key.words =
            memcpy(ARENA_NEW(interner->arena, int64_t, length), words, sizeof(int64_t) * (size_t)length);
        *place = key;
        interner->count++;
    }
    return place->number;
}
