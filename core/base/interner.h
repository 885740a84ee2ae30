// Numbers keys, which are lists of words, from 1 in the order in which they first come.
#pragma once

#include "core/base/arena.h"

#include <stdint.h>

typedef struct {
    const int64_t *words;
    int length, number;
    uint32_t hash;
} InternedKey;

// It starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    InternedKey *keys;
    int count, capacity;
} Interner;

// A new key gets the number count + 1.
int interner_number(Interner *interner, const int64_t *words, int length);
