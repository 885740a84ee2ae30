// A hash table of names.
#include "dsl/names.h"

#include <stdint.h>
#include <string.h>

enum { BUCKETS = 1 << 13 };

const Name *names_intern(Names *names, const char *text) {
    if (!names->buckets) names->buckets = ARENA_NEW(names->arena, Name *, BUCKETS);
    uint32_t hash = 2166136261U;
    for (const char *at = text; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619U;
    Name **bucket = &names->buckets[hash % BUCKETS];
    for (Name *name = *bucket; name; name = name->next)
        if (name_is(name, text)) return name;
    return *bucket = ARENA_MAKE(names->arena, Name, arena_format(names->arena, "%s", text),
                                arena_format(names->arena, "`%s`", text), ++names->count, *bucket);
}

bool name_is(const Name *name, const char *text) {
    return name && !strcmp(name->text, text);
}

int name_among(const Name *name, const char *const words[]) {
    for (int i = 0; words[i]; i++)
        if (name_is(name, words[i])) return i;
    return -1;
}
