// The processes that share a run. NULL stands for a single process, for which all of this is trivial.
//
// Unless it says otherwise, every rank must make each call, in the same order. A rank that fails, anywhere,
// must come to ranks_agree; the call in which the others then wait fails too, with its error.
#pragma once

#include "runtime/mpi/transport.h"

#include <signal.h>

typedef struct Ranks Ranks;

// The rank that a launcher such as mpirun gave this process, or 0. It loads nothing.
int launcher_rank(void);
// `*ranks` is NULL unless a launcher started several copies of this process. Without MPI that is refused.
bool ranks_join_launcher(Ranks **ranks, Error *error);
// The ranks of a communicator, given as its Fortran handle. `*ranks` is NULL if it has only one.
bool ranks_join(int communicator, Ranks **ranks, Error *error);
void ranks_leave(Ranks *ranks);

// Any rank may ask.
Standing ranks_standing(const Ranks *ranks);
static inline bool ranks_is_first(const Ranks *ranks) {
    return ranks_standing(ranks).rank == 0;
}
// Any rank may ask this too. It fails if MPI does not allow calls from this thread.
bool ranks_check_thread(const Ranks *ranks, Error *error);

// True if all ranks are `ok`. Otherwise all get the same error.
bool ranks_agree(Ranks *ranks, bool ok, Error *error);
// The same for ranks that are ok, which also replaces each value by the greatest that any rank has.
bool ranks_greatest(Ranks *ranks, double *values, int count, Error *error);

// What is decided by the time or by a signal must be decided alike, so both move on only as ranks agree. Any
// rank may call these. The clock is the first rank's; for a single process it is clock_seconds.
double ranks_clock(const Ranks *ranks);
// Once `*own` is not 0 on any rank, `*agreed` takes its value on all.
void ranks_share_signal(Ranks *ranks, const volatile sig_atomic_t *own, volatile sig_atomic_t *agreed);

// A round of messages, in which a rank may have none. After a successful ranks_post, ranks_wait must follow.
bool ranks_post(Ranks *ranks, const Message *messages, int count, Error *error);
void ranks_poll(Ranks *ranks); // lets them move on
bool ranks_wait(Ranks *ranks, Error *error);
bool ranks_exchange(Ranks *ranks, const Message *messages, int count, Error *error); // post and wait

// Rank r has the bytes of `data` from starts[r] to starts[r + 1]. Afterwards all have all.
bool ranks_gather(Ranks *ranks, void *data, const int64_t *starts, Error *error);
bool ranks_broadcast(Ranks *ranks, int from, void *data, int64_t bytes, Error *error);
// Each rank's `bytes` in turn, for the caller to free. NULL on an error.
void *ranks_collect(Ranks *ranks, const void *own, int64_t bytes, Error *error);

// ---- A file through MPI-IO, for any one rank of several

typedef struct {
    Ranks *ranks;
    SharedFile *file;
    const char *name; // for messages
    bool writes;
    bool syncs; // closing waits for the disk, if this is set after opening
} RankFile;

// The file must exist. If this succeeds, rank_file_close must follow.
bool rank_file_open(RankFile *file, Ranks *ranks, const char *path, const char *name, bool writes,
                    Error *error);
// Writes or reads, as it was opened to.
bool rank_file_move(RankFile *file, int64_t offset, void *data, int64_t bytes, Error *error);
// Passes `ok` on. An earlier error is kept.
bool rank_file_close(RankFile *file, bool ok, Error *error);
