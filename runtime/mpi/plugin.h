// Knowing a launcher, and finding the plug-in for its MPI.
#pragma once

#include "runtime/mpi/transport.h"

typedef struct {
    int rank, size;  // a size of 1 without a launcher; 0 if it does not say
    const char *mpi; // the likelier plug-in: "openmpi" or "mpich"
} Launched;

Launched launched_as(void);
// The MPI that this process has loaded, or NULL.
const char *loaded_mpi(void);

// With `any`, the other MPI's plug-in will do if that for `mpi` was not built. It stays loaded.
const Transport *plugin_open(const char *mpi, bool any, Error *error);
