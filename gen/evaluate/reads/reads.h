// The parts of the boundary rewrite that reads of fields and links of lattices share.
#pragma once

#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/reads/resolve.h"

// The cases in which a read lies beyond a face: the kernel's cell is `first` to `last` cells from it.
typedef struct {
    int axis;
    Side side;
    int first, last;
    bool always; // no other case is left
} FaceCrossing;

NodeId from_stored(Resolver *r, int array, NodeId stored);
void point_at_shift(Resolver *r, int axis);
// Returns false if the read stays inside along this axis.
bool find_crossing(Resolver *r, const Place *place, int axis, FaceCrossing *crossing);
// Inside a guard for one face, a read must not reach the opposite one.
bool is_from_opposite_face(Resolver *r, const Place *place, FaceCrossing crossing);
Place pinned_at(const Place *place, FaceCrossing crossing, int distance);
// What is left once none of the crossing's cases holds.
Place clear_of(Resolver *r, const Place *place, FaceCrossing crossing);
NodeId guard_face(Resolver *r, FaceCrossing crossing, int distance, NodeId rule, NodeId otherwise,
                  const char *title);
// The axes along which the array is finer than the place.
unsigned finer_axes(Resolver *r, int array, const Place *place);
