// Builds small programs as the front end would, and works out one cell of a kernel, frozen or not.
#pragma once

#include "core/ir/cost.h"
#include "core/ir/node_map.h"
#include "driver/compile.h"
#include "tests/unit/check.h"

#include <stdlib.h>

enum { U, V, W, MASK, LATTICE, ARRAYS = LATTICE + 3, SLOTS = 3, CELLS = 64 };

static Arena arena;
static Program program;
static Action *loop;
static Graph *const graph = &program.graph;

// A 2-D program with one empty kernel, which `run` launches in a loop.
static inline Kernel *start_program(Precision precision) {
    static const char *const names[ARRAYS] = {"u", "v", "w", "mask", "f_0", "f_1", "f_2"};
    static const double bias[ARRAYS] = {[LATTICE] = 2.0 / 3, 1.0 / 6, 1.0 / 6};
    arena_free(&arena);
    program =
        (Program){"test", precision, {.dims = 2, .known_cells = {CELLS, CELLS, 1}}, .graph.arena = &arena};
    VEC_PUSH(&arena, program.levels, (Level){0});
    for (int i = 0; i < ARRAYS; i++) {
        Storage storage = i == MASK ? STORAGE_TRUTH : precision == PRECISION_F32 ? STORAGE_F32 : STORAGE_F64;
        VEC_PUSH(&arena, program.arrays,
                 (Array){.name = names[i], .storage = storage, .axes = 3, .bias = bias[i], .field = i});
        VEC_PUSH(&arena, program.fields, (Field){names[i], .first_array = i, .components = 1});
    }
    for (int i = 0; i < SLOTS; i++) VEC_PUSH(&arena, program.slots, "s");
    Action *body = program_add_action(&program, NULL, NULL, (Action){.kind = ACTION_BLOCK});
    loop = program_add_action(&program, body, NULL, (Action){.kind = ACTION_REPEAT});
    program_add_action(&program, loop, NULL, (Action){ACTION_STAGE, .kernel = 0});
    program_add_routine(&program, "run", ROUTINE_RUN, body);
    VEC_PUSH(&arena, program.kernels, (Kernel){"step", .precision = precision});
    return program.kernels.items;
}

static inline void store(Kernel *kernel, int array, NodeId value) {
    VEC_PUSH(&arena, kernel->stores, (Store){array, .value = value});
}

static inline Kernel *freeze(void) {
    static Error error;
    if (!CHECK(compile_passes(&program, NULL, &error))) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    return program.kernels.items;
}

static inline NodeId ratio(int64_t numerator, int64_t denominator) {
    return graph_const(graph, TYPE_REAL, number_ratio(numerator, denominator));
}

static inline NodeId slot(int number) {
    return graph_intern(graph, (Node){OP_SLOT, TYPE_REAL, .ref = number});
}

static inline NodeId load(int array, int x, int y) {
    Type type = array == MASK ? TYPE_TRUTH : TYPE_REAL;
    return graph_intern(graph, (Node){OP_LOAD, type, .ref = array, .at = {{1, x, 1}, {1, y, 1}, {0, 0, 1}}});
}

static inline NodeId cell_index(int axis) {
    Node node = {OP_INDEX, TYPE_REAL, .axis = axis};
    node.at[axis] = (AxisMap){1, 0, 1};
    return graph_intern(graph, node);
}

#define ONE_OPERAND(op, a) graph_op(graph, OP_##op, a, NO_NODE, NO_NODE)
#define TWO_OPERANDS(op, a, b) graph_op(graph, OP_##op, a, b, NO_NODE)
#define ADD(a, b) TWO_OPERANDS(ADD, a, b)
#define SUB(a, b) TWO_OPERANDS(SUB, a, b)
#define MUL(a, b) TWO_OPERANDS(MUL, a, b)
#define DIV(a, b) TWO_OPERANDS(DIV, a, b)

typedef struct {
    int index[MAX_AXES];
    double slots[SLOTS];
    double (*stored)(int array, int x, int y);
} Cell;

static inline double leaf_value(const Node *node, const Cell *cell) {
    switch (node->op) {
    case OP_SLOT: return cell->slots[node->ref % SLOTS];
    case OP_CELLS: return CELLS;
    case OP_INDEX: return cell->index[node->axis] + node->at[node->axis].offset;
    case OP_AT_FACE: return cell->index[node->axis] == (node->high ? CELLS - 1 - node->ref : node->ref);
    case OP_LOAD:
        return cell->stored(node->ref, cell->index[0] + node->at[0].offset,
                            cell->index[1] + node->at[1].offset);
    default: return node->number.value;
    }
}

static inline double value_of(const Kernel *kernel, NodeId root, const Cell *cell) {
    double *values = calloc((size_t)root + 1, sizeof *values);
    if (!values) abort();
    NodeList nodes = graph_reachable(graph, &arena, &root, 1);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(graph, *id);
        bool is_f32 = node->cell_wise && node->type == TYPE_REAL && kernel->precision == PRECISION_F32;
        double operands[MAX_OPERANDS], value;
        for (int i = 0; i < MAX_OPERANDS; i++) operands[i] = values[node->operands[i]];
        if (node->op == OP_ARGUMENT)
            value = value_of(kernel, kernel->arguments.items[node->ref].scalar, cell);
        else if (op_table[node->op].op_class == CLASS_LEAF)
            value = leaf_value(node, cell);
        else
            value = op_apply(node->op, is_f32 ? PRECISION_F32 : PRECISION_F64, operands);
        values[*id] = is_f32 ? (float)value : value;
    }
    double result = values[root];
    free(values);
    return result;
}

// What the kernel stores in the array.
static inline double result_of(const Kernel *kernel, int array, const Cell *cell) {
    VEC_EACH (stored, kernel->stores)
        if (stored->array == array) return value_of(kernel, stored->value, cell);
    return cell->stored(array, cell->index[0], cell->index[1]);
}

static inline int count_op(const Kernel *kernel, Op op) {
    NodeList roots = kernel_roots(kernel, &arena);
    NodeList nodes = graph_reachable(graph, &arena, roots.items, roots.count);
    int count = 0;
    VEC_EACH (id, nodes) count += graph_node(graph, *id)->op == op;
    return count;
}

// Between 1/2 and 3/2, with all the digits of an f32; a mask is true in about half of the cells.
static inline double noise(int array, int x, int y) {
    double uniform = op_random(array, (uint64_t)x * 1000 + (uint64_t)y);
    return array == MASK ? uniform < 0.5 : (float)(0.5 + uniform);
}
