// The parts of a program that have a schedule to choose.
#pragma once

#include "gen/schedule/tuning.h"

typedef struct {
    uint64_t hash;
    const char *title;    // "kernel step", "the loop over step"
    int kernel;           // -1 for a loop
    const StepLoop *loop; // NULL for a kernel
    int site, level;
} Subject;

typedef VEC(Subject) Subjects;

// The kernels that store something, and then the loops that can be fused; equal ones once. With a `routine`,
// only those in it.
Subjects subjects_of(Arena *arena, const Program *program, const Routine *routine);

// What became of it: a kernel's code, or that of a loop's deepest group, or NULL if the loop is not fused.
const KernelCode *subject_code(const Subject *subject, const Plan *plan);
