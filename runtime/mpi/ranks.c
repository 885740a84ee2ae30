#include "runtime/mpi/ranks.h"

#include "core/base/clock.h"
#include "core/base/integer.h"
#include "runtime/machine/cores.h"
#include "runtime/mpi/plugin.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct Ranks {
    const Transport *transport;
    Link *link;
    Standing standing;
    pthread_t joiner;
    double clock;
    const volatile sig_atomic_t *own_signal;
    volatile sig_atomic_t *agreed_signal;
};

// What every agreement settles, after the caller's values.
enum { MOST_VALUES = AGREED_VALUES - 2, CLOCK_VALUE = MOST_VALUES, SIGNAL_VALUE };

// ---- Joining

static bool join(const Transport *transport, const int *communicator, Ranks **ranks, Error *error) {
    if (!transport) return false;
    Ranks *joined = calloc(1, sizeof *joined);
    if (!joined) return error_out_of_memory(error);
    joined->transport = transport;
    joined->joiner = pthread_self();
    CoreBinding binding = cores_unbind();
    joined->link = transport->open(communicator, &joined->standing, error);
    cores_bind_again(&binding);
    if (!joined->link) {
        free(joined);
        return false;
    }
    const char *direct = getenv("STENCILC_MPI_CUDA");
    if (direct && *direct) joined->standing.takes_cuda_memory = strcmp(direct, "0") != 0;
    if (joined->standing.size > 1)
        *ranks = joined;
    else
        ranks_leave(joined);
    return ranks_agree(*ranks, true, error); // which sets the clock
}

int launcher_rank(void) {
    return launched_as().rank;
}

bool ranks_join_launcher(Ranks **ranks, Error *error) {
    *ranks = NULL;
    Launched launched = launched_as();
    if (launched.size == 1) return true;
    if (!join(plugin_open(launched.mpi, true, error), NULL, ranks, error)) return false;
    return *ranks || (launched.size == 0 && launched.rank == 0) ||
           error_set(
               error, STATUS_SYSTEM,
               "a launcher started several copies, but MPI finds each of them alone; use the launcher of the "
               "MPI that stencilc was built with, or set STENCILC_MPI=off if they are separate runs");
}

bool ranks_join(int communicator, Ranks **ranks, Error *error) {
    *ranks = NULL;
    const char *mpi = loaded_mpi();
    if (!mpi)
        return error_set(error, STATUS_BAD_INPUT, "a communicator was given, but this program has no MPI");
    return join(plugin_open(mpi, false, error), &communicator, ranks, error);
}

void ranks_leave(Ranks *ranks) {
    if (ranks) ranks->transport->close(ranks->link);
    free(ranks);
}

Standing ranks_standing(const Ranks *ranks) {
    return ranks ? ranks->standing : (Standing){.size = 1, .local_size = 1, .core_sharers = 1};
}

bool ranks_check_thread(const Ranks *ranks, Error *error) {
    return !ranks || !ranks->standing.needs_main_thread || pthread_equal(ranks->joiner, pthread_self()) ||
           error_set(error, STATUS_BAD_INPUT, WRONG_THREAD);
}

// ---- Talking

static bool agree(Ranks *ranks, bool ok, double values[AGREED_VALUES], Error *error) {
    values[CLOCK_VALUE] = ranks->standing.rank == 0 ? clock_seconds() : 0;
    values[SIGNAL_VALUE] = ranks->own_signal ? *ranks->own_signal : 0;
    if (!ranks->transport->agree(ranks->link, ok, values, error)) return false;
    ranks->clock = values[CLOCK_VALUE];
    if (ranks->agreed_signal) *ranks->agreed_signal = (sig_atomic_t)values[SIGNAL_VALUE];
    return true;
}

bool ranks_agree(Ranks *ranks, bool ok, Error *error) {
    return ranks ? agree(ranks, ok, (double[AGREED_VALUES]){0}, error) : ok;
}

bool ranks_greatest(Ranks *ranks, double *values, int count, Error *error) {
    for (int first = 0; ranks && first < count; first += MOST_VALUES) {
        double some[AGREED_VALUES] = {0};
        size_t bytes = least(count - first, MOST_VALUES) * sizeof *values;
        memcpy(some, values + first, bytes);
        if (!agree(ranks, true, some, error)) return false;
        memcpy(values + first, some, bytes);
    }
    return true;
}

double ranks_clock(const Ranks *ranks) {
    return ranks ? ranks->clock : clock_seconds();
}

void ranks_share_signal(Ranks *ranks, const volatile sig_atomic_t *own, volatile sig_atomic_t *agreed) {
    ranks->own_signal = own;
    ranks->agreed_signal = agreed;
}

bool ranks_post(Ranks *ranks, const Message *messages, int count, Error *error) {
    return !ranks || ranks->transport->post(ranks->link, messages, count, error);
}

void ranks_poll(Ranks *ranks) {
    if (ranks) ranks->transport->poll(ranks->link);
}

bool ranks_wait(Ranks *ranks, Error *error) {
    return !ranks || ranks->transport->wait(ranks->link, error);
}

bool ranks_exchange(Ranks *ranks, const Message *messages, int count, Error *error) {
    return ranks_post(ranks, messages, count, error) && ranks_wait(ranks, error);
}

// The parts of `count` ranks from `first` on, which may run round the end: two messages.
static void add_parts(Message *two, Message like, const int64_t *starts, int size, int first, int count) {
    int end = (int)least(first + count, size);
    two[0] = two[1] = like;
    two[0].data = (char *)like.data + starts[first];
    two[0].bytes = starts[end] - starts[first];
    two[1].data = (char *)like.data + starts[0];
    two[1].bytes = starts[first + count - end] - starts[0];
}

// Bruck's rounds, in which each rank doubles what it has. Unlike MPI's collectives, they can be given up.
bool ranks_gather(Ranks *ranks, void *data, const int64_t *starts, Error *error) {
    int rank = ranks_standing(ranks).rank, size = ranks_standing(ranks).size;
    for (int known = 1; known < size; known *= 2) {
        int count = (int)least(known, size - known), giver = (rank + known) % size;
        Message messages[4];
        add_parts(messages, (Message){(rank - known + size) % size, true, data, 0}, starts, size, rank,
                  count);
        add_parts(messages + 2, (Message){giver, false, data, 0}, starts, size, giver, count);
        if (!ranks_exchange(ranks, messages, 4, error)) return false;
    }
    return true;
}

bool ranks_broadcast(Ranks *ranks, int from, void *data, int64_t bytes, Error *error) {
    int size = ranks_standing(ranks).size, place = (ranks_standing(ranks).rank - from + size) % size;
    for (int known = 1; known < size; known *= 2) {
        bool gives = place < known;
        int other = gives ? place + known : place - known;
        Message message = {(from + other) % size, gives, data, bytes};
        if (!ranks_exchange(ranks, &message, gives ? other < size : other < known, error)) return false;
    }
    return true;
}

void *ranks_collect(Ranks *ranks, const void *own, int64_t bytes, Error *error) {
    Standing standing = ranks_standing(ranks);
    char *all = malloc(standing.size * bytes);
    int64_t *starts = calloc(standing.size + 1, sizeof *starts);
    bool ok = all && starts;
    if (ok) {
        for (int rank = 0; rank <= standing.size; rank++) starts[rank] = rank * bytes;
        memcpy(all + standing.rank * bytes, own, bytes);
        ok = ranks_gather(ranks, all, starts, error);
    } else {
        error_out_of_memory(error);
    }
    free(starts);
    if (ok) return all;
    free(all);
    return NULL;
}

// ---- Files

static bool file_result(const RankFile *file, const char *reason, Error *error) {
    return !reason || error_set(error, STATUS_SYSTEM, "cannot %s %s: %s", file->writes ? "write" : "read",
                                file->name, reason);
}

bool rank_file_open(RankFile *file, Ranks *ranks, const char *path, const char *name, bool writes,
                    Error *error) {
    *file = (RankFile){.ranks = ranks, .name = name, .writes = writes};
    return file_result(file, ranks->transport->file_open(ranks->link, path, writes, &file->file), error);
}

bool rank_file_move(RankFile *file, int64_t offset, void *data, int64_t bytes, Error *error) {
    const Ranks *ranks = file->ranks;
    return file_result(file, ranks->transport->file_move(ranks->link, file->file, offset, data, bytes),
                       error);
}

bool rank_file_close(RankFile *file, bool ok, Error *error) {
    const char *reason = file->ranks->transport->file_close(file->ranks->link, file->file, file->syncs);
    return ok && file_result(file, reason, error);
}
