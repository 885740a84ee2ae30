// Random formulas on values from 1e-30 to 1e30: in f32 the simplified one is as accurate as the written one.
//
// The yardstick is a running error analysis of the formula as written, worked out in long double.
#include "tests/unit/kernel_builder.h"

#include <float.h>
#include <math.h>

enum { TRIALS = 20000, SIZE = 14 };
// How much larger than its bound an error may be, and the range in which the simplifier's promise holds.
static const double SLACK = 8, SMALLEST = 1e-33, LARGEST = 1e33;

typedef struct {
    NodeId node;
    long double value, error;
} Estimate;

static uint64_t draws;
static double sizes[W + 1];
static bool has_shifts;
static Cell cell;

static int draw(int count) {
    return (int)(op_random(2, draws++) * count);
}

static double stored(int array, int x, int y) {
    return (float)(has_shifts ? sizes[array] * noise(array, x, y) : sizes[array]);
}

// Some are close to an earlier one, so that their difference cancels.
static double random_size(const double *earlier, int count) {
    if (count && !draw(3)) return (float)(earlier[draw(count)] * (1 + draw(9) * 1e-6));
    return (float)((draw(4) ? 1 : -1) * (0.5 + op_random(3, draws++)) * pow(10, draw(3) ? draw(61) - 30 : 0));
}

static void draw_values(void) {
    double values[W + 1 + SLOTS];
    for (int i = 0; i < COUNT_OF(values); i++) values[i] = random_size(values, i);
    has_shifts = draw(2);
    cell = (Cell){{5, 7}, .stored = stored};
    for (int i = 0; i <= W; i++) sizes[i] = values[i];
    for (int i = 0; i < SLOTS; i++) cell.slots[i] = values[W + 1 + i];
}

// The cells of one field count as being of one size, so each is given a rounding error.
static Estimate random_leaf(void) {
    int kind = draw(8);
    NodeId node = kind < 4   ? load(draw(W + 1), has_shifts ? draw(3) - 1 : 0, 0)
                  : kind < 6 ? slot(draw(SLOTS))
                  : kind < 7 ? ratio(draw(9) + 1, draw(6) + 1)
                             : graph_const(graph, TYPE_REAL, number_from_double(pow(10, draw(61) - 30)));
    double value = leaf_value(graph_node(graph, node), &cell);
    return (Estimate){node, value, kind < 4 && has_shifts ? FLT_EPSILON * fabs(value) : 0};
}

// A scalar is worked out in f64, and rounded where a kernel uses it.
static long double error_in(Estimate operand, bool is_cell_wise) {
    bool is_rounded = is_cell_wise && !graph_node(graph, operand.node)->cell_wise;
    return operand.error + (is_rounded ? fabsl(operand.value - (float)operand.value) : 0);
}

static Estimate operate(Estimate a, Estimate b) {
    static const Op ops[] = {OP_ADD, OP_ADD, OP_SUB, OP_SUB, OP_SUB, OP_MUL,
                             OP_MUL, OP_MUL, OP_DIV, OP_DIV, OP_POW, OP_MAX};
    Op op = ops[draw(COUNT_OF(ops))];
    int exponent = draw(3) ? draw(2) + 2 : -2;
    if (op == OP_POW) b = (Estimate){ratio(exponent, 1), exponent, 0};
    Estimate result = {.node = graph_op(graph, op, a.node, b.node, NO_NODE)};
    bool is_cell_wise = graph_node(graph, result.node)->cell_wise;
    long double x = a.value, y = b.value, dx = error_in(a, is_cell_wise), dy = error_in(b, is_cell_wise);
    switch (op) {
    case OP_MUL: result.value = x * y, result.error = fabsl(x) * dy + fabsl(y) * dx + dx * dy; break;
    case OP_DIV: result.value = x / y, result.error = (dx + fabsl(x / y) * dy) / fabsl(y); break;
    case OP_POW: result.value = powl(x, y), result.error = fabsl(y * result.value / x) * dx; break;
    default: result.value = op == OP_ADD ? x + y : op == OP_SUB ? x - y : fmaxl(x, y); result.error = dx + dy;
    }
    result.error += (is_cell_wise ? FLT_EPSILON / 2 : DBL_EPSILON) * fabsl(result.value);
    return result;
}

static bool is_sound(Estimate estimate) {
    long double size = fabsl(estimate.value);
    return SMALLEST < size && size < LARGEST && estimate.error < 1e-3 * size;
}

int main(void) {
    int cell_wise = 0, failures = 0;
    for (int trial = 0; trial < TRIALS && failures < 5; trial++) {
        Kernel *kernel = start_program(PRECISION_F32);
        draw_values();
        Estimate pool[SIZE] = {random_leaf()};
        for (int i = 1; i < SIZE;) {
            Estimate a = draw(4) ? pool[i - 1] : random_leaf(), b = draw(2) ? pool[draw(i)] : random_leaf();
            pool[i] = draw(2) ? operate(a, b) : operate(b, a);
            i += is_sound(pool[i]);
        }
        for (int i = 0; i <= W; i++) store(kernel, i, pool[SIZE - 1 - i].node);
        kernel->where = load(MASK, 0, 0); // so that no store becomes a rename
        kernel = freeze();
        for (int i = 0; i <= W; i++) {
            Estimate expected = pool[SIZE - 1 - i];
            double result = result_of(kernel, i, &cell);
            cell_wise += graph_node(graph, expected.node)->cell_wise;
            if (CHECK(fabsl(result - expected.value) <= SLACK * error_in(expected, true))) continue;
            fprintf(stderr, "trial %d gives %g, not %Lg to within %Lg\n", trial, result, expected.value,
                    expected.error);
            failures++;
        }
    }
    CHECK(cell_wise > 2 * TRIALS);
    arena_free(&arena);
    return check_status();
}
