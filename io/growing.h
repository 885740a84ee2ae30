// Files that a run adds to as it goes. A checkpoint keeps a copy of each, with what is needed to go on.
#pragma once

#include "io/formats/format.h"
#include "io/formats/write_request.h"

#include <limits.h>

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

typedef enum { GROWING_RECORD, GROWING_SERIES, GROWING_ANIMATION, GROWING_KINDS } GrowingKind;
enum { RECORD_ROWS, RECORD_BYTES, RECORD_NUMBERS };
enum { ANIMATION_FRAMES, ANIMATION_WIDTH, ANIMATION_HEIGHT, ANIMATION_NUMBERS };
enum { RECORD_FORMATS = FORMAT_NPY | FORMAT_CSV, ANIMATION_FORMATS = FORMAT_GIF | FORMAT_APNG };

// One of a run's list of them, which starts as NULL. No file stays open, so a run may keep any number.
typedef struct Growing {
    struct Growing *next;
    GrowingKind kind;
    char *path, **names; // these and the numbers are as above
    double *numbers;
    int name_count, number_count;
    int64_t bytes;   // of an animation
    bool is_changed; // a series has frames that its .pvd lacks
    char *real_path; // of a record, without links
    double *waiting; // the values of a record's rows since its last flush
    int waiting_count, waiting_capacity;
} Growing;

// Copies the description, apart from its `kind`. A record's file must exist. NULL on an error.
Growing *growing_add(Growing **list, GrowingKind kind, GrowingFile file, Error *error);
// A record is found however its path is spelled. NULL if there is none.
Growing *growing_find(Growing *list, GrowingKind kind, const char *path);
void growing_free_all(Growing *list);
// They must have been flushed.
bool growing_visit_all(const Growing *list, GrowingVisitor visitor, Error *error);
// Puts these bytes at the file's path, unless the description is one that no run gives.
bool growing_adopt(Growing **list, GrowingFile file, const void *bytes, size_t length, Error *error);

// In record.c:
bool record_add_row(Growing **list, const char *path, const char *const *names, const double *values,
                    int count, Error *error);
bool record_flush(Growing *record, Error *error);

// In series.c:
// Names the .pvd for the frame at `path`. False if the request's file name has no value in it.
bool series_path(const char *path, const WriteRequest *request, char pvd[2 * PATH_MAX]);
bool series_add_frame(Growing **list, const char *pvd, const char *path, const WriteRequest *request,
                      Error *error);
bool series_flush(Growing *series, Error *error);

// In animation.c:
// The first frame for a path starts the file afresh. `fps` is NULL for the usual rate.
bool animation_add_frame(Growing **list, const char *path, Picture *picture, const double *fps, Error *error);
