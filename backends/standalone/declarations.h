// Prints the declarations of standalone kernels, for C and for Fortran.
#pragma once

#include "backends/library/library.h"
#include "backends/standalone/interface.h"

typedef struct {
    const char *name, *message;
} StatusInfo;

extern const StatusInfo standalone_statuses[]; // ends with a null name

// Whether the grid's strides apply to it.
bool array_covers_grid(const Program *program, const Array *array);
const char *c_signature(const Interface *interface, const Procedure *procedure, Dialect dialect);

const char *standalone_header(const Interface *interface, const LibraryRequest *request);
const char *standalone_module(const Interface *interface, const LibraryRequest *request);
