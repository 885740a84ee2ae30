// A spec as a C library: a header, the program as text, and the kernels in each language.
#pragma once

#include "core/ir/abi.h"
#include "gen/schedule/request.h"

typedef struct {
    bool dialects[DIALECT_COUNT];
    ScheduleRequest schedule;
    bool with_main, with_fortran, for_ranks;
    bool for_one_copy; // GPU kernels can work slab by slab, and no steps are fused
} LibraryRequest;

typedef struct {
    const char *name, *text;
    bool is_the_users; // to edit, so an existing one is kept
} LibraryFile;

typedef struct {
    VEC(LibraryFile) files;
    VEC(const char *) warnings;
} Library;

extern const char *const dialect_names[DIALECT_COUNT];

void library_add(Arena *arena, Library *library, const char *name, const char *ending, const char *text);

// Call it under arena_protect.
bool library_generate(Arena *arena, const Program *program, const LibraryRequest *request, Library *library,
                      Error *error);
