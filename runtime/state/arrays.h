// The arrays of a run on their device: where each lies, and its memory.
#pragma once

#include "core/ir/memory.h"
#include "core/ir/region.h"
#include "core/ir/sparsity.h"
#include "runtime/devices/interface.h"

// All zeros while every array is dense.
typedef struct {
    const Sparsity *sparsity;
    bool *holds;    // for each array: its buffer has entries
    Buffer *parked; // for each second buffer: its like of the other kind, dense or sparse
    Buffer tables[SPARSE_TABLES];
    MapWord *map;    // the host's copy
    int64_t *starts; // for each plane of the window, and then its end: the first entry
    int64_t entries;
    bool has_solids; // among this rank's own cells
    bool is_broken;  // a caller has changed the mask, or made an array dense
    Arena scratch;
} SparseArrays;

typedef struct {
    const Program *program;
    Device *device;
    const int64_t *grid;
    bool has_grid;               // until then `grid` is a guess
    Buffer *buffers;             // for each array
    const bool *is_spare;        // likewise
    bool keeps_spares;           // a view may point into one
    const OneCopyPlan *one_copy; // NULL with two copies
    Window *windows;             // for each level; NULL unless kernels are addressed through windows
    Slab *owned;                 // likewise: this rank's planes, or none if the level is not cut
    Buffer *wholes; // likewise, for each array that is cut: all its planes, if some kernel reads it by data
    int64_t wholes_made;
    int64_t peak_bytes;
    SparseArrays sparse;
    const bool *may_be_sparse; // NULL, or for each array: its size waits for that decision
    bool keeps_solids;         // see SimulationOptions
} ArrayState;

Layout array_layout(const ArrayState *arrays, int array);
bool array_is_cut(const ArrayState *arrays, int array);
Part array_part(const ArrayState *arrays, int array);
int64_t level_planes(const ArrayState *arrays, int level); // along the cut axis, in the whole grid
// Which of its level's window a plane is.
int64_t plane_in_window(const ArrayState *arrays, int level, int64_t plane);
int64_t array_plane_bytes(const ArrayState *arrays, int array);
int64_t array_whole_bytes(const ArrayState *arrays, int array); // of all ranks' planes

MemorySetting arrays_memory_setting(const ArrayState *arrays);
// Sets `one_copy`. No array may be allocated.
bool arrays_choose_copies(ArrayState *arrays, const Plan *plan, Arena *arena, Error *error);
double array_bytes_with_room(const ArrayState *arrays, int array);
bool array_allocate(ArrayState *arrays, int array, Error *error); // unless it is allocated
void arrays_release(ArrayState *arrays, int first, int count);
void arrays_note_peak(ArrayState *arrays, int64_t besides); // bytes that are in no array
// Its halos, and any copy of all its planes, no longer hold.
void array_note_written(ArrayState *arrays, int array);
// What a read by data reads.
const Buffer *array_whole(const ArrayState *arrays, int array);
void arrays_swap(ArrayState *arrays, Swap swap);

// ---- sparse_arrays.c. The Layout and Part of a sparse array are those that it would have if it were dense.

static inline bool array_is_sparse(const ArrayState *arrays, int array) {
    return arrays->sparse.holds && arrays->sparse.holds[array];
}

static inline double sparse_bytes(const ArrayState *arrays, int array) {
    return (double)arrays->sparse.entries * storage_bytes(arrays->program->arrays.items[array].storage);
}

// For each of this rank's own planes.
bool sparse_count_fluid(ArrayState *arrays, const Sparsity *sparsity, int64_t *counts, Error *error);
// Makes the tables from the mask, whose halos must be fresh. No array that is to be sparse may be allocated.
bool sparse_begin(ArrayState *arrays, const Sparsity *sparsity, Arena *arena, Error *error);
void sparse_end(ArrayState *arrays);

// Those of some planes of the whole grid, which this rank holds.
Slab sparse_entries(const ArrayState *arrays, Slab planes);
// Gives the array a buffer of that kind, if it is a second buffer.
void sparse_fit_spare(ArrayState *arrays, int array, bool is_sparse);
double sparse_background(const ArrayState *arrays, int array);
// Does to the backgrounds what a listed kernel has done to the entries. Running out of memory unwinds.
void sparse_note_launch(ArrayState *arrays, const Launch *launch, const Arena *unwinding);

// These two move this rank's own cells, which lie so many elements apart. Solid ones that differ do not fit.
bool sparse_expand(const ArrayState *arrays, int array, void *cells, const int64_t stride[MAX_AXES],
                   Error *error);
bool sparse_compress(ArrayState *arrays, int array, const void *cells, const int64_t stride[MAX_AXES],
                     bool *fits, Error *error);
// Whether the tables were made from a mask with these own cells, which have no padding.
bool sparse_is_mask(const ArrayState *arrays, const unsigned char *truths);
// A new buffer, for the caller to release.
bool sparse_copy_dense(const ArrayState *arrays, int array, Buffer *dense, Error *error);
// Unless it is dense. No kernel may then run until all are.
bool sparse_make_dense(ArrayState *arrays, int array, Error *error);
