// What the runtime asks of MPI. A plug-in, built from runtime/mpi/transport/ for each MPI, provides it, so
// that nothing else links MPI or depends on its ABI.
#pragma once

#include "core/base/error.h"

#include <stdint.h>

enum { TRANSPORT_VERSION = 2, AGREED_VALUES = 32 };

// Where a process stands among the ranks.
typedef struct {
    int rank, size;
    int local_rank, local_size; // on this machine
    int core_sharers;           // the ranks that may run on the same cores, this one included
    bool takes_cuda_memory;
    bool needs_main_thread; // MPI was started below MPI_THREAD_SERIALIZED, by the thread that joined
} Standing;

typedef struct {
    int peer;
    bool is_sent; // else received. Between two ranks, messages match in order
    void *data;
    int64_t bytes;
} Message;

#define WRONG_THREAD                                                                                         \
    "MPI may be called only by the thread that started it; use that thread, or start MPI with "              \
    "MPI_THREAD_SERIALIZED"

typedef struct Link Link;
typedef struct SharedFile SharedFile;

typedef struct {
    int version;

    // `communicator` is a Fortran handle, or NULL to start MPI and take all ranks.
    Link *(*open)(const int *communicator, Standing *standing, Error *error);
    void (*close)(Link *link);

    // A round of messages. Every rank counts every round, also one in which it has none. If `post` succeeds,
    // `wait` must follow; it fails if a rank has failed before this round.
    bool (*post)(Link *link, const Message *messages, int count, Error *error);
    void (*poll)(Link *link);
    bool (*wait)(Link *link, Error *error);

    // Gives all ranks the greatest of each value, or the earliest failure. A rank that is not `ok` may come
    // here from anywhere. Unless all ranks failed alike, the link is then broken: all its calls fail.
    bool (*agree)(Link *link, bool ok, double values[AGREED_VALUES], Error *error);

    // Each rank moves its own bytes of a file, whenever it likes. These give NULL, or why they failed.
    const char *(*file_open)(Link *link, const char *path, bool writes, SharedFile **file);
    const char *(*file_move)(Link *link, SharedFile *file, int64_t offset, void *data, int64_t bytes);
    const char *(*file_close)(Link *link, SharedFile *file, bool syncs);
} Transport;

// The plug-in's one symbol.
extern const Transport stencil_transport;
