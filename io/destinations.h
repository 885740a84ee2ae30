// Where a run may write: to no file that another run is writing, and over none of its own inputs.
//
// The exception is a field's starting values, which its later ones may replace. They go to a stand-in beside
// the input, and take its place only once the run has succeeded.
#pragma once

#include "io/formats/claims.h"
#include "io/growing.h"

#include <limits.h>

typedef struct {
    const char *path;       // without links
    bool is_given;          // by --in, so that any `write` may replace it
    int field;              // that starts from it, or -1
    const char *field_name; // NULL if none does
    const char *stand_in;   // without links; NULL if nothing may replace it
    char *written_as;       // the path by which the run has written to the stand-in, or NULL
} KeptInput;

// It starts as {0}. The caller then gives it any inputs, which must outlive it.
typedef struct {
    KeptInput *inputs;
    int input_count;
    Claims claims;
} Destinations;

typedef struct {
    enum {
        WRITER_OF_WHOLE_FILE,
        WRITER_OF_GROWING_FILE,
        WRITER_OF_STAND_IN, // a checkpoint puts back what was there
    } kind;
    const Write *statement; // of a whole file; may be NULL
} FileWriter;

typedef struct {
    const char *path;    // to write to: the one asked for, or a stand-in
    KeptInput *replaced; // in the second case
    char real[PATH_MAX]; // the one asked for, without links
} Destination;

// Makes the path's folder, and claims the file.
bool destination_find(Destinations *all, const char *path, FileWriter writer, Destination *found,
                      Error *error);
// Call this once the file is written.
bool destination_note_written(const Destination *destination, const char *path, Error *error);
bool destinations_visit_stand_ins(const Destinations *all, GrowingVisitor visitor, Error *error);
// Puts each stand-in that was written in its input's place.
bool destinations_replace_inputs(Destinations *all, Error *error);
// Gives up the claims, and leaves any stand-in where it is.
void destinations_release(Destinations *all);
