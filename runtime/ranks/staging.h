// Pinned host memory, through which halos pass between a GPU and an MPI that cannot reach its memory.
#pragma once

#include "runtime/devices/interface.h"

typedef struct Staging Staging;

typedef struct {
    size_t size; // of a struct that starts with a Staging
    // `close` follows even if this fails.
    bool (*open)(Staging *staging, Error *error);
    void (*close)(Staging *staging);
    // Starts a copy between a view and part of the memory. It need not wait for launches, nor they for it.
    bool (*move)(Staging *staging, const Buffer *view, void *host, bool to_host, Error *error);
    // For the moves, but not for launches that were made after them.
    bool (*wait)(Staging *staging, Error *error);
} StagingOps;

struct Staging {
    const StagingOps *ops;
    Device *device;
    void *memory;
    int64_t bytes;
};

// Replaces `*staging`, which starts as NULL, if that is too small.
bool staging_reserve(Device *device, Staging **staging, int64_t bytes, Error *error);
void staging_close(Staging *staging); // accepts NULL
