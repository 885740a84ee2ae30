// Boxes, ints, cells near masks, buffers and the checker.
#include "core/ir/dump.h"
#include "gen/passes/pass.h"
#include "tests/unit/kernel_builder.h"

#include <math.h>
#include <string.h>

static const double awkward[] = {3, 3.5, -0.5, 0, 1e300, -1e300, INFINITY, NAN, 16777217};

// One of 16 ways to compare ix with slot 0.
static NodeId comparison(int which) {
    static const Op ops[] = {OP_LT, OP_LE, OP_EQ, OP_NE};
    NodeId index = which & 4 ? SUB(ratio(5, 2), cell_index(0)) : cell_index(0);
    return which & 8 ? binary(graph, ops[which & 3], slot(0), index)
                     : binary(graph, ops[which & 3], index, slot(0));
}

static bool in_box(const Kernel *kernel, const Cell *cell) {
    return (!kernel->low[0] || value_of(kernel, kernel->low[0], cell) <= cell->index[0]) &&
           (!kernel->high[0] || cell->index[0] < value_of(kernel, kernel->high[0], cell)) &&
           (!kernel->where || value_of(kernel, kernel->where, cell) != 0);
}

static void test_comparisons_with_scalars(void) {
    static const int indices[] = {0, 2, 3, 4, 16777216, 16777217, MAX_CELLS_PER_AXIS - 1};
    const Kernel exact = {.precision = PRECISION_F64};
    for (int which = 0; which < 16; which++) {
        Kernel *kernel = start_program(PRECISION_F32);
        NodeId written = kernel->where = comparison(which);
        store(kernel, MASK, written);
        kernel = freeze();
        CHECK((kernel->where == NO_NODE) == ((which & 3) != 3) && count_op(kernel, OP_TO_REAL) == 0);
        for (int i = 0; i < COUNT_OF(indices) * COUNT_OF(awkward); i++) {
            Cell cell = {{indices[i % COUNT_OF(indices)]}, {awkward[i / COUNT_OF(indices)]}, noise};
            bool holds = value_of(&exact, written, &cell) != 0;
            CHECK(in_box(kernel, &cell) == holds && (result_of(kernel, MASK, &cell) != 0) == holds);
        }
    }
}

static void test_ints_are_exact_and_do_not_overflow(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    NodeId last = SUB(graph_intern(graph, (Node){.op = OP_CELLS, .type = TYPE_REAL}), ratio(1, 1));
    store(kernel, U, TWO_OPERANDS(MOD, ADD(cell_index(0), cell_index(1)), ratio(2, 1)));
    store(kernel, V, TWO_OPERANDS(MOD, SUB(last, cell_index(0)), ratio(5, 1)));
    store(kernel, W, MUL(cell_index(0), ratio(8, 1)));
    kernel = freeze();
    Cell cell = {{1000000001, 2}, .stored = noise};
    CHECK(result_of(kernel, U, &cell) == 1 && result_of(kernel, V, &cell) == 2);
    VEC_EACH (stored, kernel->stores)
        CHECK(graph_node(graph, stored->value)->op == (stored->array == W ? OP_MUL : OP_TO_REAL));
}

static void test_a_constant_seed_is_an_argument(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    Node random = {OP_RANDOM, TYPE_REAL,
                   .operands = {ratio(7, 1), cell_index(0), cell_index(1), ratio(0, 1)}};
    store(kernel, U, graph_intern(graph, random));
    kernel = freeze();
    CHECK(kernel->arguments.count == 1 && kernel->arguments.items[0].kind == ARGUMENT_SEED);
}

// ---- Buffers

// Checks that after the stores and swaps u, v and w hold what `expected` says, in a cell off the faces.
static void check_outcome(const Kernel *kernel, const double expected[3]) {
    Cell cell = {{5, 7}, .stored = noise};
    double held[2 * ARRAYS];
    for (int i = 0; i < COUNT_OF(held); i++) held[i] = noise(i, 5, 7);
    VEC_EACH (stored, kernel->stores) held[stored->into] = value_of(kernel, stored->value, &cell);
    VEC_EACH (swap, kernel->swaps) {
        double first = held[swap->a];
        held[swap->a] = held[swap->b];
        held[swap->b] = first;
    }
    CHECK(held[U] == expected[U] && held[V] == expected[V] && held[W] == expected[W]);
}

// Each of u, v and w takes any of the three, from this cell or the next.
static void test_every_way_to_move_three_arrays(void) {
    for (int way = 0; way < 6 * 6 * 6; way++) {
        Kernel *kernel = start_program(PRECISION_F64);
        double expected[3];
        for (int array = U, digits = way; array <= W; array++, digits /= 6) {
            store(kernel, array, load(digits % 3, digits % 6 / 3, 0));
            expected[array] = noise(digits % 3, 5 + digits % 6 / 3, 7);
        }
        check_outcome(freeze(), expected);
    }
}

static void test_a_leapfrog_needs_no_third_buffer(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    store(kernel, U, SUB(MUL(load(W, 0, 0), ADD(load(U, 1, 0), load(U, -1, 0))), load(V, 0, 0)));
    store(kernel, V, load(U, 0, 0));
    kernel = freeze();
    KernelCost cost = kernel_cost(&program, kernel, &arena);
    for (int array = ARRAYS; array < program.arrays.count; array++)
        CHECK(program.arrays.items[array].only_for_fusing);
    CHECK(kernel->stores.count == 1 && kernel->stores.items[0].into == V);
    CHECK(cost.bytes_read == 12 && cost.bytes_written == 4);
}

static Kernel *freeze_boxed_shift(int high) {
    Kernel *kernel = start_program(PRECISION_F32);
    kernel->where = TWO_OPERANDS(LT, cell_index(0), ratio(high, 1));
    store(kernel, U, load(U, 1, 0));
    return freeze();
}

static void test_boxes_with_a_second_buffer(void) {
    const Kernel *kernel = freeze_boxed_shift(CELLS - 1);
    CHECK(kernel->copies_rest && kernel->swaps.count == 1 && kernel->stores.items[0].kept == load(U, 0, 0));

    kernel = freeze_boxed_shift(2);
    CHECK(!kernel->copies_rest && kernel->swaps.count == 0 && program.kernels.count == 2);
    CHECK(kernel[1].high[0] == kernel->high[0] && kernel[1].stores.items[0].value == load(ARRAYS, 0, 0));
    CHECK(loop->first->next == loop->last && loop->last->kind == ACTION_STAGE && loop->last->kernel == 1);
}

// ---- Cells near masks

static void test_near_mask(void) {
    start_program(PRECISION_F32);
    store(program.kernels.items, MASK, TWO_OPERANDS(LT, load(V, 0, 0), ratio(1, 1)));
    for (int array = U; array <= V; array++) {
        Kernel walled = {"walled", .where = ONE_OPERAND(NOT, load(MASK, 0, 0))};
        store(&walled, array,
              graph_op(graph, OP_GUARD, load(MASK, -1, 0), load(W, 0, 0), load(array, -1, 0)));
        VEC_PUSH(&arena, program.kernels, walled);
    }
    const Kernel *kernels = freeze();
    CHECK(program.kernels.count == 4 && program.arrays.count == ARRAYS + 2); // one `near_mask`, and one spare
    CHECK(kernels[1].near_mask == kernels[2].near_mask && kernels[1].near_mask_covers_where &&
          !kernels[0].near_mask);
    CHECK(loop->first->next->kernel == 3 && program_find_routine(&program, ROUTINE_DERIVE, NULL) == 1);
    CHECK(kernel_cost(&program, &kernels[1], &arena).bytes_read == 5);
    for (int x = 0; x < 20; x++) {
        bool near_mask = noise(MASK, x, 0) != 0 || (x > 0 && noise(MASK, x - 1, 0) != 0);
        CHECK(result_of(&kernels[3], ARRAYS, &(Cell){{x}, .stored = noise}) == near_mask);
    }
}

// ---- The checker and the dump

static void check_refusal(const char *cause) {
    static Error error;
    CHECK(!check_frozen(&program, &arena, &error) && strstr(error.message, cause));
}

static void test_the_checker_refuses(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    store(kernel, U, MUL(slot(0), load(U, 0, 0)));
    check_refusal("not hoisted");
    kernel->stores.items[0].value = MUL(ratio(1, 10), load(U, 0, 0));
    check_refusal("not rounded");
    kernel->stores.items[0].value = ADD(load(U, 0, 0), load(MASK, 0, 0));
    check_refusal("types do not fit");
    kernel->stores.items[0].value = load(U, 1, 0);
    check_refusal("beside the centre");
}

int main(void) {
    test_comparisons_with_scalars();
    test_ints_are_exact_and_do_not_overflow();
    test_a_constant_seed_is_an_argument();
    test_every_way_to_move_three_arrays();
    test_a_leapfrog_needs_no_third_buffer();
    test_boxes_with_a_second_buffer();
    test_near_mask();
    test_the_checker_refuses();
    arena_free(&arena);
    return check_status();
}
