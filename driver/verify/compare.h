// Comparing the arrays and fields of two simulations.
#pragma once

#include "driver/verify/verify.h"

// It starts as {.error = error}. The buffers grow to the largest array and are used again.
typedef struct {
    void *expected, *actual;
    size_t bytes;
    Error *error;
} Comparer;

void comparer_free(Comparer *comparer);

// Looks for a cell of `array` that is NaN in the first simulation, or differs in one of the others.
// If there is one, it sets `*found` and the difference's kind, contender, target, cell and values.
bool compare_array(Comparer *comparer, const Contender *contenders, Simulation *const *simulations, int count,
                   int array, bool *found, Difference *difference);

// The fields may be of two programs, but have the same shape. `arrays` are the reference's.
bool compare_field(Comparer *comparer, Simulation *reference, const Array *arrays, const Field *expected,
                   Simulation *other, const Field *actual, Deviation *deviation, double *l2_norm);

bool values_agree(double expected, double actual, double allowed); // by their bits if `allowed` is 0
