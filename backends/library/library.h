// A spec as a C library: a header, the program as data, and the kernels in each language.
#pragma once

#include "core/abi.h"
#include "gen/schedule/request.h"

typedef struct {
    bool dialects[DIALECT_COUNT];
    ScheduleRequest schedule;
} LibraryRequest;

typedef struct {
    const char *name, *text;
} LibraryFile;

typedef VEC(LibraryFile) LibraryFiles;

// Call it under arena_protect.
bool library_generate(Arena *arena, const Program *program, const LibraryRequest *request,
                      LibraryFiles *files, Error *error);
