// The files that one run writes: `write`, `record` and --out.
#pragma once

#include "core/base/error.h"
#include "io/formats/destinations.h"
#include "io/formats/view.h"

#include <stddef.h>

typedef struct Picture Picture;

// For a .npy, .vti or .csv whose cells are not all at hand: other processes have some, or they come in
// pieces.
typedef struct {
    void *context;
    // Takes the place of the format's writer, on the empty file at `path`. `name` is for messages.
    bool (*write)(void *context, const char *path, const char *name, Error *error);
    // Takes the place of raw_write_cells.
    void (*write_cells)(void *context, const ItemView *items, int item_count, int zeros, Storage storage);
} JointWriting;

// For a picture whose cells other processes share. It is drawn a part at a time.
typedef struct {
    void *context;
    int parts;
    // Makes the request's views hold these planes, from their plane 0 on, in place of those they held.
    bool (*fetch)(void *context, Planes planes, Error *error);
} PlaneSource;

// Options that are not given are zero.
typedef struct {
    const char *path;
    // If the spec's path has values in it, the path without those that number the frames: "out/u_.vti" for
    // "out/u_{n:03}.vti".
    const char *series;
    const Write *statement; // that makes the request
    Geometry geometry;      // after any slice
    const ItemView *items;
    int item_count;
    bool has_time, has_range, has_scale, has_fps;
    double time, range[2], scale, fps;
    const char *colormap;
    const ItemView *hide, *lic; // on the same cells as the items; `lic` has a component for each grid axis
    int threads;                // for drawing
    void *context;
    void (*show)(void *context, Picture *picture); // is given any picture that is drawn; may be NULL
    const JointWriting *joint;
    const PlaneSource *source;
} WriteRequest;

typedef struct Outputs Outputs;

// Relative paths go into `folder`, which may be NULL and is made when first needed. NULL if out of memory.
Outputs *outputs_open(const char *folder);
// Flushes, then frees even if that fails. Call it after a failed run too, to keep the rows recorded so far.
bool outputs_close(Outputs *outputs, Error *error);
// Flushes, and ends the files that grow: the next row or frame begins its file again.
bool outputs_start_afresh(Outputs *outputs, Error *error);

Destinations *outputs_destinations(Outputs *outputs);
// Before the first step: claims the file of a `write`, or with no statement of a `record`, and finds what
// would keep it from being written. `real` gets its path without links, or nothing for a pipe or device.
bool outputs_probe(Outputs *outputs, const char *path, const Write *statement, char real[PATH_MAX],
                   Error *error);
// The same for paths of which only the start is known. They may lead into further folders.
bool outputs_probe_folder(Outputs *outputs, const char *start, bool goes_deeper, Error *error);

bool outputs_write(Outputs *outputs, const WriteRequest *request, Error *error);
// Adds a row. The first row for a path starts the file afresh; later ones must have the same names.
bool outputs_record(Outputs *outputs, const char *path, const char *const *names, const double *values,
                    int count, Error *error);

// Rows and .pvd entries wait in memory until one of these. The second flushes at most once a second, and is
// cheap enough to call at every step.
bool outputs_flush(Outputs *outputs, Error *error);
bool outputs_flush_if_due(Outputs *outputs, Error *error);

// For checkpoints. The first, after a flush, gives paths as the process would open them, and the second makes
// one relative to the output folder. The third takes such a path, puts these bytes there and goes on with it.
bool outputs_visit_growing(const Outputs *outputs, GrowingVisitor visitor, Error *error);
const char *outputs_relative_path(const Outputs *outputs, const char *path);
bool outputs_adopt(Outputs *outputs, GrowingFile file, const void *bytes, size_t length, Error *error);

// Whether each `write` to this path adds to the file.
bool output_grows(const char *path);
// So that a mistake shows before a long run: these check only the extension, or the name.
bool output_check_write_path(const char *path, Error *error);
bool output_check_record_path(const char *path, Error *error);
bool output_check_colormap(const char *name, Error *error);
