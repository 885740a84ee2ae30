// The meaning of each node of a frozen kernel, a batch of cells at a time.
#include "runtime/devices/ref_cells.h"

#include "core/base/half.h"
#include "core/ir/node_map.h"

#include <math.h>
#include <stdlib.h>

struct NodeValues {
    int64_t good_until; // a batch's serial
    const double *values;
    double room[BATCH_CELLS];
};

// ---- Listing

static bool fill_listing(void *context) {
    Listing *listing = context;
    const Kernel *kernel = listing->kernel;
    const Graph *graph = listing->graph;
    Arena *arena = &listing->arena;
    NodeList reached = kernel_nodes(graph, kernel, arena);
    NodeMap numbers = {.arena = arena};
    listing->operands = arena_alloc(arena, sizeof *listing->operands * (reached.count + 1));
    VEC_PUSH(arena, listing->nodes, NO_NODE);
    VEC_EACH (id, reached) {
        int number = listing->nodes.count;
        VEC_PUSH(arena, listing->nodes, *id);
        node_map_set(&numbers, *id, number);
        for (int i = 0; i < MAX_OPERANDS; i++)
            listing->operands[number][i] = node_map_get(&numbers, graph_node(graph, *id)->operands[i]);
    }
    listing->where = node_map_get(&numbers, kernel->where);
    listing->values = ARENA_NEW(arena, int, kernel->stores.count + kernel->reductions.count);
    listing->kept = ARENA_NEW(arena, int, kernel->stores.count);
    for (int i = 0; i < kernel->stores.count; i++) {
        listing->values[i] = node_map_get(&numbers, kernel->stores.items[i].value);
        listing->kept[i] = node_map_get(&numbers, kernel->stores.items[i].kept);
    }
    for (int i = 0; i < kernel->reductions.count; i++)
        listing->values[i] = node_map_get(&numbers, kernel->reductions.items[i].value);
    return true;
}

Listing *listing_create(const Program *program, const Kernel *kernel) {
    Listing *listing = malloc(sizeof *listing);
    if (!listing) return NULL;
    *listing = (Listing){.graph = &program->graph, .kernel = kernel};
    Error error;
    if (arena_protect(&listing->arena, fill_listing, listing, &error)) return listing;
    listing_destroy(listing);
    return NULL;
}

void listing_destroy(Listing *listing) {
    arena_free(&listing->arena);
    free(listing);
}

// ---- Leaves

static int64_t cells_along(const Interpreter *in, int level, int axis) {
    return level_cells(in->launch->program, in->launch->grid, level, axis);
}

static int64_t wrapped(int64_t index, int64_t cells) {
    return index >= 0 && index < cells ? index : floor_mod(index, cells);
}

// A load beyond a face is never selected, so any cell will do.
static int64_t brought_inside(int64_t index, int64_t cells, bool periodic) {
    return periodic ? wrapped(index, cells) : MAX(0, MIN(index, cells - 1));
}

static int64_t cell_index(const Interpreter *in, int axis, int i) {
    return in->first[axis] + (axis == 0 ? i : 0);
}

static const Layout *layout_in(Interpreter *in, int array) {
    Layout *layout = &in->layouts[array];
    const Launch *launch = in->launch;
    if (!layout->elements)
        *layout = layout_in_window(launch->program, launch->grid, launch->windows, array, true);
    return layout;
}

// Where an array holds an index of the whole grid. What it does not hold is never selected.
static int64_t held_at(Interpreter *in, int array, int axis, int64_t index) {
    const Program *program = in->launch->program;
    const Array *of = &program->arrays.items[array];
    int64_t held = layout_in(in, array)->cells[axis];
    bool periodic = program->grid.periodic[axis];
    if (!in->launch->windows || axis != cut_axis(program)) return brought_inside(index, held, periodic);
    index -= in->launch->windows[of->level].first;
    return brought_inside(periodic ? wrapped(index, cells_along(in, of->level, axis)) : index, held, false);
}

static void read_elements(const void *data, Storage storage, int64_t first, int count, double *values) {
    if (storage == STORAGE_F64)
        for (int i = 0; i < count; i++) values[i] = ((const double *)data)[first + i];
    else if (storage == STORAGE_F32)
        for (int i = 0; i < count; i++) values[i] = ((const float *)data)[first + i];
    else if (storage == STORAGE_F16)
        for (int i = 0; i < count; i++) values[i] = half_to_float(((const uint16_t *)data)[first + i]);
    else
        for (int i = 0; i < count; i++) values[i] = ((const uint8_t *)data)[first + i];
}

static void load(Interpreter *in, const Node *node, double *values) {
    const Program *program = in->launch->program;
    const Layout *layout = layout_in(in, node->ref);
    const void *data = in->launch->buffers[node->ref].handle;
    Storage storage = program->arrays.items[node->ref].storage;
    int64_t row = 0;
    for (int axis = 1; axis < MAX_AXES; axis++) {
        int64_t index = map_index(node->at[axis], in->first[axis]);
        row += held_at(in, node->ref, axis, index) * layout->stride[axis];
    }
    bool is_shift = node->at[0].scale == 1 && node->at[0].divisor == 1;
    for (int i = 0, run; i < in->count; i += run) {
        int64_t wanted = map_index(node->at[0], in->first[0] + i);
        int64_t x = held_at(in, node->ref, 0, wanted);
        bool goes_on = is_shift && held_at(in, node->ref, 0, wanted + 1) == x + 1;
        run = goes_on ? (int)MIN(in->count - i, layout->cells[0] - x) : 1;
        read_elements(data, storage, row + x, run, values + i);
    }
    // An initialiser in f32 may read the f64 values of a file.
    if (storage == STORAGE_F64 && in->launch->kernel->precision == PRECISION_F32)
        for (int i = 0; i < in->count; i++) values[i] = (float)values[i];
}

static int64_t as_index(double value) {
    double index = nearbyint(value);
    return fabs(index) <= MAX_CELLS_PER_AXIS ? (int64_t)index : 0;
}

static void fetch(Interpreter *in, const Node *node, const double *const indices[], double *values) {
    const Launch *launch = in->launch;
    const Array *array = &launch->program->arrays.items[node->ref];
    const Layout *layout = layout_in(in, node->ref);
    const void *data =
        (launch->wholes && launch->wholes[node->ref].handle ? launch->wholes : launch->buffers)[node->ref]
            .handle;
    for (int i = 0; i < in->count; i++) {
        int64_t element = 0;
        for (int axis = 0; axis < MAX_AXES; axis++) {
            if (array->axes >> axis & 1)
                element += layout->stride[axis] *
                           brought_inside(as_index(indices[axis][i]), cells_along(in, array->level, axis),
                                          level_is_periodic(launch->program, array->level, axis));
        }
        read_elements(data, array->storage, element, 1, values + i);
        if (launch->kernel->precision == PRECISION_F32) values[i] = (float)values[i];
    }
}

static void work_out_index(const Interpreter *in, const Node *node, double *values) {
    int64_t cells = cells_along(in, node->level, node->axis);
    bool periodic = in->launch->program->grid.periodic[node->axis];
    for (int i = 0; i < in->count; i++) {
        int64_t index = map_index(node->at[node->axis], cell_index(in, node->axis, i));
        values[i] = (double)(periodic ? wrapped(index, cells) : index);
    }
}

static void work_out_at_face(const Interpreter *in, const Node *node, double *values) {
    int64_t cells = cells_along(in, in->launch->kernel->level, node->axis);
    int64_t face = node->high ? cells - 1 - node->ref : node->ref;
    for (int i = 0; i < in->count; i++) values[i] = cell_index(in, node->axis, i) == face;
}

// ---- Operations

static void work_out_random(const Interpreter *in, const Node *node, const double *const operands[],
                            double *values) {
    uint64_t nx = cells_along(in, node->level, 0), ny = cells_along(in, node->level, 1);
    for (int i = 0; i < in->count; i++) {
        uint64_t ix = as_index(operands[1][i]), iy = as_index(operands[2][i]), iz = as_index(operands[3][i]);
        values[i] = (node->is_coarse ? op_coarse_random : op_random)((int64_t)operands[0][i],
                                                                     ix + nx * (iy + ny * iz));
    }
}

static bool holds_anywhere(const double *truths, int count) {
    for (int i = 0; i < count; i++)
        if (truths[i] != 0) return true;
    return false;
}

static const double *operate(Interpreter *in, const Node *node, const int *numbers, double *room) {
    bool selects = node->op == OP_GUARD || node->op == OP_SELECT;
    if (selects && !holds_anywhere(interpreter_values(in, numbers[0]), in->count))
        return interpreter_values(in, numbers[2]);
    const double *operands[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) operands[i] = interpreter_values(in, numbers[i]);
    Precision precision = node->type == TYPE_REAL ? in->launch->kernel->precision : PRECISION_F64;
    if (node->op == OP_RANDOM)
        work_out_random(in, node, operands, room);
    else if (node->op == OP_FETCH)
        fetch(in, node, operands, room);
    else
        op_apply_many(node->op, precision, in->count, operands, room);
    return room;
}

static void fill_for_good(struct NodeValues *known, double value) {
    for (int i = 0; i < BATCH_CELLS; i++) known->room[i] = value;
    known->values = known->room;
    known->good_until = INT64_MAX;
}

const double *interpreter_values(Interpreter *in, int number) {
    struct NodeValues *known = &in->nodes[number];
    if (known->good_until >= in->serial) return known->values;
    const Node *node = graph_node(&in->launch->program->graph, in->listing->nodes.items[number]);
    known->good_until = in->serial;
    known->values = known->room;
    switch (node->op) {
    case OP_CONST: fill_for_good(known, node->number.value); break;
    case OP_ARGUMENT: fill_for_good(known, in->launch->arguments[node->ref]); break;
    case OP_LOAD: load(in, node, known->room); break;
    case OP_INDEX: work_out_index(in, node, known->room); break;
    case OP_AT_FACE: work_out_at_face(in, node, known->room); break;
    default: known->values = operate(in, node, in->listing->operands[number], known->room);
    }
    return known->values;
}

// ---- Interpreters

bool interpreter_open(Interpreter *in, const Launch *launch) {
    const Listing *listing = launch->function;
    *in = (Interpreter){.launch = launch, .listing = listing};
    in->nodes = malloc(sizeof *in->nodes * listing->nodes.count);
    in->layouts = calloc(launch->program->arrays.count + 1, sizeof *in->layouts);
    if (!in->nodes || !in->layouts) return false;
    for (int i = 1; i < listing->nodes.count; i++) in->nodes[i].good_until = 0;
    fill_for_good(&in->nodes[0], 0);
    return true;
}

void interpreter_close(Interpreter *in) {
    free(in->nodes);
    free(in->layouts);
}

void interpreter_move(Interpreter *in, int64_t x, int64_t y, int64_t z, int count) {
    in->first[0] = x;
    in->first[1] = y;
    in->first[2] = z;
    in->count = count;
    in->serial++;
}

void interpreter_store(Interpreter *in, int array, const double *values) {
    const Array *target = &in->launch->program->arrays.items[array];
    const Layout *layout = layout_in(in, array);
    void *data = in->launch->buffers[array].handle;
    int64_t first = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (target->axes >> axis & 1)
            first += held_at(in, array, axis, in->first[axis]) * layout->stride[axis];
    int count = in->count;
    if (target->storage == STORAGE_F64)
        for (int i = 0; i < count; i++) ((double *)data)[first + i] = values[i];
    else if (target->storage == STORAGE_F32)
        for (int i = 0; i < count; i++) ((float *)data)[first + i] = (float)values[i];
    else if (target->storage == STORAGE_F16)
        for (int i = 0; i < count; i++) ((uint16_t *)data)[first + i] = half_from_float((float)values[i]);
    else
        for (int i = 0; i < count; i++) ((uint8_t *)data)[first + i] = values[i] != 0;
}
