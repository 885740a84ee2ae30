// A kernel that takes one component of a packed field from each neighbour, and uses only a few sums of those.
// Shared by streaming.c, axes.c and cut_links.c, which turn it into partial sums.
#pragma once

#include "gen/passes/packing/forms.h"

// The parts before the last, by what they send.
enum { FOR_Y, FOR_X, FOR_Z, RUNNING, PARTIAL_SUMS };

typedef struct {
    NodeId read; // with its guards
    int component;
    int at[MAX_AXES]; // from -1 to 1
} StreamedLink;

// A sum over the links, in which each has a whole coefficient.
typedef struct {
    int *coefficients; // by link
    NodeId value;
} LinkSum;

typedef struct {
    Passes *passes;
    Canceller canceller;
    Kernel kernel; // a copy, which takes the place of the original only if all goes well
    const PackedField *packing;
    int first_unpacked;
    VEC(StreamedLink) links;
    VEC(LinkSum) sums;
    NodeId blocked; // a truth: no link leaves this cell
} Streaming;

// Whether a read at this offset, of 1 or -1 along the axis, crosses a face.
static inline NodeId face_ahead(Graph *graph, int axis, int offset) {
    return graph_intern(graph, (Node){OP_AT_FACE, TYPE_TRUTH, .axis = axis, .high = offset > 0});
}

// ---- packing.c
// For each packing, whether a first part should unpack it for the kernel. NULL if for none.
const bool *packings_to_share(Passes *passes, const Kernel *kernel);
// Whether the first of the kernel's partial sums has so little to do that each neighbour may do it again.
bool unpacks_cheaply(Passes *passes, const Kernel *kernel);
// The same formula in another cell. It must not test for faces along an axis of the offset.
NodeId shifted(Passes *passes, NodeId root, const int offset[MAX_AXES]);

// The rest give false if the kernel does not suit them.

// ---- axes.c
// Gives the kernel its `partial_sums`, and each sum its value over the links that nothing cuts.
bool add_up_by_axes(Streaming *streaming);

// ---- cut_links.c
bool find_blocked(Streaming *streaming);
// Adds to each sum what the boundary rules give.
bool add_cut_links(Streaming *streaming);
