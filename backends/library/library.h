// A spec as a C library: a header, what the spec was compiled from, and the kernels in each language.
#pragma once

#include "core/ir/plan.h"
#include "gen/schedule/request.h"
#include "include/stencil.h"

enum { LIBRARY_FORMAT = 2 }; // of NAME.c

typedef VEC(stencil_generated_input) GeneratedInputs;

typedef struct {
    bool dialects[DIALECT_COUNT];
    ScheduleRequest schedule;
    bool with_main, with_fortran, for_ranks;
    bool for_one_copy; // GPU kernels can work slab by slab
} LibraryRequest;

typedef struct {
    const char *name, *text;
    bool is_the_users; // to edit, so an existing one is kept
} GeneratedFile;

typedef struct {
    VEC(GeneratedFile) files;
    VEC(const char *) warnings;
} GeneratedFiles;

extern const char *const dialect_names[DIALECT_COUNT];

void library_add(Arena *arena, GeneratedFiles *library, const char *name, const char *ending,
                 const char *text);

// Call these under arena_protect. A language that is left out has no plan.
bool library_generate(Arena *arena, const Program *program, const LibraryRequest *request,
                      const Plan *const plans[DIALECT_COUNT], const GeneratedInputs *inputs,
                      GeneratedFiles *library, Error *error);
// NAME.h: stencil.h's functions, named and typed for one spec.
const char *library_header(Arena *arena, const Program *program);
// The source that all the kernels share.
const char *library_source(const Plan *plan);
const char *library_digest(Arena *arena, const char *text);
