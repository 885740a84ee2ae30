// Files that a run adds to as it goes. A checkpoint keeps a copy of each, with what is needed to go on.
#pragma once

#include "core/base/error.h"

// Checkpoints of every later version must still give the same meaning to a kind's names and numbers.
//   "record"   names: the columns        numbers: the count of rows, then of bytes
//   "series"   names: the frames' files  numbers: their times
//   "animation"                          numbers: the count of frames, their width and their height
//   "replacement"  has neither: it waits for the run to succeed, to take the place of an input
typedef struct {
    const char *kind, *path;
    const char *const *names;
    const double *numbers;
    int name_count, number_count;
    const char *stand_in; // where a replacement waits; NULL for the other kinds
} GrowingFile;

typedef struct {
    bool (*visit)(void *context, const GrowingFile *file, Error *error);
    void *context;
} GrowingVisitor;

// Refuses a description that no run gives. It always returns false.
static inline bool growing_file_refuse(const GrowingFile *file, Error *error) {
    return error_set(error, STATUS_BAD_INPUT, "cannot go on with %s: it is not a valid %s", file->path,
                     file->kind);
}
