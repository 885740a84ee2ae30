// Fields from .stl files: which cells are inside, or how far each is from the surface.
#pragma once

#include "io/formats/view.h"

// These are the options of `load`. With all zero, the mesh stays where it is.
typedef struct {
    bool has_center[MAX_AXES], has_size, has_scale;
    double center[MAX_AXES], size, scale;
    double rotate[MAX_AXES]; // degrees about x, then y, then z
} Placement;

typedef struct {
    const char *path;
    Placement placement;
    bool is_distance, has_band;
    double band;
    int threads;
    void *context;
    void (*warn)(void *context, const char *text);
    // Where `processes` of them fill a share of the planes each, this gives all their records in a row, for
    // the caller to free. It is NULL for a process that works alone.
    void *(*collect)(void *context, const void *own, int64_t bytes);
    int processes;
} MeshRequest;

// A quick look at whether the file is an STL, for mistakes to show when compiling.
bool stl_check(const char *path, Error *error);

// Fills these planes of one array, as input_load does; its rows have no gaps. Call it under arena_protect.
bool mesh_load(Arena *arena, const MeshRequest *request, const Geometry *geometry, Planes planes,
               const ComponentView *into, Error *error);
