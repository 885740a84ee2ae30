// Runs one program on several back ends in lock step, and finds where one first differs from the reference.
//
// Each *contender* is a back end with one schedule, and the first is the *reference*. All make the same
// launches. Reductions are compared after each, and arrays ever more seldom, at launches where all have
// stored their results. If launch 1008 shows a difference and 992 showed none, a *replay* compares every
// launch between them: first in single steps, and then fused.
//
// It runs the initialisers and `run`, and writes no files. Without a `run`, it tries each kernel and proc on
// random fields, once alone and once fused.
#pragma once

#include "runtime/simulation.h"

typedef struct {
    const char *label; // for messages
    const Program *program;
    const Plan *plan;
    Device *device;
    // 0 asks for the same bits. Otherwise a value may be off by this much of its array's largest.
    double tolerance;
} Contender;

// Back ends that agree may all be wrong, so the reference is also measured against the same spec compiled in
// other ways.
typedef enum { BASELINE_WRITTEN, BASELINE_F64, BASELINE_COUNT } Baseline;

typedef struct {
    const Contender *contenders; // the first is the reference; all have the same program
    int contender_count;
    Contender baselines[BASELINE_COUNT]; // one without a program is left out
    int64_t max_launches;                // after the initialisers; 0 for no limit
    double budget_seconds;               // without compiling and first launches; 0 for no limit
    const volatile sig_atomic_t *stop;   // may be NULL, like the callbacks

    void *context;
    void (*print)(void *context, const char *line); // the reference's
    void (*progress)(void *context, const Statistics *statistics);
} VerifyRequest;

typedef enum {
    VERIFY_FINISHED,
    VERIFY_OUT_OF_LAUNCHES,
    VERIFY_OUT_OF_TIME,
    VERIFY_INTERRUPTED,
    VERIFY_DIFFERED,    // see `difference`
    VERIFY_SPEC_FAILED, // see `failure`: the reference itself stopped, on an `expect` for one
} VerifyEnding;

typedef enum {
    DIFFERENCE_CELL,
    DIFFERENCE_REDUCTION,
    DIFFERENCE_PATH, // the contender launched another kernel, or none
} DifferenceKind;

// A NaN in the reference counts as a difference, of contender 0.
typedef struct {
    DifferenceKind kind;
    int contender;
    int64_t launch; // from 1, the initialisers included
    // It is `launch` unless a replay in single steps did not show the difference; then it arose from here on.
    int64_t earliest_launch;
    bool only_when_fused; // a replay with fused groups did show it
    int64_t step;         // how many were complete
    int kernel;           // of that launch; -1 before the first
    int target;           // an array or a slot
    int64_t cell[MAX_AXES];
    double expected, actual;
} Difference;

// This is how far one field lies from the reference's, over all its components and cells.
typedef struct {
    double linf, l2;   // relative to the reference's norms; absolute if those are 0
    double l2_of_flow; // the same as `l2`, but for a lattice relative to its distance from rest
    bool same_bits;
} Deviation;

// Taken where the run ended. With random fields, the deviations are the worst after any kernel.
typedef struct {
    int field;
    double l2_norm;
    Deviation *deviations;                    // one for each contender
    Deviation from_baselines[BASELINE_COUNT]; // here the baseline is the reference
} FieldReport;

typedef struct {
    VerifyEnding ending;
    bool random_fields;
    int64_t launches, steps;
    int64_t compared_launches; // arrays were compared after so many; reductions after each
    double fraction_done;      // of `run`; negative if unknown
    double seconds;
    Difference difference;
    const Error *failure;
    VEC(FieldReport) fields;
    const char *baseline_failures[BASELINE_COUNT]; // NULL, or why it gave no result
} VerifyReport;

// Tells whether the back ends agree is in the report: this fails only if they could not be run.
bool verify_program(Arena *arena, const VerifyRequest *request, VerifyReport *report, Error *error);
