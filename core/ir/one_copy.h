// One-copy mode. A group that would write a second buffer instead writes each slab of planes a little way
// from the slab that it reads, over planes that it has finished with. Its arrays so *slide* to the other end
// of their allocations, and the next launch slides them back.
//
// The shift is at least a slab's thickness plus the group's reach, so no plane is overwritten while a later
// slab may still read it. With slabs of 2 planes and a reach of 1, an array a..f slides down by 3:
//
//     . . . a b c d e f   ->   A B . a b c d e f   ->   A B C D b c d e f   ->   A B C D E F d e f
#pragma once

#include "core/ir/layout.h"
#include "core/ir/plan.h"

// The buffer of `source` takes the place of the second buffer `spare`.
typedef struct {
    int spare, source;
} Slide;

typedef struct {
    VEC(Slide) slides; // none if the group runs as it always does, or is fused and cannot be used
    int reach;         // the most planes beyond a slab that it reads of a source
    bool keeps_rest;   // it writes only its box, and leaves it to another kernel to copy that back
    bool copies_back;  // it is such another
} GroupSlides;

typedef struct {
    GroupSlides *groups;
    const bool *has_room; // for each array: its buffer may come to slide
    // For each field: the kernel that works it out for a `write`, if that waits to do so piece by piece; or
    // -1.
    int *waiting_kernel;
    int reach, fused_reach; // the most that any kernel has, and that a fused group may have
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
// The farthest that a fused group may read beyond a slab, on a grid of so many planes. Farther reads would
// take more room, or leave the slabs so thin that most work is done twice.
int one_copy_most_reach(const Program *program, int64_t planes);
// It takes in the fused groups that read no farther than `fused_reach`, which is -1 for none. Once arrays are
// allocated, `has_room` says which can slide; before that it is NULL.
OneCopyPlan one_copy_plan(const Plan *plan, int fused_reach, const bool *has_room, Arena *arena);
// The planes in a piece of a `write`.
int64_t one_copy_piece(const Program *program, int64_t planes);
// For an array that has room. Slabs are a multiple of `grain` thick, if they can be that thick. Only
// the thickness and the seam depend on the group's reach.
SlabSizes one_copy_slabs(const Program *program, const OneCopyPlan *plan, const Layout *layout, int grain,
                         int reach);
