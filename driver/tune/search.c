#include "driver/tune/search.h"

#include "core/base/clock.h"
#include "driver/tune/space.h"
#include "runtime/machine/cores.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { SMALLEST_BATCH = 4, LARGEST_BATCH = 16, MOST_SOURCE_GROWTH = 4 };
static const double least_gain = 1.01;             // anything less is noise
static const double least_seconds_per_byte = 2e-5; // of compiling, for when none has been timed

// Compiled together. The first is the best so far, which is timed again since a machine's speed drifts.
typedef struct {
    Candidate candidates[1 + LARGEST_BATCH];
    ScheduleRequest requests[1 + LARGEST_BATCH];
    int count;
} CandidateBatch;

typedef struct {
    TuneSearch *search;
    const Subject *subject;
    ScheduleRequest *best;
    double deadline;
    int depth;           // of the best
    size_t source_bytes; // of the best
    VEC(Digest) seen;
    CandidateBatch batch;
    bool has_gained;
} Climb;

static bool must_stop(Climb *climb) {
    TuneSearch *search = climb->search;
    bool is_late = (search->watcher.stop && *search->watcher.stop) || clock_seconds() > climb->deadline;
    search->tally.was_cut_short |= is_late;
    return is_late;
}

static size_t own_bytes(const Climb *climb, const Candidate *candidate) {
    const KernelCode *code = subject_code(climb->subject, candidate->plan);
    return code && code->source ? strlen(code->source) : 0;
}

static void note_best(Climb *climb, const Candidate *candidate) {
    const StepLoop *loop = climb->subject->loop;
    const Group *fused = loop ? plan_deepest_group(candidate->plan, loop->action) : NULL;
    climb->depth = fused ? fused->chain->steps : 1;
    climb->source_bytes = own_bytes(climb, candidate);
    if (climb->source_bytes || !loop) return;
    VEC_EACH (launch, loop->round.kernels) { // a first group has two steps
        const char *source = plan_code(candidate->plan, *launch)->source;
        climb->source_bytes += source ? 2 * strlen(source) : 0;
    }
}

// ---- Gathering a batch

// Compiling cannot be interrupted, so what would take too long is never begun.
static bool is_worth_trying(Climb *climb, const Candidate *candidate) {
    if (!subject_code(climb->subject, candidate->plan)) return false;
    VEC_EACH (digest, climb->seen)
        if (memcmp(digest, &candidate->digest, sizeof *digest) == 0) return false;
    size_t bytes = own_bytes(climb, candidate);
    if (bytes > MOST_SOURCE_GROWTH * climb->source_bytes) return false;
    double seconds = fmax(climb->search->seconds_per_byte, least_seconds_per_byte) * (double)bytes;
    bool has_time = clock_seconds() + seconds < climb->deadline;
    climb->search->tally.was_cut_short |= !has_time;
    return has_time;
}

static void add_to_batch(Climb *climb, ScheduleRequest request) {
    CandidateBatch *batch = &climb->batch;
    Candidate *candidate = &batch->candidates[batch->count];
    ScheduleRequest best = *climb->best;
    *climb->best = batch->requests[batch->count] = request;
    bool fits = candidate_generate(climb->search->trials, &climb->search->tuning, candidate);
    *climb->best = best;
    if (!fits || (batch->count > 0 && !is_worth_trying(climb, candidate))) {
        arena_free(&candidate->arena);
        return;
    }
    if (batch->count++ == 0) note_best(climb, candidate);
    VEC_PUSH(climb->search->arena, climb->seen, candidate->digest);
}

// ---- Timing it

static void compile_batch(Climb *climb) {
    const CandidateBatch *batch = &climb->batch;
    const Plan *plans[1 + LARGEST_BATCH];
    size_t largest = 0;
    for (int i = 0; i < batch->count; i++) {
        plans[i] = batch->candidates[i].plan;
        largest = MAX(largest, own_bytes(climb, &batch->candidates[i]));
    }
    double start = clock_seconds();
    trials_offer(climb->search->trials, plans, batch->count);
    if (largest)
        climb->search->seconds_per_byte =
            fmax(climb->search->seconds_per_byte, (clock_seconds() - start) / (double)largest);
}

// The time is infinite if it fails to compile or to launch, as a schedule with too many registers may.
static double time_candidate(Climb *climb, const Candidate *candidate, double to_beat) {
    TuneSearch *search = climb->search;
    double seconds;
    if (trials_time(search->trials, candidate->plan, to_beat, &seconds)) return seconds;
    if (search->tally.failed++ == 0)
        search->tally.first_failure = arena_format(search->arena, "%s", search->trials->error->message);
    return INFINITY;
}

static void time_batch(Climb *climb) {
    TuneSearch *search = climb->search;
    const CandidateBatch *batch = &climb->batch;
    compile_batch(climb);
    bool has_code = subject_code(climb->subject, batch->candidates[0].plan);
    double best = has_code ? time_candidate(climb, &batch->candidates[0], INFINITY) : INFINITY;
    for (int i = 1; i < batch->count && !must_stop(climb); i++) {
        double seconds = time_candidate(climb, &batch->candidates[i], best);
        if (seconds * least_gain < best) {
            best = seconds;
            *climb->best = batch->requests[i];
            note_best(climb, &batch->candidates[i]);
            climb->has_gained = true;
        }
        search->tally.tried++;
        if (search->watcher.progress)
            search->watcher.progress(search->watcher.context, climb->subject->title, search->tally.tried,
                                     isfinite(best) ? best : search->trials->step_seconds);
    }
    trials_offer(search->trials, NULL, 0);
}

static void empty_batch(CandidateBatch *batch) {
    while (batch->count > 0) arena_free(&batch->candidates[--batch->count].arena);
}

static void make_move(Climb *climb, const Requests *requests) {
    int room = 1 + MIN(MAX(cores_usable(), SMALLEST_BATCH), LARGEST_BATCH);
    for (int next = 0; next < requests->count && !must_stop(climb);) {
        add_to_batch(climb, *climb->best);
        if (climb->batch.count == 0) return; // memory is out
        while (next < requests->count && climb->batch.count < room && !must_stop(climb))
            add_to_batch(climb, requests->items[next++]);
        if (climb->batch.count > 1) time_batch(climb);
        empty_batch(&climb->batch);
    }
}

// After a gain the earlier moves may gain again, but they wait until each has had its first turn.
static bool climb_to_top(void *context) {
    Climb *climb = context;
    const Trials *trials = climb->search->trials;
    Space space = {device_info(trials->bench.device)->dialect, trials->bench.program->grid.dims,
                   climb->subject->loop != NULL, trials->fixed};
    add_to_batch(climb, *climb->best);
    empty_batch(&climb->batch);
    int moves = space_move_count(&space);
    for (int move = 0, idle = 0; idle < moves && !must_stop(climb); move = (move + 1) % moves) {
        Requests requests = space_move(climb->search->arena, &space, move, *climb->best, climb->depth);
        climb->has_gained = false;
        make_move(climb, &requests);
        idle = climb->has_gained ? 0 : idle + 1;
    }
    return true;
}

void search_subject(TuneSearch *search, const Subject *subject, ScheduleRequest *best, double deadline) {
    Climb climb = {.search = search, .subject = subject, .best = best, .deadline = deadline};
    search->tally.was_cut_short |= !arena_protect(search->arena, climb_to_top, &climb, search->trials->error);
    trials_offer(search->trials, NULL, 0);
    empty_batch(&climb.batch);
}
