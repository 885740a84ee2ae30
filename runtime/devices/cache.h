// Compiled kernels on disk. An entry is its contents, then a checksum of them and of its key.
// Entries appear by renaming, so processes and threads need no locks.
#pragma once

#include "core/base/error.h"
#include "core/base/sha256.h"

#include <limits.h>

// Starts as {0}.
typedef struct {
    char folder[PATH_MAX - 128]; // with room for an entry's name
    bool is_temporary;
} Cache;

typedef struct {
    Digest key;
    char path[PATH_MAX];
} CacheEntry;

// $XDG_CACHE_HOME/stencilc, else ~/.cache/stencilc, else a temporary folder that closing removes.
// It does nothing if the cache is open.
bool cache_open(Cache *cache, Error *error);
void cache_close(Cache *cache);
// Fails, with advice, if no shared library can be loaded from it.
bool cache_check_executable(const Cache *cache, Error *error);

// `target` holds all that the result depends on besides the source: compiler, flags and device.
CacheEntry cache_entry(const Cache *cache, Sha256 target, const char *source, const char *extension);

// The contents, followed by a zero, for the caller to free. NULL if the entry is missing or damaged.
char *cache_read(const CacheEntry *entry, size_t *length);
bool cache_write(const CacheEntry *entry, const void *contents, size_t length, Error *error);

// Saves the compiler's log and the source in a temporary file. The error is `problem` and that file's name.
// Always returns false.
bool report_compiler_failure(const char *problem, const char *log, size_t log_length, const char *source,
                             Error *error);

#define GENERATED_CODE_REFUSED "internal error: generated code did not compile"
