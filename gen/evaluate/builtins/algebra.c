// Exact linear algebra on constants: finite-difference weights and inverses.
#include "gen/evaluate/builtins/builtins.h"

#include <math.h>

static Number *constants_of(Evaluator *ev, const Value *vector, const char *what) {
    value_need_vector(ev, vector, what);
    if (vector->count > LIMIT_MATRIX_SIDE)
        fail(ev, "%s may have at most %d entries", what, LIMIT_MATRIX_SIDE);
    Number *numbers = ARENA_NEW(ev->arena, Number, vector->count);
    for (int i = 0; i < vector->count; i++)
        numbers[i] = value_as_constant(ev, vector->items[i], arena_format(ev->arena, "each of %s", what));
    return numbers;
}

static const Value *vector_of(Evaluator *ev, const Number *numbers, int count) {
    ValueList items = {0};
    for (int i = 0; i < count; i++) VEC_PUSH(ev->arena, items, value_constant(ev, numbers[i]));
    return value_vector(ev, items);
}

// The n-th derivative at `at` of the polynomial that is 1 at point k and 0 at the others. It is built one
// factor at a time, with its derivatives carried along by Leibniz's rule.
static Number weight_of(Evaluator *ev, const Number *points, int count, int k, int n, Number at) {
    Number derivatives[LIMIT_MATRIX_SIDE];
    for (int m = 0; m <= n; m++) derivatives[m] = number_whole(m == 0);
    for (int j = 0; j < count; j++) {
        if (j == k) continue;
        spend(ev, n + 1);
        Number gap = number_sub(points[k], points[j]), distance = number_sub(at, points[j]);
        if (gap.value == 0)
            fail(ev, "the points of `weights` must differ, but %g is there twice", points[k].value);
        for (int m = n; m >= 0; m--) {
            Number carried = m ? number_mul(number_whole(m), derivatives[m - 1]) : number_whole(0);
            derivatives[m] = number_div(number_add(number_mul(distance, derivatives[m]), carried), gap);
        }
    }
    return derivatives[n];
}

const Value *builtin_weights(Evaluator *ev, Arguments arguments) {
    int64_t n = value_as_whole(ev, arguments.values[0], "the order of the derivative");
    const Number *points = constants_of(ev, arguments.values[1], "the points");
    int count = arguments.values[1]->count;
    Number at = arguments.values[2] ? value_as_constant(ev, arguments.values[2], "`at`") : number_whole(0);
    if (n < 0) fail(ev, "the order of a derivative can't be negative");
    if (n >= count)
        fail(ev, "a derivative of order %lld needs more than %lld point%s, but there are %d", (long long)n,
             (long long)n, plural(n), count);
    Number *weights = ARENA_NEW(ev->arena, Number, count);
    for (int k = 0; k < count; k++) weights[k] = weight_of(ev, points, count, k, (int)n, at);
    return vector_of(ev, weights, count);
}

// One step of Gauss-Jordan elimination on rows of [matrix, unit matrix].
static void eliminate(Evaluator *ev, Number **rows, int side, int column, double negligible) {
    int pivot = column;
    for (int i = column; i < side; i++)
        if (fabs(rows[i][column].value) > fabs(rows[pivot][column].value)) pivot = i;
    Number *row = rows[pivot], divisor = row[column];
    if (!(fabs(divisor.value) > (number_is_exact(divisor) ? 0 : negligible)))
        fail(ev, "this matrix has no inverse");
    rows[pivot] = rows[column];
    rows[column] = row;
    for (int j = 0; j < 2 * side; j++) row[j] = number_div(row[j], divisor);
    for (int i = 0; i < side; i++) {
        Number factor = rows[i][column];
        if (i == column || factor.value == 0) continue;
        spend(ev, 2 * (int64_t)side);
        for (int j = 0; j < 2 * side; j++) rows[i][j] = number_sub(rows[i][j], number_mul(factor, row[j]));
    }
}

const Value *builtin_inverse(Evaluator *ev, Arguments arguments) {
    const Value *matrix = arguments.values[0];
    TensorShape shape = value_shape(ev, matrix, "the argument of `inverse`");
    if (shape.rank != 2 || shape.extent[0] != shape.extent[1])
        fail(ev, "`inverse` takes a square matrix, but this is %s", value_describe(ev, matrix));
    if (matrix->known != KNOWN_WHEN_COMPILING) fail(ev, "`inverse` takes a constant matrix");
    int side = matrix->count;
    Number **rows = ARENA_NEW(ev->arena, Number *, side);
    double smallest_row = INFINITY;
    for (int i = 0; i < side; i++) {
        const Number *given = constants_of(ev, matrix->items[i], "a matrix's row");
        rows[i] = ARENA_NEW(ev->arena, Number, 2 * side);
        double largest = 0;
        for (int j = 0; j < side; j++) {
            rows[i][j] = given[j];
            rows[i][side + j] = number_whole(i == j);
            largest = fmax(largest, fabs(given[j].value));
        }
        smallest_row = fmin(smallest_row, largest);
    }
    for (int column = 0; column < side; column++) eliminate(ev, rows, side, column, 1e-14 * smallest_row);
    ValueList result = {0};
    for (int i = 0; i < side; i++) VEC_PUSH(ev->arena, result, vector_of(ev, rows[i] + side, side));
    return value_vector(ev, result);
}
