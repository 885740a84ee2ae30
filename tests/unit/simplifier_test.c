// The simplifier's promises, and its agreement with the expressions as written.
#include "driver/compile.h"
#include "gen/evaluate/evaluate.h"
#include "tests/unit/kernel_builder.h"

#include <math.h>
#include <string.h>

static double level; // of the constant field
static const Cell noisy = {{5, 7}, {0.3, 1.7, -0.9}, noise};

static double constant(int array, int x, int y) {
    (void)array, (void)x, (void)y;
    return level;
}

static double nan_in_u(int array, int x, int y) {
    return array == U ? NAN : noise(array, x, y);
}

static const Cell flat = {{5, 7}, {0.3, 1.7, -0.9}, constant};

static Kernel *freeze_store(int array, NodeId value) {
    store(program.kernels.items, array, value);
    return freeze();
}

static NodeId second_difference(int x, int y) {
    return ADD(SUB(load(U, x, y), load(U, 0, 0)), SUB(load(U, -x, -y), load(U, 0, 0)));
}

static void test_heat_takes_six_instructions(void) {
    start_program(PRECISION_F32);
    NodeId laplace = ADD(DIV(second_difference(1, 0), slot(1)), DIV(second_difference(0, 1), slot(2)));
    Kernel *kernel = freeze_store(U, ADD(load(U, 0, 0), MUL(slot(0), laplace)));
    CHECK(kernel_cost(&program, kernel, &arena).instructions == 6);
    CHECK(count_op(kernel, OP_FMA) == 4 && count_op(kernel, OP_ADD) == 2 && kernel->arguments.count == 2);
}

static NodeId weighted_row(const int *weights, int count, NodeId scale) {
    NodeId sum = ratio(0, 1);
    for (int i = 0; i < count; i++)
        sum = ADD(sum, MUL(MUL(scale, ratio(weights[i], 1)), load(U, i - count / 2, 0)));
    return sum;
}

static NodeId balanced_stencil(int which) {
    static const int order8[] = {-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9};
    static const int one_sided[] = {-25, 48, -36, 16, -3}, central[] = {1, -8, 0, 8, -1};
    NodeId sides = ADD(ADD(ADD(load(U, 1, 0), load(U, -1, 0)), load(U, 0, 1)), load(U, 0, -1));
    NodeId corners = ADD(ADD(ADD(load(U, 1, 1), load(U, -1, 1)), load(U, 1, -1)), load(U, -1, -1));
    switch (which) {
    case 0: return weighted_row(order8, COUNT_OF(order8), ratio(1, 5040));
    case 1: return weighted_row(one_sided, COUNT_OF(one_sided), slot(0));
    case 2: return weighted_row(central, COUNT_OF(central), ratio(1, 12));
    case 3: return SUB(ADD(MUL(ratio(4, 1), sides), corners), MUL(ratio(20, 1), load(U, 0, 0)));
    default: return SUB(ADD(ADD(sides, load(U, 2, 0)), load(U, -2, 0)), MUL(ratio(6, 1), load(U, 0, 0)));
    }
}

static void test_differences_of_a_constant_are_zero(void) {
    for (int which = 0; which < 5; which++) {
        start_program(PRECISION_F32);
        NodeId stencil = balanced_stencil(which);
        store(program.kernels.items, W, ADD(load(U, 0, 0), MUL(ratio(3, 10), stencil)));
        Kernel *kernel = freeze_store(V, stencil);
        for (int i = 0; i < 20; i++) {
            level = noise(U, i, which);
            CHECK(result_of(kernel, V, &flat) == 0 && result_of(kernel, W, &flat) == level);
        }
    }
}

static void test_single_operations_keep_their_bits(void) {
    start_program(PRECISION_F32);
    level = 9;
    CHECK(result_of(freeze_store(V, MUL(ratio(1, 10), load(U, 0, 0))), V, &flat) == 0x1.cccccep-1);

    start_program(PRECISION_F32);
    Kernel *kernel = freeze_store(W, DIV(load(U, 0, 0), load(V, 0, 0)));
    CHECK(count_op(kernel, OP_DIV) == 1 && count_op(kernel, OP_MUL) == 0);

    start_program(PRECISION_F64);
    kernel = freeze_store(U, ONE_OPERAND(FLOOR, DIV(cell_index(0), ratio(49, 1))));
    CHECK(result_of(kernel, U, &(Cell){{49}, .stored = noise}) == 1);

    start_program(PRECISION_F32);
    kernel = freeze_store(W, SUB(load(V, 0, 0), load(U, 0, 0)));
    CHECK(!signbit(result_of(kernel, W, &flat)));
}

static void test_an_increment_stays_apart(void) {
    start_program(PRECISION_F32);
    level = 1.1F;
    Kernel *kernel = freeze_store(U, SUB(load(U, 0, 0), MUL(ratio(1, 1000), load(U, 0, 0))));
    CHECK(count_op(kernel, OP_FMA) == 1 && result_of(kernel, U, &flat) == fmaf(-0.001F, 1.1F, 1.1F));
}

static void test_true_divisions_and_no_powers(void) {
    start_program(PRECISION_F64);
    store(program.kernels.items, U, TWO_OPERANDS(POW, DIV(load(U, 0, 0), load(W, 0, 0)), ratio(3, 1)));
    Kernel *kernel = freeze_store(V, TWO_OPERANDS(POW, DIV(load(V, 0, 0), load(W, 0, 0)), ratio(3, 2)));
    CHECK(count_op(kernel, OP_DIV) == 2 && count_op(kernel, OP_SQRT) == 1 && count_op(kernel, OP_POW) == 0);
}

static void test_nan_is_not_cancelled(void) {
    for (int which = 0; which < 3; which++) {
        start_program(PRECISION_F32);
        NodeId u = load(U, 0, 0), v = load(V, 0, 0);
        Kernel *kernel = freeze_store(W, which == 0 ? SUB(u, u) : which == 1 ? SUB(ADD(u, v), u) : DIV(u, u));
        CHECK(isnan(result_of(kernel, W, &(Cell){.stored = nan_in_u})));
    }
}

static NodeId flux(int x) {
    NodeId mean = DIV(ADD(load(V, x, 0), load(V, x + 1, 0)), ratio(2, 1));
    NodeId carried = ADD(MUL(load(U, x, 0), load(W, x, 0)), MUL(load(U, x + 1, 0), load(W, x + 1, 0)));
    return ADD(ADD(MUL(mean, SUB(load(U, x + 1, 0), load(U, x, 0))), MUL(slot(0), carried)), load(W, x, 1));
}

static void test_shifted_copies_have_the_same_bits(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    for (int x = 1; x >= -1; x--) load(W, x, 0); // so that the copies' operands come in different orders
    store(kernel, U, flux(0));
    store(kernel, V, flux(-1));
    kernel = freeze_store(W, SUB(flux(0), flux(-1)));
    for (int x = 1; x < 30; x++) {
        Cell here = {{x}, {0.3}, noise}, next = {{x + 1}, {0.3}, noise};
        CHECK(result_of(kernel, U, &here) == result_of(kernel, V, &next));
        CHECK(result_of(kernel, W, &here) ==
              (float)(result_of(kernel, U, &here) - result_of(kernel, V, &here)));
    }
}

static NodeId weight(int q) {
    return q ? ratio(1, 6) : ratio(2, 3);
}

// D1Q3, relaxed as (1 - omega) f + omega feq, where the weights cancel only through omega.
static void test_a_lattice_stays_at_rest(void) {
    Kernel *kernel = start_program(PRECISION_F32);
    NodeId f[3], one = ratio(1, 1);
    for (int q = 0; q < 3; q++) f[q] = ADD(load(LATTICE + q, 0, 0), weight(q));
    NodeId rho = ADD(ADD(f[0], f[1]), f[2]), u = DIV(SUB(f[1], f[2]), rho), uu = MUL(u, u);
    for (int q = 0; q < 3; q++) {
        NodeId shape = q ? ADD(ADD(one, MUL(ratio(q == 1 ? 3 : -3, 1), u)), MUL(ratio(3, 1), uu))
                         : SUB(one, MUL(ratio(3, 2), uu));
        NodeId relaxed = ADD(MUL(SUB(one, slot(0)), f[q]), MUL(slot(0), MUL(MUL(weight(q), rho), shape)));
        store(kernel, LATTICE + q, SUB(relaxed, weight(q)));
    }
    kernel = freeze();
    level = 0;
    for (int q = 0; q < 3; q++) CHECK(result_of(kernel, LATTICE + q, &flat) == 0);
    level = 1e-12;
    double mass = 0;
    for (int q = 0; q < 3; q++) mass += result_of(kernel, LATTICE + q, &flat);
    CHECK(fabs(mass / 3e-12 - 1) < 1e-6);
}

static void test_rules_stay_off_the_plain_path(void) {
    start_program(PRECISION_F32);
    NodeId face = graph_intern(graph, (Node){.op = OP_AT_FACE, .type = TYPE_TRUTH});
    NodeId rule = SUB(MUL(ONE_OPERAND(EXP, load(V, 0, 0)), ratio(2, 1)), load(U, 0, 0));
    Kernel *kernel =
        freeze_store(W, SUB(graph_op(graph, OP_GUARD, face, rule, load(U, -1, 0)), load(U, 0, 0)));
    KernelCost cost = kernel_cost(&program, kernel, &arena);
    CHECK(cost.operations == 1 && cost.guards == 1 && count_op(kernel, OP_FMA) == 1);
    CHECK(cost.footprints.count == 2 && cost.footprints.items[0].plain_low[0] == -1 &&
          !cost.footprints.items[1].plain);
}

static void test_very_long_chains(void) {
    for (int which = 0; which < 2; which++) {
        Kernel *kernel = start_program(PRECISION_F64);
        NodeId chain = load(V, 0, 0);
        for (int i = 0; i < 100000; i++) {
            NodeId term = load(U, i % 300, i / 300);
            chain = which ? MUL(ratio(1, 2), SUB(term, chain)) : ADD(chain, MUL(ratio(i % 7 + 1, 8), term));
        }
        double expected = value_of(kernel, chain, &noisy);
        CHECK(fabs(result_of(freeze_store(W, chain), W, &noisy) / expected - 1) < 1e-11);
    }
}

// ---- Random expressions

static uint64_t draws;

static int draw(int count) {
    return (int)(op_random(1, draws++) * count);
}

static NodeId random_leaf(void) {
    int q = draw(3), x = draw(3) - 1;
    switch (draw(8)) {
    case 0: return slot(draw(SLOTS));
    case 1: return ratio(draw(9) - 4, draw(3) + 1);
    case 2: return ADD(load(LATTICE + q, 0, 0), weight(q));
    case 3: return cell_index(draw(2));
    default: return load(draw(3) ? U : V, x, draw(2));
    }
}

static NodeId shifted(NodeId root) {
    NodeMap moved = {.arena = &arena};
    NodeList nodes = graph_reachable(graph, &arena, &root, 1);
    VEC_EACH (id, nodes) {
        Node node = *graph_node(graph, *id);
        for (int i = 0; i < MAX_OPERANDS; i++) node.operands[i] = node_map_get(&moved, node.operands[i]);
        node.at[0].offset += node.at[0].scale;
        node_map_set(&moved, *id,
                     node.operands[0] ? graph_rebuild(graph, *id, node.operands) : graph_intern(graph, node));
    }
    return node_map_get(&moved, root);
}

static NodeId random_operation(NodeId a, NodeId b) {
    NodeId positive = ADD(MUL(b, b), ratio(1, 2));
    switch (draw(20)) {
    case 0: return DIV(a, positive);
    case 1: return DIV(a, slot(draw(SLOTS)));
    case 2: return ONE_OPERAND(NEG, a);
    case 3: return TWO_OPERANDS(MAX, a, b);
    case 4: return TWO_OPERANDS(POW, positive, ratio(draw(7) - 3, 2));
    case 5: return graph_op(graph, draw(2) ? OP_GUARD : OP_SELECT, load(MASK, draw(3), 0), a, b);
    case 6: return SUB(a, shifted(a));
    case 7: return DIV(a, ADD(load(LATTICE, 0, 0), weight(0)));
    case 8:
    case 9:
    case 10: return MUL(a, draw(2) ? slot(draw(2)) : ratio(draw(4) + 1, draw(2) + 2));
    case 11:
    case 12: return MUL(a, b);
    default: return draw(2) ? ADD(a, b) : SUB(a, b);
    }
}

static void test_random_expressions(void) {
    enum { SIZE = 48, RESULTS = 3 };
    for (int trial = 0; trial < 1500; trial++) {
        Kernel *kernel = start_program(PRECISION_F64);
        NodeId pool[SIZE];
        double largest = 1, expected[RESULTS];
        for (int i = 0; i < SIZE; i++) {
            NodeId a = i > 3 && draw(5) ? pool[i - 1 - draw(draw(4) ? 2 : i)] : random_leaf();
            NodeId b = i > 3 && draw(2) ? pool[draw(i)] : random_leaf();
            pool[i] = random_operation(a, b);
            double size = fabs(value_of(kernel, pool[i], &noisy));
            if (size < 100)
                largest = fmax(largest, size);
            else
                pool[i] = random_leaf();
        }
        for (int i = 0; i < RESULTS; i++) {
            store(kernel, i, pool[SIZE - 1 - i]);
            expected[i] = value_of(kernel, pool[SIZE - 1 - i], &noisy);
        }
        kernel->where = load(MASK, 0, 0); // so that no store becomes a rename
        kernel = freeze();
        for (int i = 0; i < RESULTS; i++) {
            if (!CHECK(fabs(result_of(kernel, i, &noisy) - expected[i]) < 1e-10 * largest))
                fprintf(stderr, "in trial %d\n", trial);
        }
    }
}

// ---- The library

static void check_step(const char *lattice, const char *collision) {
    static Error error;
    start_program(PRECISION_F64);
    // The arrays come in the order that `noise` expects.
    const char *text =
        arena_format(&arena,
                     "use lbm\n const L = %s\n param omega = 1.7, other = 1.1\n grid 64, 64, 64\n"
                     "field u, v, w\n mask body\n lattice f(L)\n"
                     "boundary f { body: curved_wall(L, f, hypot(x, y) - 100); right: pressure(L, f, 1)\n"
                     "  top: slip(L, f); faces: bounce_back(L, f, [u, other, 0]) }\n"
                     "kernel step { let g = stream(f); f = %s }\n",
                     lattice, collision);
    Evaluation evaluation;
    if (!CHECK(parse_spec(&arena,
                          &(EvaluateRequest){"test", text, .text_bytes = strlen(text), .reader = disk_reader},
                          &evaluation, &error) &&
               evaluate_spec(&evaluation, &error)))
        return;
    program = *evaluation.program;
    int step = program.routines.items[program_find_routine(&program, ROUTINE_KERNEL, "step")]
                   .body->first->first->kernel;
    Kernel written = program.kernels.items[step];
    size_t bytes = sizeof(Store) * (size_t)written.stores.count;
    written.stores.items = memcpy(arena_alloc(&arena, bytes), written.stores.items, bytes);
    const Kernel *frozen = freeze() + step;
    CHECK(frozen->stores.count == written.stores.count && written.stores.count >= 19);
    for (int i = 0; i < 3; i++) {
        Cell cell = {{i * (CELLS - 1) / 2, i * (CELLS - 1) / 2, 9}, {0.3, 1.7, 0.9}, noise};
        VEC_EACH (stored, written.stores) {
            double expected = value_of(&written, stored->value, &cell);
            CHECK(fabs(result_of(frozen, stored->array, &cell) - expected) < 1e-11 * (1 + fabs(expected)));
        }
    }
}

static void test_collisions_and_rules(void) {
    check_step("D3Q19", "bgk(L, g, smagorinsky(L, g, omega, 0.1))");
    check_step("D3Q19", "forced(L, g, [other, v, 0], fn(h) => trt(L, h, omega))");
    check_step("D3Q19", "mrt(L, g, omega, other, 1.2, 1.3)");
    check_step("D3Q19", "regularized(L, g, omega)");
    check_step("D3Q27", "cumulant(L, g, omega, other)");
}

int main(void) {
    test_heat_takes_six_instructions();
    test_differences_of_a_constant_are_zero();
    test_single_operations_keep_their_bits();
    test_an_increment_stays_apart();
    test_true_divisions_and_no_powers();
    test_nan_is_not_cancelled();
    test_shifted_copies_have_the_same_bits();
    test_a_lattice_stays_at_rest();
    test_rules_stay_off_the_plain_path();
    test_very_long_chains();
    test_random_expressions();
    test_collisions_and_rules();
    arena_free(&arena);
    return check_status();
}
