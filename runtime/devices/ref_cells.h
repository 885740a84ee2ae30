// Works out a frozen kernel's nodes for a batch of cells along x: the heart of the `ref` back end.
#pragma once

#include "core/ir/layout.h"
#include "runtime/devices/interface.h"

enum { BATCH_CELLS = 128 };

// A kernel's nodes, numbered from 1 in the order of the graph. Number 0 stands for NO_NODE, and is zero.
typedef struct {
    Arena arena;
    const Graph *graph;
    const Kernel *kernel;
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
    int64_t serial; // of this batch
    struct NodeValues *nodes;
    Layout *layouts; // for each array; all zeros until it is needed
} Interpreter;

bool interpreter_open(Interpreter *in, const Launch *launch);
void interpreter_close(Interpreter *in);

void interpreter_move(Interpreter *in, int64_t x, int64_t y, int64_t z, int count);
// A value for each cell of the batch, worked out when first asked for, and good until the next move.
const double *interpreter_values(Interpreter *in, int number);
// Rounds the values to the array's storage type, and stores them in the batch's cells.
void interpreter_store(Interpreter *in, int array, const double *values);
