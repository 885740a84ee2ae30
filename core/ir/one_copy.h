// One-copy mode. A kernel that would write a second buffer instead writes each slab of planes a little way
// from the slab that it reads, over planes that it has finished with. Its arrays so slide to the other end of
// their allocations, and the next launch slides them back.
#pragma once

#include "core/ir/layout.h"

// The buffer of `source` takes the place of the second buffer `spare`.
typedef struct {
    int spare, source;
} Slide;

typedef struct {
    VEC(Slide) slides; // none if the kernel runs as it always does
    bool keeps_rest;   // it writes only its box, and leaves it to another kernel to copy that back
    bool copies_back;  // it is such another
} KernelSlides;

typedef struct {
    KernelSlides *kernels;
    bool *has_room; // for each array: its buffer may come to slide
    // For each field: the kernel that works it out for a `write`, if that waits to do so piece by piece; or
    // -1.
    int *waiting_kernel;
    int reach; // the most planes from a cell that a source is read
    bool has_slides;
} OneCopyPlan;

// In planes along the slowest axis.
typedef struct {
    int64_t unit;      // every slab starts at a multiple
    int64_t planes;    // of an array, rounded up to that
    int64_t thickness; // of a slab
    int64_t shift;     // of a slide
    int64_t seam;      // at one end of a periodic axis these read the other end, so they are worked out aside
    int64_t room;      // that an allocation has beyond its array
} SlabSizes;

enum { ROOM_DIVISOR = 8 }; // an array's planes over its room, unless it has few

// For each array: is it a second buffer, whose contents matter only during a step?
bool *spare_arrays(const Program *program, Arena *arena);
OneCopyPlan one_copy_plan(const Program *program, Arena *arena);
// The planes in a piece of a `write`.
int64_t one_copy_piece(const Program *program, int64_t planes);
// For an array that has room. Slabs are a multiple of `grain` thick, if they can be that thick.
SlabSizes one_copy_slabs(const Program *program, const OneCopyPlan *plan, const Layout *layout, int grain);
