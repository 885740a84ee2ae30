// Finds the fastest schedule for one *subject*, a kernel or a loop, by coordinate descent. The other subjects
// keep theirs meanwhile.
//
// A *move* tries all values of one or two knobs around the best schedule so far, such as the depths from 2 to
// 8 around 4. Its candidates are compiled in batches, and the best is timed again with each batch, so only a
// gain over a fresh figure replaces it. The moves repeat until each has failed to gain, or time is up.
#pragma once

#include "driver/tune/subjects.h"
#include "driver/tune/trials.h"

typedef struct {
    const volatile sig_atomic_t *stop;
    void *context;
    void (*progress)(void *context, const char *title, int tried, double step_seconds);
} SearchWatcher;

typedef struct {
    int tried, failed;
    const char *first_failure;
    bool was_cut_short;
} SearchTally;

typedef struct {
    Arena *arena;
    Trials *trials;
    SearchWatcher watcher;
    Tuning tuning; // the best so far
    SearchTally tally;
    double seconds_per_byte; // of compiling a batch, by its largest source; the most that was seen
} TuneSearch;

// Climbs from the request at `best`, which must be one of the tuning's, and leaves the best there. A loop's
// is fused if any fused one works. It stops when no move gains, or at the deadline.
void search_subject(TuneSearch *search, const Subject *subject, ScheduleRequest *best, double deadline);
