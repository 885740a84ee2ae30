// The plug-in: the only file that sees MPI. A failure of MPI itself goes to the communicator's error handler.
//
// A rank that fails goes to `agree`. If the others do not soon come too, they may be waiting for its
// messages, so it sends them an alarm, which every wait listens for.
#include "runtime/mpi/transport.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TAG_DATA, TAG_ALARM };
enum { LONGEST_PIECE = 1 << 30 }; // bytes: MPI counts in ints
enum { LONGEST_PATH = 160 };

// What `agree` finds the greatest of, after the caller's values.
enum { EARLINESS = AGREED_VALUES, MARK, NEGATED_MARK, VOTE_COUNT };
// A failure's mark is a hash of it, which is never negative.
enum { MARK_OK = -1, MARK_LEAVING = -2 };

static const double patient_seconds = 2e-3, nap_seconds = 50e-6, alarm_seconds = 0.3;

struct Link {
    MPI_Comm messages, votes;
    Standing standing;
    bool ends_mpi, is_crowded, is_broken;
    int64_t rounds;      // that this rank has finished
    int64_t alarm_after; // the fewest rounds that a failed rank finished
    MPI_Request *requests, *alarms;
    bool *is_receive;
    int count, capacity, finished; // requests
    Error failure;                 // once it is broken
    char reason[MPI_MAX_ERROR_STRING];
};

struct SharedFile {
    MPI_File handle;
    int descriptor;
    bool writes;
};

static bool fail(Error *error, Status status, const char *message) {
    *error = (Error){.status = status};
    snprintf(error->message, sizeof error->message, "%s", message);
    return false;
}

// ---- Waiting

static void sleep_for(double seconds) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

// A long message moves only while both ends poll, so a rank that has a core of its own never lets go of it.
static void idle_in_round(const Link *link, double began) {
    if (link->is_crowded && MPI_Wtime() - began > patient_seconds)
        sleep_for(nap_seconds);
    else if (link->is_crowded)
        sched_yield();
}

// This wait may be for a compiler or a file, and must leave the cores to those.
static void idle_in_vote(const Link *link, double began) {
    double waited = MPI_Wtime() - began;
    if (waited > patient_seconds)
        sleep_for(fmin(waited / 16, 1e-3));
    else if (link->is_crowded)
        sched_yield();
}

static bool is_finished(MPI_Request *request) {
    int done = 0;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static bool all_finished(Link *link) {
    while (link->finished < link->count && is_finished(&link->requests[link->finished])) link->finished++;
    return link->finished == link->count;
}

static void listen_for_alarms(Link *link) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_ALARM, link->votes, &found, &status);
    if (!found) return;
    int64_t rounds = 0;
    MPI_Recv(&rounds, 1, MPI_INT64_T, status.MPI_SOURCE, TAG_ALARM, link->votes, MPI_STATUS_IGNORE);
    if (rounds < link->alarm_after) link->alarm_after = rounds;
}

// ---- Agreeing

static void raise_alarm(Link *link) {
    for (int peer = 0; peer < link->standing.size; peer++)
        if (peer != link->standing.rank)
            MPI_Issend(&link->rounds, 1, MPI_INT64_T, peer, TAG_ALARM, link->votes, &link->alarms[peer]);
}

static void discard_a_message(Link *link) {
    int found = 0, bytes = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_DATA, link->messages, &found, &status);
    if (!found) return;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    void *room = malloc(bytes + 1);
    MPI_Recv(room, bytes, MPI_BYTE, status.MPI_SOURCE, TAG_DATA, link->messages, MPI_STATUS_IGNORE);
    free(room);
}

// Ends every request, so that MPI never again touches the callers' memory.
static void drain(Link *link) {
    for (int i = link->finished; i < link->count; i++)
        if (link->is_receive[i]) MPI_Cancel(&link->requests[i]);
    MPI_Request barrier = MPI_REQUEST_NULL;
    bool has_arrived = false;
    int peer = 0;
    for (double began = MPI_Wtime(); !has_arrived || !is_finished(&barrier); idle_in_round(link, began)) {
        discard_a_message(link);
        listen_for_alarms(link);
        while (peer < link->standing.size && is_finished(&link->alarms[peer])) peer++;
        if (has_arrived || peer < link->standing.size || !all_finished(link)) continue;
        MPI_Ibarrier(link->votes, &barrier);
        has_arrived = true;
    }
    link->alarm_after = INT64_MAX;
}

static double mark_of(const Link *link, const Error *error) {
    uint32_t hash = (uint32_t)link->rounds;
    for (const char *at = error->message; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619U;
    return hash;
}

static void vote(Link *link, double votes[VOTE_COUNT], bool may_be_awaited) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, votes, VOTE_COUNT, MPI_DOUBLE, MPI_MAX, link->votes, &request);
    for (double began = MPI_Wtime(); !is_finished(&request); idle_in_vote(link, began)) {
        if (!may_be_awaited || MPI_Wtime() - began < alarm_seconds) continue;
        raise_alarm(link);
        may_be_awaited = false;
    }
}

static void share_failure(Link *link, int culprit, bool all_alike, Error *error) {
    MPI_Bcast(error, sizeof *error, MPI_BYTE, culprit, link->votes);
    if (all_alike) return;
    link->is_broken = true;
    link->failure = *error;
    if (culprit > 0 && !error->located)
        snprintf(link->failure.message, sizeof error->message, "on rank %d: %.*s", culprit,
                 (int)sizeof error->message - 32, error->message);
    *error = link->failure;
}

// `error` is this rank's own failure, unless the mark is MARK_OK.
static bool meet(Link *link, double mark, double values[AGREED_VALUES], Error *error) {
    int size = link->standing.size;
    double votes[VOTE_COUNT] = {[EARLINESS] = -INFINITY, [MARK] = mark, [NEGATED_MARK] = -mark};
    if (values) memcpy(votes, values, AGREED_VALUES * sizeof *values);
    if (mark != MARK_OK) votes[EARLINESS] = -(double)(link->rounds * size + link->standing.rank);
    vote(link, votes, mark != MARK_OK);
    if (values) memcpy(values, votes, AGREED_VALUES * sizeof *values);
    if (votes[EARLINESS] == -INFINITY) return true;
    drain(link);
    share_failure(link, (int)((int64_t)-votes[EARLINESS] % size), votes[MARK] == -votes[NEGATED_MARK], error);
    return false;
}

static bool link_agree(Link *link, bool ok, double values[AGREED_VALUES], Error *error) {
    if (!link->is_broken) return meet(link, ok ? MARK_OK : mark_of(link, error), values, error);
    if (ok) *error = link->failure; // else it is that one, perhaps with more said
    return false;
}

// ---- Rounds

static bool make_room(Link *link, int count) {
    if (count == 0 || count <= link->capacity) return true;
    free(link->requests);
    free(link->is_receive);
    link->requests = malloc(count * sizeof(MPI_Request));
    link->is_receive = malloc(count * sizeof *link->is_receive);
    link->capacity = link->requests && link->is_receive ? count : 0;
    return link->capacity > 0;
}

static int piece_bytes(int64_t left) {
    return left < LONGEST_PIECE ? (int)left : LONGEST_PIECE;
}

static void post_message(Link *link, const Message *message) {
    for (int64_t at = 0; at < message->bytes; at += LONGEST_PIECE) {
        char *data = (char *)message->data + at;
        int bytes = piece_bytes(message->bytes - at);
        link->is_receive[link->count] = !message->is_sent;
        MPI_Request *request = &link->requests[link->count++];
        if (message->is_sent)
            MPI_Isend(data, bytes, MPI_BYTE, message->peer, TAG_DATA, link->messages, request);
        else
            MPI_Irecv(data, bytes, MPI_BYTE, message->peer, TAG_DATA, link->messages, request);
    }
}

static bool link_post(Link *link, const Message *messages, int count, Error *error) {
    if (link->is_broken) return link_agree(link, true, NULL, error);
    int pieces = 0;
    for (int i = 0; i < count; i++) pieces += (int)(messages[i].bytes / LONGEST_PIECE) + 1;
    link->count = link->finished = 0;
    if (!make_room(link, pieces)) return fail(error, STATUS_SYSTEM, "out of memory");
    for (int sends = 0; sends < 2; sends++) // a message that is awaited needs no copy
        for (int i = 0; i < count; i++)
            if (messages[i].is_sent == sends) post_message(link, &messages[i]);
    return true;
}

static void link_poll(Link *link) {
    all_finished(link);
}

static bool link_wait(Link *link, Error *error) {
    for (double began = MPI_Wtime(); !all_finished(link); idle_in_round(link, began)) {
        if (MPI_Wtime() - began > patient_seconds) listen_for_alarms(link);
        if (link->alarm_after <= link->rounds) return meet(link, MARK_OK, NULL, error);
    }
    link->rounds++;
    return true;
}

// ---- Opening

// A device's pointer crashes an MPI that does not expect it, so only answers about the running MPI count.
// Open MPI before version 5 says only how it was built, and Cray's variable means nothing to the others.
static bool takes_cuda_memory(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(version, &length);
    if (strstr(version, "CRAY MPICH")) {
        const char *enabled = getenv("MPICH_GPU_SUPPORT_ENABLED");
        return enabled && strcmp(enabled, "1") == 0;
    }
#ifdef OPEN_MPI
    static const char open_mpi[] = "Open MPI v";
    bool answers_truly =
        strstr(version, open_mpi) == version && strtol(version + strlen(open_mpi), NULL, 10) >= 5;
#else
    bool answers_truly = true;
#endif
    int (*query)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return answers_truly && query && query();
}

// Ranks that a launcher bound alike have the same first core.
static void find_neighbours(Link *link) {
    Standing *standing = &link->standing;
    cpu_set_t cores;
    int first = 0;
    bool is_known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    while (is_known && !CPU_ISSET(first, &cores)) first++;
    MPI_Comm machine, sharers;
    MPI_Comm_split_type(link->votes, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &standing->local_rank);
    MPI_Comm_size(machine, &standing->local_size);
    MPI_Comm_split(machine, first, 0, &sharers);
    MPI_Comm_size(sharers, &standing->core_sharers);
    link->is_crowded = is_known && standing->core_sharers > CPU_COUNT(&cores);
    MPI_Comm_free(&sharers);
    MPI_Comm_free(&machine);
}

static Link *link_open(const int *communicator, Standing *standing, Error *error) {
    int started = 0, ended = 0, threads = 0, is_main_thread = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended || (communicator && !started)) {
        fail(error, STATUS_BAD_INPUT, "a communicator can be used only between MPI_Init and MPI_Finalize");
        return NULL;
    }
    if (!started) MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threads);
    MPI_Query_thread(&threads);
    MPI_Is_thread_main(&is_main_thread);
    bool needs_main_thread = threads < MPI_THREAD_SERIALIZED;
    if (needs_main_thread && !is_main_thread) {
        fail(error, STATUS_BAD_INPUT, WRONG_THREAD);
        return NULL;
    }
    MPI_Comm given = communicator ? MPI_Comm_f2c(*communicator) : MPI_COMM_WORLD;
    if (!given || given == MPI_COMM_NULL) {
        fail(error, STATUS_BAD_INPUT, "the communicator is null, or is no Fortran handle of one");
        return NULL;
    }
    *standing = (Standing){.takes_cuda_memory = takes_cuda_memory(), .needs_main_thread = needs_main_thread};
    MPI_Comm_rank(given, &standing->rank);
    MPI_Comm_size(given, &standing->size);
    Link *link = malloc(sizeof *link + standing->size * sizeof(MPI_Request));
    if (!link) {
        fail(error, STATUS_SYSTEM, "out of memory");
        return NULL;
    }
    *link = (Link){.standing = *standing, .ends_mpi = !started, .alarm_after = INT64_MAX};
    link->alarms = (MPI_Request *)(link + 1);
    for (int peer = 0; peer < standing->size; peer++) link->alarms[peer] = MPI_REQUEST_NULL;
    MPI_Comm_dup(given, &link->messages);
    MPI_Comm_dup(given, &link->votes);
    find_neighbours(link);
    *standing = link->standing;
    return link;
}

// To ranks that have not finished, one that leaves has failed.
static void link_close(Link *link) {
    int ended = 0;
    MPI_Finalized(&ended);
    if (!ended) {
        Error error;
        fail(&error, STATUS_SYSTEM, "a rank ended before the others");
        if (!link->is_broken) meet(link, MARK_LEAVING, NULL, &error);
        MPI_Comm_free(&link->messages);
        MPI_Comm_free(&link->votes);
        if (link->ends_mpi) MPI_Finalize();
    }
    free(link->requests);
    free(link->is_receive);
    free(link);
}

// ---- Files

static const char *reason_for(Link *link, int code) {
    if (code == MPI_SUCCESS) return NULL;
    int kind = 0, length = 0;
    MPI_Error_class(code, &kind);
    MPI_Error_string(kind, link->reason, &length);
    return link->reason;
}

// Not collective, since that could not be left when a rank fails. A rank's bytes are long runs anyway.
static const char *file_open(Link *link, const char *path, bool writes, SharedFile **file) {
    int descriptor = open(path, (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return strerror(errno);
    *file = malloc(sizeof **file);
    if (!*file) {
        close(descriptor);
        return "out of memory";
    }
    **file = (SharedFile){.descriptor = descriptor, .writes = writes};
    // MPICH takes a colon for the end of a file system's name, and Open MPI has little room for a path.
    char alias[32];
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", descriptor);
    if (strchr(path, ':') || strlen(path) > LONGEST_PATH) path = alias;
    int mode = writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY;
    int code = MPI_File_open(MPI_COMM_SELF, path, mode, MPI_INFO_NULL, &(*file)->handle);
    if (code == MPI_SUCCESS) return NULL;
    close(descriptor);
    free(*file);
    return reason_for(link, code);
}

static const char *file_move(Link *link, SharedFile *file, int64_t offset, void *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += LONGEST_PIECE) {
        int wanted = piece_bytes(bytes - at), moved = 0;
        char *piece = (char *)data + at;
        MPI_Status status;
        int code = file->writes
                       ? MPI_File_write_at(file->handle, offset + at, piece, wanted, MPI_BYTE, &status)
                       : MPI_File_read_at(file->handle, offset + at, piece, wanted, MPI_BYTE, &status);
        if (code != MPI_SUCCESS) return reason_for(link, code);
        MPI_Get_count(&status, MPI_BYTE, &moved);
        if (moved != wanted) return file->writes ? "not all of it fitted on the disk" : "it is cut short";
    }
    return NULL;
}

static const char *file_close(Link *link, SharedFile *file, bool syncs) {
    int synced = syncs ? MPI_File_sync(file->handle) : MPI_SUCCESS, closed = MPI_File_close(&file->handle);
    close(file->descriptor);
    free(file);
    return reason_for(link, synced != MPI_SUCCESS ? synced : closed);
}

const Transport stencil_transport = {
    .version = TRANSPORT_VERSION,
    .open = link_open,
    .close = link_close,
    .post = link_post,
    .poll = link_poll,
    .wait = link_wait,
    .agree = link_agree,
    .file_open = file_open,
    .file_move = file_move,
    .file_close = file_close,
};
