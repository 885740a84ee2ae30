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

static bool same_bits(double a, double b) {
    Word x = {.f64 = a}, y = {.f64 = b};
    return x.i64 == y.i64;
}

bool values_agree(double expected, double actual, double allowed) {
    return !isnan(expected) &&
           (same_bits(expected, actual) || (allowed > 0 && fabs(actual - expected) <= allowed));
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

static int64_t first_beyond_tolerance(const double *expected, const double *actual, int64_t cells,
                                      double tolerance) {
    double largest = 0;
    for (int64_t i = 0; i < cells; i++)
        if (isfinite(expected[i])) largest = fmax(largest, fabs(expected[i]));
    for (int64_t i = 0; i < cells; i++)
        if (expected[i] != actual[i] && !values_agree(expected[i], actual[i], tolerance * largest)) return i;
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
} Finding;

static bool compare_bits(Comparer *comparer, const Contender *contenders, Simulation *const *simulations,
                         int count, int array, Finding *finding) {
    int64_t cells = simulation_array_cells(simulations[0], array);
    Storage storage = contenders[0].program->arrays.items[array].storage;
    if (!simulation_read_bits(simulations[0], array, comparer->expected, comparer->error)) return false;
    *finding = (Finding){0, first_nan(comparer->expected, storage, cells)};
    for (int c = 1; c < count && finding->cell < 0; c++) {
        if (contenders[c].tolerance > 0) continue;
        if (!simulation_read_bits(simulations[c], array, comparer->actual, comparer->error)) return false;
        size_t size = (size_t)storage_bytes(storage);
        *finding = (Finding){c, first_other_bits(comparer->expected, comparer->actual, size, cells)};
    }
    return true;
}

bool compare_array(Comparer *comparer, const Contender *contenders, Simulation *const *simulations, int count,
                   int array, bool *found, Difference *difference) {
    int64_t cells = simulation_array_cells(simulations[0], array);
    Finding finding;
    if (!make_room(comparer, cells) ||
        !compare_bits(comparer, contenders, simulations, count, array, &finding))
        return false;
    for (int c = 1; c < count && finding.cell < 0; c++) {
        if (contenders[c].tolerance == 0) continue;
        if (!read_values(comparer, simulations[0], array, simulations[c], array)) return false;
        finding = (Finding){
            c, first_beyond_tolerance(comparer->expected, comparer->actual, cells, contenders[c].tolerance)};
    }
    if (finding.cell < 0) return true;

    if (!read_values(comparer, simulations[0], array, simulations[finding.contender], array)) return false;
    const Layout layout = layout_of(contenders[0].program, simulation_grid(simulations[0]), array);
    const int64_t *extent = layout.cells, at = finding.cell;
    *found = true;
    *difference =
        (Difference){.kind = DIFFERENCE_CELL,
                     .contender = finding.contender,
                     .target = array,
                     .cell = {at % extent[0], at / extent[0] % extent[1], at / extent[0] / extent[1]},
                     .expected = ((const double *)comparer->expected)[at],
                     .actual = ((const double *)comparer->actual)[at]};
    return true;
}

// ---- Fields

// Squares are summed in long double, whose range holds the square of any double.
typedef struct {
    double largest;
    long double squares;
} Norms;

static void add_to_norms(Norms *norms, double value) {
    if (fabs(value) > norms->largest || isnan(value)) norms->largest = fabs(value);
    norms->squares += (long double)value * value;
}

bool compare_field(Comparer *comparer, Simulation *reference, const Field *expected, Simulation *other,
                   const Field *actual, Deviation *deviation, double *l2_norm) {
    int64_t cells = simulation_array_cells(reference, expected->first_array);
    if (!make_room(comparer, cells)) return false;
    const double *right = comparer->expected, *given = comparer->actual;
    Norms values = {0}, errors = {0};
    bool same = true;
    for (int k = 0; k < expected->components; k++) {
        if (!read_values(comparer, reference, expected->first_array + k, other, actual->first_array + k))
            return false;
        for (int64_t i = 0; i < cells; i++) {
            add_to_norms(&values, right[i]);
            if (values_agree(right[i], given[i], 0)) continue;
            same = false;
            add_to_norms(&errors, given[i] - right[i]);
        }
    }
    *l2_norm = (double)sqrtl(values.squares);
    *deviation = (Deviation){.linf = errors.largest / (values.largest > 0 ? values.largest : 1),
                             .l2 = (double)sqrtl(errors.squares / (values.squares > 0 ? values.squares : 1)),
                             .same_bits = same};
    return true;
}
