// Where a run's time goes.
#pragma once

#include "core/base/clock.h"

typedef enum { SPENT_RUNNING, SPENT_COMPILING, SPENT_ON_FILES, SPENT_OUTSIDE, SPENT_COUNT } Spending;

typedef struct {
    double seconds[SPENT_COUNT];
    double read_at; // they cover the time up to this
} Stopwatch;

// Adds the time since the last call.
static inline void stopwatch_charge(Stopwatch *stopwatch, Spending spending) {
    double now = clock_seconds();
    stopwatch->seconds[spending] += now - stopwatch->read_at;
    stopwatch->read_at = now;
}
