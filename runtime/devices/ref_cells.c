// The meaning of each node of a frozen kernel, a stretch of cells at a time.
#include "runtime/devices/ref_cells.h"

#include "core/base/half.h"
#include "core/ir/node_map.h"

#include <stdlib.h>

struct NodeValues {
    int64_t good_until; // a stretch's serial
    const double *values;
    double room[STRETCH_CELLS];
};

// ---- Listing

typedef struct {
    Listing *listing;
    const Program *program;
    const Kernel *kernel;
} ListingWork;

static bool fill_listing(void *context) {
    const ListingWork *work = context;
    const Kernel *kernel = work->kernel;
    const Graph *graph = &work->program->graph;
    Listing *listing = work->listing;
    Arena *arena = &listing->arena;
    NodeList roots = kernel_roots(kernel, arena);
    NodeList reached = graph_reachable(graph, arena, roots.items, roots.count);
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
    ListingWork work = {calloc(1, sizeof(Listing)), program, kernel};
    Error error;
    if (work.listing && arena_protect(&work.listing->arena, fill_listing, &work, &error)) return work.listing;
    listing_destroy(work.listing);
    return NULL;
}

void listing_destroy(Listing *listing) {
    if (listing) arena_free(&listing->arena);
    free(listing);
}

// ---- Leaves

static int64_t cells_along(const Stretch *stretch, int level, int axis) {
    return level_cells(stretch->launch->program, stretch->launch->grid, level, axis);
}

static int64_t mapped(AxisMap map, int64_t index) {
    int64_t scaled = map.scale * index + map.offset;
    return map.divisor == 1 ? scaled : floor_div(scaled, map.divisor);
}

static int64_t wrapped(int64_t index, int64_t cells) {
    return index >= 0 && index < cells ? index : floor_mod(index, cells);
}

// A load beyond a face is never selected, so any cell will do.
static int64_t brought_inside(int64_t index, int64_t cells, bool periodic) {
    return periodic ? wrapped(index, cells) : MAX(0, MIN(index, cells - 1));
}

static int64_t cell_index(const Stretch *stretch, int axis, int i) {
    return stretch->first[axis] + (axis == 0 ? i : 0);
}

static const Layout *layout_in(Stretch *stretch, int array) {
    Layout *layout = &stretch->layouts[array];
    const Launch *launch = stretch->launch;
    if (!layout->elements)
        *layout = layout_in_window(launch->program, launch->grid, launch->windows, array, true);
    return layout;
}

// Where an array holds an index of the whole grid. What it does not hold is never selected.
static int64_t held_at(Stretch *stretch, int array, int axis, int64_t index) {
    const Program *program = stretch->launch->program;
    const Array *of = &program->arrays.items[array];
    int64_t held = layout_in(stretch, array)->cells[axis];
    bool periodic = program->grid.periodic[axis];
    if (!stretch->launch->windows || axis != cut_axis(program)) return brought_inside(index, held, periodic);
    index -= stretch->launch->windows[of->level].first;
    return brought_inside(periodic ? wrapped(index, cells_along(stretch, of->level, axis)) : index, held,
                          false);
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

static void load(Stretch *stretch, const Node *node, double *values) {
    const Program *program = stretch->launch->program;
    const Layout *layout = layout_in(stretch, node->ref);
    const void *data = stretch->launch->buffers[node->ref].handle;
    Storage storage = program->arrays.items[node->ref].storage;
    int64_t row = 0;
    for (int axis = 1; axis < MAX_AXES; axis++) {
        int64_t index = mapped(node->at[axis], stretch->first[axis]);
        row += held_at(stretch, node->ref, axis, index) * layout->stride[axis];
    }
    bool is_shift = node->at[0].scale == 1 && node->at[0].divisor == 1;
    for (int i = 0, run; i < stretch->count; i += run) {
        int64_t wanted = mapped(node->at[0], stretch->first[0] + i);
        int64_t x = held_at(stretch, node->ref, 0, wanted);
        bool goes_on = is_shift && held_at(stretch, node->ref, 0, wanted + 1) == x + 1;
        run = goes_on ? (int)MIN(stretch->count - i, layout->cells[0] - x) : 1;
        read_elements(data, storage, row + x, run, values + i);
    }
    // An initialiser in f32 may read the f64 values of a file.
    if (storage == STORAGE_F64 && stretch->launch->kernel->precision == PRECISION_F32)
        for (int i = 0; i < stretch->count; i++) values[i] = (float)values[i];
}

static void work_out_index(const Stretch *stretch, const Node *node, double *values) {
    int64_t cells = cells_along(stretch, node->level, node->axis);
    bool periodic = stretch->launch->program->grid.periodic[node->axis];
    for (int i = 0; i < stretch->count; i++) {
        int64_t index = mapped(node->at[node->axis], cell_index(stretch, node->axis, i));
        values[i] = (double)(periodic ? wrapped(index, cells) : index);
    }
}

static void work_out_at_face(const Stretch *stretch, const Node *node, double *values) {
    int64_t cells = cells_along(stretch, stretch->launch->kernel->level, node->axis);
    int64_t face = node->high ? cells - 1 - node->ref : node->ref;
    for (int i = 0; i < stretch->count; i++) values[i] = cell_index(stretch, node->axis, i) == face;
}

// ---- Operations

static void work_out_random(const Stretch *stretch, const Node *node, const double *const operands[],
                            double *values) {
    uint64_t nx = cells_along(stretch, node->level, 0), ny = cells_along(stretch, node->level, 1);
    for (int i = 0; i < stretch->count; i++) {
        uint64_t ix = (int64_t)operands[1][i], iy = (int64_t)operands[2][i], iz = (int64_t)operands[3][i];
        values[i] = op_random((int64_t)operands[0][i], ix + nx * (iy + ny * iz));
    }
}

static bool holds_anywhere(const double *truths, int count) {
    for (int i = 0; i < count; i++)
        if (truths[i] != 0) return true;
    return false;
}

static const double *operate(Stretch *stretch, const Node *node, const int *numbers, double *room) {
    bool selects = node->op == OP_GUARD || node->op == OP_SELECT;
    if (selects && !holds_anywhere(stretch_values(stretch, numbers[0]), stretch->count))
        return stretch_values(stretch, numbers[2]);
    const double *operands[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) operands[i] = stretch_values(stretch, numbers[i]);
    Precision precision = node->type == TYPE_REAL ? stretch->launch->kernel->precision : PRECISION_F64;
    if (node->op == OP_RANDOM)
        work_out_random(stretch, node, operands, room);
    else
        op_apply_many(node->op, precision, stretch->count, operands, room);
    return room;
}

static void fill_for_good(struct NodeValues *known, double value) {
    for (int i = 0; i < STRETCH_CELLS; i++) known->room[i] = value;
    known->values = known->room;
    known->good_until = INT64_MAX;
}

const double *stretch_values(Stretch *stretch, int number) {
    struct NodeValues *known = &stretch->nodes[number];
    if (known->good_until >= stretch->serial) return known->values;
    const Node *node = graph_node(&stretch->launch->program->graph, stretch->listing->nodes.items[number]);
    known->good_until = stretch->serial;
    known->values = known->room;
    switch (node->op) {
    case OP_CONST: fill_for_good(known, node->number.value); break;
    case OP_ARGUMENT: fill_for_good(known, stretch->launch->arguments[node->ref]); break;
    case OP_LOAD: load(stretch, node, known->room); break;
    case OP_INDEX: work_out_index(stretch, node, known->room); break;
    case OP_AT_FACE: work_out_at_face(stretch, node, known->room); break;
    default: known->values = operate(stretch, node, stretch->listing->operands[number], known->room);
    }
    return known->values;
}

// ---- Stretches

bool stretch_open(Stretch *stretch, const Launch *launch) {
    const Listing *listing = launch->function;
    *stretch = (Stretch){.launch = launch, .listing = listing};
    stretch->nodes = malloc(sizeof *stretch->nodes * listing->nodes.count);
    stretch->layouts = calloc(launch->program->arrays.count + 1, sizeof *stretch->layouts);
    if (!stretch->nodes || !stretch->layouts) return false;
    for (int i = 1; i < listing->nodes.count; i++) stretch->nodes[i].good_until = 0;
    fill_for_good(&stretch->nodes[0], 0);
    return true;
}

void stretch_close(Stretch *stretch) {
    free(stretch->nodes);
    free(stretch->layouts);
}

void stretch_move(Stretch *stretch, int64_t x, int64_t y, int64_t z, int count) {
    stretch->first[0] = x;
    stretch->first[1] = y;
    stretch->first[2] = z;
    stretch->count = count;
    stretch->serial++;
}

void stretch_store(Stretch *stretch, int array, const double *values) {
    const Array *target = &stretch->launch->program->arrays.items[array];
    const Layout *layout = layout_in(stretch, array);
    void *data = stretch->launch->buffers[array].handle;
    int64_t first = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (target->axes >> axis & 1)
            first += held_at(stretch, array, axis, stretch->first[axis]) * layout->stride[axis];
    int count = stretch->count;
    if (target->storage == STORAGE_F64)
        for (int i = 0; i < count; i++) ((double *)data)[first + i] = values[i];
    else if (target->storage == STORAGE_F32)
        for (int i = 0; i < count; i++) ((float *)data)[first + i] = (float)values[i];
    else if (target->storage == STORAGE_F16)
        for (int i = 0; i < count; i++) ((uint16_t *)data)[first + i] = half_from_float((float)values[i]);
    else
        for (int i = 0; i < count; i++) ((uint8_t *)data)[first + i] = values[i] != 0;
}
