// The files that a run's fields start from, by their digests. A checkpoint is of no run with other ones.
#pragma once

#include "core/base/sha256.h"
#include "gen/evaluate/evaluate.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/mpi/ranks.h"

typedef struct {
    const char *field; // that --in gives it to; NULL for a `load`
    const char *path, *digest;
} InputFile;

typedef VEC(InputFile) Inputs;

// Every rank calls it, and the first reads the files.
bool inputs_digest(Arena *arena, const Program *program, const Overrides *overrides, Ranks *ranks,
                   Inputs *inputs, Error *error);
void inputs_describe(const Inputs *inputs, Text *text);
// Fails with the first difference. A manifest without digests passes.
bool inputs_check(const Inputs *inputs, Manifest *manifest, Error *error);
