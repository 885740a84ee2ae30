// Where the grid is cut, and which planes each rank holds.
#include "runtime/ranks/slabs.h"

enum {
    LEAST_COARSE_PLANES = 2,          // for each rank, on a coarse level that is cut
    HALO_MULTIPLE = 4 * ROW_MULTIPLE, // along x, where a window must start as a row does
};

// Aligning the cuts with one more level may thicken the thickest slab by this much.
static const double most_imbalance = 1.125;

// Along x, a cut must not split a piece of a reduction.
static int64_t grain_of(const Slabs *slabs) {
    return slabs->axis == 0 ? PIECE_CELLS : 1;
}

static int halvings_of(const Simulation *simulation, int level) {
    return simulation->program->levels.items[level].halvings[simulation->slabs->axis];
}

static int64_t planes_of(const Simulation *simulation, int level) {
    return level_cells(simulation->program, simulation->grid, level, simulation->slabs->axis);
}

bool level_is_cut(const Simulation *simulation, int level) {
    return simulation->slabs && halvings_of(simulation, level) <= simulation->slabs->cut_halvings;
}

bool array_is_cut(const Simulation *simulation, int array) {
    const Array *of = &simulation->program->arrays.items[array];
    return level_is_cut(simulation, of->level) && of->axes >> simulation->slabs->axis & 1;
}

static int64_t share_start(const Simulation *simulation, int level, int rank) {
    const Slabs *slabs = simulation->slabs;
    int64_t start = ceil_div(slabs->cuts[rank], (int64_t)1 << halvings_of(simulation, level));
    return least(round_up(start, grain_of(slabs)), planes_of(simulation, level));
}

Slab level_share(const Simulation *simulation, int level, int rank) {
    return (Slab){share_start(simulation, level, rank), share_start(simulation, level, rank + 1)};
}

int plane_owner(const Simulation *simulation, int level, int64_t plane) {
    int first = 0, last = simulation->slabs->size - 1;
    while (first < last) {
        int middle = (first + last) / 2;
        if (plane < level_share(simulation, level, middle).high)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

int64_t plane_bytes(const Simulation *simulation, int array) {
    return array_layout(simulation, array).stride[simulation->slabs->axis] *
           storage_bytes(simulation->program->arrays.items[array].storage);
}

static int64_t held_at(const Simulation *simulation, int level, int64_t plane) {
    return floor_mod(plane - simulation->windows[level].first, planes_of(simulation, level));
}

Buffer planes_view(const Simulation *simulation, int array, Slab planes) {
    int64_t bytes = plane_bytes(simulation, array);
    int64_t first = held_at(simulation, simulation->program->arrays.items[array].level, planes.low);
    return device_view(simulation->device, &simulation->buffers[array], first * bytes,
                       (planes.high - planes.low) * bytes);
}

Part simulation_array_part(const Simulation *simulation, int array) {
    Layout layout = array_layout(simulation, array);
    Part part = {.cells = {layout.cells[0], layout.cells[1], layout.cells[2]}};
    part.whole_cells = part.cells[0] * part.cells[1] * part.cells[2];
    if (!array_is_cut(simulation, array)) return part;
    int axis = simulation->slabs->axis, level = simulation->program->arrays.items[array].level;
    Slab own = level_share(simulation, level, simulation->slabs->rank);
    int64_t plane = part.whole_cells / part.cells[axis];
    part.is_cut = true;
    part.whole_cells = plane * planes_of(simulation, level);
    part.cells_before = plane * own.low;
    part.first[axis] = own.low;
    part.cells[axis] = own.high - own.low;
    part.element = held_at(simulation, level, own.low) * layout.stride[axis];
    return part;
}

// ---- Cutting

static int deepest_cut(const Simulation *simulation) {
    const Slabs *slabs = simulation->slabs;
    int64_t grains = planes_of(simulation, 0) / grain_of(slabs);
    if (slabs->size == 1 || grains < slabs->size) return -1;
    int coarsest = 0, halvings = 0;
    VEC_EACH (level, simulation->program->levels) raise_to(&coarsest, level->halvings[slabs->axis]);
    for (; halvings < coarsest; halvings++) {
        int64_t coarser = grains >> (halvings + 1), thickest = ceil_div(coarser, slabs->size)
                                                               << (halvings + 1);
        if (coarser < (int64_t)LEAST_COARSE_PLANES * slabs->size ||
            (double)thickest > most_imbalance * (double)ceil_div(grains, slabs->size))
            break;
    }
    return halvings;
}

static void place_cuts(Simulation *simulation) {
    Slabs *slabs = simulation->slabs;
    slabs->cut_halvings = deepest_cut(simulation);
    int64_t planes = planes_of(simulation, 0), unit = grain_of(slabs) << most(slabs->cut_halvings, 0);
    for (int rank = 0; rank < slabs->size; rank++)
        slabs->cuts[rank] = planes / unit * rank / slabs->size * unit;
    slabs->cuts[slabs->size] = planes;
}

static Window window_of(const Simulation *simulation, int level, PlaneHalo halo) {
    const Slabs *slabs = simulation->slabs;
    Slab whole = {0, planes_of(simulation, level)}, own = level_share(simulation, level, slabs->rank);
    int64_t multiple = slabs->axis == 0 ? HALO_MULTIPLE : 1;
    Slab held = {own.low - round_up(halo.below, multiple), own.high + round_up(halo.above, multiple)};
    // Along x, a tile that overhangs one end of a window must not come round the seam to the other.
    int64_t gap = slabs->axis == 0 ? 2 * PIECE_CELLS : 0;
    if (!level_is_cut(simulation, level) || (slabs->periodic && held.high - held.low + gap > whole.high))
        held = whole;
    if (!slabs->periodic) held = slab_meet(held, whole);
    return (Window){held.low, held.high - held.low};
}

void slabs_cut(Simulation *simulation) {
    if (!simulation->slabs) return;
    int levels = simulation->program->levels.count;
    PlaneHalo *deepest = ARENA_NEW(&simulation->arena, PlaneHalo, levels);
    place_cuts(simulation);
    sharings_work_out(simulation, deepest);
    for (int level = 0; level < levels; level++)
        simulation->windows[level] = window_of(simulation, level, deepest[level]);
}

bool slabs_check_grid(const Simulation *simulation, const int64_t cells[MAX_AXES], Error *error) {
    const Slabs *slabs = simulation->slabs;
    return !slabs || cells[slabs->axis] >= slabs->size ||
           error_set(
               error, STATUS_BAD_INPUT,
               "%d ranks are too many for this grid: it is cut along %c, where it has %lld cell%s; use at "
               "most that many ranks",
               slabs->size, "xyz"[slabs->axis], (long long)cells[slabs->axis],
               cells[slabs->axis] == 1 ? "" : "s");
}

// ---- Starting and ending

static void mix(uint32_t *hash, int64_t value) {
    *hash = (*hash ^ (uint32_t)value) * 16777619U;
}

// Ranks that took different paths would wait for each other for ever.
static bool check_same_work(Simulation *simulation, Error *error) {
    const Program *program = simulation->program;
    uint32_t hash = 0;
    mix(&hash, program->instructions.count);
    mix(&hash, program->arrays.count);
    mix(&hash, program->graph.nodes.count);
    for (int axis = 0; axis < MAX_AXES; axis++) mix(&hash, simulation->grid[axis]);
    for (int i = 0; simulation->code && i < simulation->code->passes.count; i++) {
        mix(&hash, simulation->code->passes.items[i].first);
        mix(&hash, simulation->code->passes.items[i].steps);
    }
    double bounds[] = {hash, -(double)hash};
    if (!ranks_greatest(simulation->slabs->ranks, bounds, COUNT_OF(bounds), error)) return false;
    return bounds[0] == -bounds[1] ||
           error_set(error, STATUS_BAD_INPUT,
                     "the ranks differ in their spec, grid or steps per pass; give them the same options and "
                     "--fuse, on devices of one kind");
}

bool slabs_set_up(Simulation *simulation, Error *error) {
    const Program *program = simulation->program;
    Ranks *ranks = simulation_ranks(simulation);
    bool has_windows = simulation->code ? simulation->code->addressing.windows : ranks != NULL;
    if (!has_windows)
        return !ranks ||
               error_set(error, STATUS_BAD_INPUT,
                         "these kernels were generated for a single process; use `stencilc gen --mpi`");
    if (program->levels.count == 0) return true;
    Arena *arena = &simulation->arena;
    Standing standing = ranks_standing(ranks);
    simulation->windows = ARENA_NEW(arena, Window, program->levels.count);
    Slabs *slabs = ARENA_NEW(arena, Slabs, 1);
    *slabs = (Slabs){.ranks = ranks,
                     .rank = standing.rank,
                     .size = standing.size,
                     .axis = cut_axis(program),
                     .periodic = program->grid.periodic[cut_axis(program)],
                     .cuts = ARENA_NEW(arena, int64_t, standing.size + 1),
                     .starts = ARENA_NEW(arena, int64_t, standing.size + 1),
                     .sharings = ARENA_NEW(arena, Sharing, simulation->launcher_count)};
    simulation->slabs = slabs;
    slabs_cut(simulation);
    return check_same_work(simulation, error);
}

void slabs_close(Simulation *simulation) {
    if (simulation->slabs) staging_close(simulation->slabs->exchange.staging);
}

Ranks *simulation_ranks(const Simulation *simulation) {
    return simulation->device->request.ranks;
}
