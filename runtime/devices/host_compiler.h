// The system's C compiler, which turns kernel text into shared libraries.
#pragma once

#include "runtime/devices/cache.h"

enum { MAX_COMPILER_WORDS = 32 };

// Starts as {0}, and must not be moved once found.
typedef struct {
    char command[PATH_MAX];
    char *words[MAX_COMPILER_WORDS]; // in `command`: the program, then any options
    int word_count;
    Sha256 target; // the compiler's files, the flags and the CPU
} HostCompiler;

// STENCILC_CC, else CC, else "cc".
const char *host_compiler_command(void);
// Starts no process.
bool host_compiler_find(HostCompiler *compiler, Error *error);
// Writes the library to the entry.
bool host_compiler_build(const HostCompiler *compiler, const char *source, const CacheEntry *entry,
                         Error *error);
// Fails if a library that it built, once loaded, shows arithmetic other than what was written.
bool host_compiler_check(void *library, Error *error);
