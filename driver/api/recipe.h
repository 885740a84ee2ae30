// A recipe is all that one compilation was given, as text. `gen` writes it into NAME.c, and NAME_create
// compiles it again without opening a file. So users' files depend on none of the compiler's structs.
//
// It is a list of stencil_generated_input. First come the compiler's questions about files with their
// answers, in the order in which it asked them:
//
//   kind   name           value
//   text   a file's name  the text of the spec, or of a file that it uses
//   key    a file's name  a number, which is the same for all paths of one file
//   shape  a file's name  whether it holds truths, the rank, and the extents
//   table  a file's name  the same, and then the entries
//
// Then come the command's options: `spec`, `set`, `in`, `option` and `tuned`.
#pragma once

#include "backends/library/library.h"
#include "gen/evaluate/evaluate.h"

typedef struct {
    Arena *arena;
    GeneratedInputs inputs;
    VEC(const char *) keys; // of the files that it has been asked about
    bool loads_cells;       // the program opens a file when it runs
} Recipe;

// Reads from the disk, and notes each answer in the recipe, which starts as {.arena = arena}.
DataReader recipe_recorder(Recipe *recipe);
void recipe_add_options(Recipe *recipe, const char *spec, const Overrides *overrides, bool skips_simplifier,
                        const LibraryRequest *request);

// Gives the program, and those members of the request that bear on its kernels. Call it under arena_protect.
Program *recipe_compile(Arena *arena, const stencil_generated_input *inputs, LibraryRequest *request,
                        Error *error);
