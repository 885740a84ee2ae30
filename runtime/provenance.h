// Why a kernel has stored a NaN or an infinity in one cell.
#pragma once

#include "runtime/interpreter.h"

// Where several meet, the later in this list counts.
typedef enum {
    PROVENANCE_FINITE,
    PROVENANCE_POLE,     // an exact infinity, such as 1 / 0 or log(0)
    PROVENANCE_OVERFLOW, // a finite value that is too large for its type
    PROVENANCE_INVALID,  // a NaN such as sqrt(-1) or 0 / 0
    PROVENANCE_GIVEN,    // an array that the kernel reads held it already
} Provenance;

// Works the store out again on the host, for a kernel that has just run and has not changed what it reads.
// Every rank must call it.
bool provenance_of(Simulation *simulation, int kernel, const Store *store, const int64_t cell[MAX_AXES],
                   Provenance *provenance, Error *error);
