// Interned names: equal spellings are one pointer.
#pragma once

#include "core/base/arena.h"

typedef struct Name {
    const char *text;
    const char *quoted; // in backquotes, for messages
    int id;             // from 1
    struct Name *next;  // in its bucket
} Name;

// It starts as {.arena = arena}.
typedef struct {
    Arena *arena;
    Name **buckets;
    int count;
} Names;

const Name *names_intern(Names *names, const char *text);
bool name_is(const Name *name, const char *text); // false for NULL
// The name's place in a list that ends with NULL, or -1.
int name_among(const Name *name, const char *const words[]);
