// Comparing the arrays and fields of two simulations.
#include "driver/verify/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void comparer_free(Comparer *comparer) {
    free(comparer->expected);
    free(comparer->actual);
    *comparer = (Comparer){.error = comparer->error};
}

static bool make_room(Comparer *comparer, int64_t cells) {
    size_t bytes = (size_t)cells * sizeof(double);
    if (comparer->expected && bytes <= comparer->bytes) return true;
    comparer_free(comparer);
    comparer->expected = malloc(bytes);
    comparer->actual = malloc(bytes);
    if (!comparer->expected || !comparer->actual) return error_out_of_memory(comparer->error);
    comparer->bytes = bytes;
    return true;
}

bool values_agree(double expected, double actual, double allowed) {
    bool same_bits = (Word){.f64 = expected}.i64 == (Word){.f64 = actual}.i64;
    return !isnan(expected) && (same_bits || (allowed > 0 && fabs(actual - expected) <= allowed));
}

// ---- Each of these gives the first such cell, or -1

static bool is_stored_nan(const void *bits, Storage storage, int64_t i) {
    switch (storage) {
    case STORAGE_F16: return (((const uint16_t *)bits)[i] & 0x7fff) > 0x7c00;
    case STORAGE_F32: return isnan(((const float *)bits)[i]);
    case STORAGE_F64: return isnan(((const double *)bits)[i]);
    default: return false;
    }
}

static int64_t first_nan(const void *bits, Storage storage, int64_t cells) {
    for (int64_t i = 0; i < cells; i++)
        if (is_stored_nan(bits, storage, i)) return i;
    return -1;
}

static int64_t first_other_bits(const char *expected, const char *actual, size_t size, int64_t cells) {
    if (memcmp(expected, actual, (size_t)cells * size) == 0) return -1;
    size_t byte = 0;
    while (expected[byte] == actual[byte]) byte++;
    return (int64_t)(byte / size);
}

static int64_t first_beyond(const double *expected, const double *actual, int64_t cells, double allowed) {
    for (int64_t i = 0; i < cells; i++)
        if (expected[i] != actual[i] && !values_agree(expected[i], actual[i], allowed)) return i;
    return -1;
}

// ---- Arrays

static bool read_values(Comparer *comparer, Simulation *reference, int expected, Simulation *other,
                        int actual) {
    return simulation_read_values(reference, expected, comparer->expected, comparer->error) &&
           simulation_read_values(other, actual, comparer->actual, comparer->error);
}

typedef struct {
    int contender;
    int64_t cell; // -1 if all is well
} Mismatch;

static bool compare_bits(Comparer *comparer, const Contender *contenders, Simulation *const *simulations,
                         int count, int array, Mismatch *mismatch) {
    int64_t cells = simulation_array_cells(simulations[0], array);
    Storage storage = contenders[0].program->arrays.items[array].storage;
    if (!simulation_read_bits(simulations[0], array, comparer->expected, comparer->error)) return false;
    *mismatch = (Mismatch){0, first_nan(comparer->expected, storage, cells)};
    for (int c = 1; c < count && mismatch->cell < 0; c++) {
        if (contenders[c].tolerance > 0) continue;
        if (!simulation_read_bits(simulations[c], array, comparer->actual, comparer->error)) return false;
        size_t size = (size_t)storage_bytes(storage);
        *mismatch = (Mismatch){c, first_other_bits(comparer->expected, comparer->actual, size, cells)};
    }
    return true;
}

static bool compare_loosely(Comparer *comparer, Simulation *reference, Simulation *other, int array,
                            double tolerance, int64_t *cell) {
    if (!read_values(comparer, reference, array, other, array)) return false;
    const double *expected = comparer->expected;
    int64_t cells = simulation_array_cells(reference, array);
    double largest = 0;
    for (int64_t i = 0; i < cells; i++)
        if (isfinite(expected[i])) largest = fmax(largest, fabs(expected[i]));
    if (!ranks_greatest(simulation_ranks(reference), &largest, 1, comparer->error)) return false;
    *cell = first_beyond(expected, comparer->actual, cells, tolerance * largest);
    return true;
}

// The rank whose finding a single process would have made, or -1 if none has one.
static bool find_finder(Comparer *comparer, Simulation *simulation, Mismatch mismatch, int *finder) {
    Ranks *ranks = simulation_ranks(simulation);
    Standing standing = ranks_standing(ranks);
    double earliness =
        mismatch.cell < 0 ? -INFINITY : -(double)(mismatch.contender * standing.size + standing.rank);
    if (!ranks_greatest(ranks, &earliness, 1, comparer->error)) return false;
    *finder = isinf(earliness) ? -1 : (int)-earliness % standing.size;
    return true;
}

static bool describe(Comparer *comparer, Simulation *const *simulations, int array, Mismatch mismatch,
                     Difference *difference) {
    if (!read_values(comparer, simulations[0], array, simulations[mismatch.contender], array)) return false;
    Part part = simulation_array_part(simulations[0], array);
    *difference = (Difference){.kind = DIFFERENCE_CELL,
                               .contender = mismatch.contender,
                               .target = array,
                               .expected = ((const double *)comparer->expected)[mismatch.cell],
                               .actual = ((const double *)comparer->actual)[mismatch.cell]};
    for (int axis = 0; axis < MAX_AXES; mismatch.cell /= part.cells[axis++])
        difference->cell[axis] = part.first[axis] + mismatch.cell % part.cells[axis];
    return true;
}

bool compare_array(Comparer *comparer, const Contender *contenders, Simulation *const *simulations, int count,
                   int array, bool *found, Difference *difference) {
    Mismatch mismatch;
    int finder;
    if (!make_room(comparer, simulation_array_cells(simulations[0], array)) ||
        !compare_bits(comparer, contenders, simulations, count, array, &mismatch) ||
        !find_finder(comparer, simulations[0], mismatch, &finder))
        return false;
    for (int c = 1; c < count && finder < 0; c++) {
        mismatch.contender = c;
        if (contenders[c].tolerance > 0 && !(compare_loosely(comparer, simulations[0], simulations[c], array,
                                                             contenders[c].tolerance, &mismatch.cell) &&
                                             find_finder(comparer, simulations[0], mismatch, &finder)))
            return false;
    }
    if (finder < 0) return true;
    Ranks *ranks = simulation_ranks(simulations[0]);
    *found = true;
    return (finder != ranks_standing(ranks).rank ||
            describe(comparer, simulations, array, mismatch, difference)) &&
           ranks_broadcast(ranks, finder, difference, sizeof *difference, comparer->error);
}

// ---- Fields

// Squares are summed in long double, whose range holds the square of any double.
typedef struct {
    double largest;
    long double squares;
} Norms;

typedef struct {
    Norms values, errors, flows;
    bool differs;
} Tally;

static void join_norms(Norms *norms, const Norms *other) {
    if (other->largest > norms->largest || isnan(other->largest)) norms->largest = other->largest;
    norms->squares += other->squares;
}

static void add_to_norms(Norms *norms, double value) {
    join_norms(norms, &(Norms){fabs(value), (long double)value * value});
}

static bool join_tallies(Ranks *ranks, Tally *tally, Error *error) {
    Tally *all = ranks_collect(ranks, tally, sizeof *tally, error);
    if (!all) return false;
    *tally = all[0];
    for (int rank = 1; rank < ranks_standing(ranks).size; rank++) {
        join_norms(&tally->values, &all[rank].values);
        join_norms(&tally->errors, &all[rank].errors);
        join_norms(&tally->flows, &all[rank].flows);
        tally->differs |= all[rank].differs;
    }
    free(all);
    return true;
}

bool compare_field(Comparer *comparer, Simulation *reference, const Array *arrays, const Field *expected,
                   Simulation *other, const Field *actual, Deviation *deviation, double *l2_norm) {
    int64_t cells = simulation_array_cells(reference, expected->first_array);
    if (!make_room(comparer, cells)) return false;
    const double *right = comparer->expected, *given = comparer->actual;
    Tally tally = {0};
    for (int k = 0; k < expected->components; k++) {
        if (!read_values(comparer, reference, expected->first_array + k, other, actual->first_array + k))
            return false;
        double rest = arrays[expected->first_array + k].bias;
        for (int64_t i = 0; i < cells; i++) {
            add_to_norms(&tally.values, right[i]);
            add_to_norms(&tally.flows, right[i] - rest);
            if (values_agree(right[i], given[i], 0)) continue;
            tally.differs = true;
            add_to_norms(&tally.errors, given[i] - right[i]);
        }
    }
    if (simulation_array_part(reference, expected->first_array).is_cut &&
        !join_tallies(simulation_ranks(reference), &tally, comparer->error))
        return false;
    Norms values = tally.values, errors = tally.errors;
    *l2_norm = (double)sqrtl(values.squares);
    // A lattice at rest holds only rounding errors, which are no measure of anything.
    long double flows = fmaxl(tally.flows.squares, 1e-18L * values.squares);
    *deviation =
        (Deviation){.l2_of_flow = (double)sqrtl(errors.squares / (flows > 0            ? flows
                                                                  : errors.squares > 0 ? errors.squares
                                                                                       : 1)),
                    .linf = errors.largest / (values.largest > 0 ? values.largest : 1),
                    .l2 = (double)sqrtl(errors.squares / (values.squares > 0 ? values.squares : 1)),
                    .same_bits = !tally.differs};
    return true;
}
