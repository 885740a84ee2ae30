// Works out a frozen kernel's nodes for a stretch of cells along x: the heart of the `ref` back end.
#pragma once

#include "core/ir/layout.h"
#include "runtime/devices/interface.h"

enum { STRETCH_CELLS = 128 };

// A kernel's nodes, numbered from 1 in the order of the graph. Number 0 stands for NO_NODE, and is zero.
typedef struct {
    Arena arena;
    NodeList nodes;
    int (*operands)[MAX_OPERANDS];
    int where;
    int *values, *kept; // for each store, or each reduction
} Listing;

// NULL if memory runs out.
Listing *listing_create(const Program *program, const Kernel *kernel);
void listing_destroy(Listing *listing);

// One thread's place in a launch.
typedef struct {
    const Launch *launch;
    const Listing *listing;
    int64_t first[MAX_AXES]; // cell
    int count;
    int64_t serial; // of this stretch
    struct NodeValues *nodes;
    Layout *layouts; // for each array; all zeros until it is needed
} Stretch;

bool stretch_open(Stretch *stretch, const Launch *launch);
void stretch_close(Stretch *stretch);

void stretch_move(Stretch *stretch, int64_t x, int64_t y, int64_t z, int count);
// A value for each cell of the stretch, worked out when first asked for, and good until the next move.
const double *stretch_values(Stretch *stretch, int number);
// Rounds the values to the array's storage type, and stores them in the stretch's cells.
void stretch_store(Stretch *stretch, int array, const double *values);
