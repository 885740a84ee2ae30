// The front end: from a spec's text to a Program whose kernels are not yet frozen.
#pragma once

#include "core/ir/file_shape.h"
#include "dsl/syntax.h"
#include "gen/evaluate/landmark.h"

// NAME=VALUE on the command line.
typedef struct {
    const char *name, *value;
} Override;

// It starts as {0}, which changes nothing.
typedef struct {
    VEC(Override) settings; // --set: a const or param, and an expression of the language
    VEC(Override) inputs;   // --in: a field and a path, as the process would open it
    VEC(Override) outputs;  // --out: a field and a path; they become ROUTINE_FINISH
    int grid_axes;          // --grid: how many counts it gives, or 0
    int64_t grid[MAX_AXES];
    bool has_precision; // --precision
    Precision precision;
} Overrides;

// How the front end reaches files. Each function fills in the error, without a position, if it fails.
typedef struct {
    // For the spec and each `use`: a string that is the same for all paths of one file, and the file's text.
    const char *(*key)(void *context, const char *path, Arena *arena, Error *error);
    const Source *(*source)(void *context, const char *path, Arena *arena, Error *error);
    // For a cell-wise `load` or --in. `axes` is how many axes the field has.
    bool (*shape)(void *context, const char *path, int axes, FileShape *shape, Error *error);
    // For a `load` in a const or param: the entries, last index fastest, allocated in the arena.
    bool (*table)(void *context, const char *path, Arena *arena, FileShape *shape, const double **entries,
                  Error *error);
    void *context;
} DataReader;

// The text of a library that `use NAME` brings in, or of the prelude.
typedef struct {
    const char *name;
    const Source *source;
} LibraryText;

typedef VEC(LibraryText) LibraryTexts;

// What a checkpoint needs compiled so that it can go on. Starts as {0}, which changes nothing.
typedef struct {
    bool is_resuming;       // a spec that an earlier release accepted must then get no worse than a warning
    LibraryTexts libraries; // they take the place of the built-in ones of these names
    // If not NULL, Evaluation.library_calls[interrupted_call] is compiled a second time, with these procs in
    // place of the library's. Only a checkpoint leads into that version, and it ends where the other does.
    const Source *former_procs;
    int interrupted_call;
} Resumption;

typedef struct {
    const char *path; // names the spec in messages; `use` and `load` are relative to it
    const char *text; // NULL to read the file
    size_t text_bytes;
    Overrides overrides;
    bool grid_may_be_absent; // for `check`: a file of functions and constants alone is fine
    bool samples_apart;      // each `sample` gets a kernel of its own, for code that has no runtime to gather
    DataReader reader;
    Resumption resumption;
} EvaluateRequest;

typedef struct {
    AstBlock syntax; // of the spec's own file
    struct Evaluator *evaluator;
    Program *program;
    VEC(const char *) warnings; // located, and printed as they are; no final newline
    VEC(const char *) files;    // each spec and data file that was read, for a depfile
    // For checkpoints:
    VEC(const Source *) sources; // the prelude, the spec, then all that it uses
    VEC(Table) tables;           // from `load` in a const or param
    LibraryTexts libraries;      // those that the spec sees
    VEC(const Landmark *) loops;
    VEC(const Landmark *) library_calls; // of a library's procs, from the user's text
    const Landmark *params;              // the last of them
    VEC(Landmark) measured;              // scalars that the compiler keeps beside those
} Evaluation;

// The text that this release has for a library, or NULL.
const char *built_in_library(Arena *arena, const char *name);

// Call these in turn, under arena_protect. Everything in the result lives in the arena. The files that the
// spec uses are parsed as evaluation comes to them.
bool parse_spec(Arena *arena, const EvaluateRequest *request, Evaluation *result, Error *error);
bool evaluate_spec(Evaluation *result, Error *error);
