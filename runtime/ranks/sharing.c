// What each kernel and fused pass needs of other ranks, from the offsets that it reads.
#include "core/ir/node_map.h"
#include "runtime/ranks/slabs.h"

#include <stdlib.h>

// A read of an array that is cut, along the cut axis.
typedef struct {
    int array;
    AxisMap map;
    bool only_at_faces; // by the rules of that axis's faces
} Reach;

typedef VEC(Reach) Reaches;

typedef struct {
    Simulation *simulation;
    const Program *program;
    Arena *arena;
    Reaches *reaches;  // for each kernel
    PlaneHalo *needed; // for each array; zero between launchers
} Survey;

static void widen(PlaneHalo *halo, PlaneHalo other) {
    raise_to(&halo->below, other.below);
    raise_to(&halo->above, other.above);
}

static bool is_face_guard(const Graph *graph, const Node *node, int axis) {
    if (node->op != OP_GUARD) return false;
    const Node *condition = graph_node(graph, node->operands[0]);
    return condition->op == OP_AT_FACE && condition->axis == axis;
}

// `*face_depth` is how far from a face those rules apply.
static Reaches reaches_of(const Survey *survey, const Kernel *kernel, int *face_depth) {
    const Graph *graph = &survey->program->graph;
    int axis = survey->simulation->slabs->axis;
    NodeList roots = kernel_roots(kernel, survey->arena);
    NodeList nodes = graph_reachable(graph, survey->arena, roots.items, roots.count);
    NodeMap anywhere = {.arena = survey->arena};
    VEC_EACH (root, roots) node_map_set(&anywhere, *root, true);
    Reaches reaches = {0};
    for (int i = nodes.count - 1; i >= 0; i--) {
        const Node *node = graph_node(graph, nodes.items[i]);
        bool is_anywhere = node_map_get(&anywhere, nodes.items[i]);
        for (int k = 0; is_anywhere && k < op_table[node->op].operands; k++)
            if (k != 1 || !is_face_guard(graph, node, axis)) node_map_set(&anywhere, node->operands[k], true);
        if (node->op == OP_AT_FACE && node->axis == axis) raise_to(face_depth, node->ref + 1);
        if (node->op == OP_LOAD && array_is_cut(survey->simulation, node->ref))
            VEC_PUSH(survey->arena, reaches, (Reach){node->ref, node->at[axis], !is_anywhere});
    }
    return reaches;
}

// Such a read is the business of the rank at that face alone. No share is thinner than the first.
static bool stays_at_face(const Survey *survey, int level, Reach reach, int face_depth) {
    return reach.only_at_faces && survey->program->arrays.items[reach.array].level == level &&
           face_depth + abs(reach.map.offset) <= level_share(survey->simulation, level, 0).high;
}

static int64_t mapped(AxisMap map, int64_t plane) {
    return floor_div(map.scale * plane + map.offset, map.divisor);
}

// For a kernel that works out `halo` beyond its share. Cut levels line up, so there the first rank stands for
// all but the last, which has the planes that odd counts leave over.
static void add_reach(const Survey *survey, int level, Reach reach, PlaneHalo halo) {
    const Simulation *simulation = survey->simulation;
    int ranks = simulation->slabs->size, step = level_is_cut(simulation, level) ? ranks - 1 : 1;
    for (int rank = 0; rank < ranks; rank += step) {
        Slab share = level_share(simulation, level, rank);
        Slab own = level_share(simulation, survey->program->arrays.items[reach.array].level, rank);
        if (slab_is_empty(share)) continue;
        widen(&survey->needed[reach.array],
              (PlaneHalo){(int)(own.low - mapped(reach.map, share.low - halo.below)),
                          (int)(mapped(reach.map, share.high - 1 + halo.above) + 1 - own.high)});
    }
}

static void take_needs(const Survey *survey, int level, Sharing *sharing) {
    const Program *program = survey->program;
    int axis = survey->simulation->slabs->axis;
    for (int array = 0; array < program->arrays.count; array++) {
        PlaneHalo halo = survey->needed[array];
        if (halo.below + halo.above == 0) continue;
        survey->needed[array] = (PlaneHalo){0};
        VEC_PUSH(survey->arena, sharing->needs, (Need){array, halo});
        int finer_by = (int)most(program->levels.items[program->arrays.items[array].level].halvings[axis] -
                                     program->levels.items[level].halvings[axis],
                                 0);
        widen(&sharing->margin, (PlaneHalo){halo.below << finer_by, halo.above << finer_by});
    }
}

static void note_changed(const Survey *survey, Sharing *sharing, int array) {
    VEC_EACH (known, sharing->changed)
        if (*known == array) return;
    VEC_PUSH(survey->arena, sharing->changed, array);
}

static void share_kernel(const Survey *survey, int number, Sharing *sharing) {
    const Simulation *simulation = survey->simulation;
    const Kernel *kernel = &survey->program->kernels.items[number];
    int face_depth = 0;
    survey->reaches[number] = reaches_of(survey, kernel, &face_depth);
    bool makes_cut = kernel->stores.count ? array_is_cut(simulation, kernel->stores.items[0].into)
                                          : level_is_cut(simulation, kernel->level);
    sharing->is_shared = makes_cut || survey->reaches[number].count > 0;
    VEC_EACH (reach, survey->reaches[number])
        if (!stays_at_face(survey, kernel->level, *reach, face_depth))
            add_reach(survey, kernel->level, *reach, (PlaneHalo){0});
    take_needs(survey, kernel->level, sharing);
    VEC_EACH (store, kernel->stores) note_changed(survey, sharing, store->into);
    VEC_EACH (reduction, kernel->reductions)
        if (kernel->kept_axes) note_changed(survey, sharing, reduction->target);
}

// ---- Fused passes

// Turns what is needed after a launch into what is needed before it.
static void undo_launch(const Survey *survey, int number, Sharing *sharing) {
    const Kernel *kernel = &survey->program->kernels.items[number];
    PlaneHalo *needed = survey->needed, halo = {0};
    for (int i = kernel->swaps.count - 1; i >= 0; i--) {
        Swap swap = kernel->swaps.items[i];
        PlaneHalo first = needed[swap.a];
        needed[swap.a] = needed[swap.b];
        needed[swap.b] = first;
        note_changed(survey, sharing, swap.a);
        note_changed(survey, sharing, swap.b);
    }
    VEC_EACH (store, kernel->stores) {
        widen(&halo, needed[store->into]);
        needed[store->into] = (PlaneHalo){0};
        note_changed(survey, sharing, store->into);
    }
    bool has_box = false;
    for (int axis = 0; axis < MAX_AXES; axis++)
        has_box |= kernel->low[axis] != NO_NODE || kernel->high[axis] != NO_NODE;
    VEC_EACH (store, kernel->stores) // beside a box, the old values stay
        if (has_box) widen(&needed[store->array], halo);
    VEC_EACH (reach, survey->reaches[number]) add_reach(survey, kernel->level, *reach, halo);
    sharing->is_shared |= survey->simulation->slabs->sharings[number].is_shared;
}

static void undo_steps(const Survey *survey, const FusedPass *pass, Sharing *sharing) {
    int count = pass->launches / pass->steps, *kernels = ARENA_NEW(survey->arena, int, count);
    const Instruction *instruction = &survey->program->instructions.items[pass->first];
    for (int found = 0; found < count; instruction++)
        if (instruction->kind == INSTRUCTION_LAUNCH) kernels[found++] = instruction->ref;
    for (int launch = pass->launches - 1; launch >= 0; launch--)
        undo_launch(survey, kernels[launch % count], sharing);
    VEC_EACH (swap, pass->swaps) {
        note_changed(survey, sharing, swap->a);
        note_changed(survey, sharing, swap->b);
    }
}

// The planes on either side of a slab that a pass touches. Along x, the CPU's reads are not held back.
static int depth_of(const Simulation *simulation, const Sharing *sharing) {
    int read = (int)most(sharing->margin.below, sharing->margin.above);
    return simulation->slabs->axis == 0 ? read + sharing->halo : (int)most(read, sharing->halo);
}

static bool pass_fits(const Simulation *simulation, const FusedPass *pass, int level,
                      const Sharing *sharing) {
    const Slabs *slabs = simulation->slabs;
    if (!sharing->is_shared) return true;
    // A row on the CPU does not go on across the seam.
    if (!level_is_cut(simulation, level) || (slabs->axis == 0 && slabs->periodic && !pass->code.entry))
        return false;
    int64_t depth = depth_of(simulation, sharing);
    int64_t planes = level_cells(simulation->program, simulation->grid, level, slabs->axis);
    for (int rank = 0; rank < slabs->size; rank++) {
        Slab share = level_share(simulation, level, rank);
        if (depth > share.high - share.low ||
            (slabs->periodic && share.high - share.low + 2 * depth > planes))
            return false;
    }
    return true;
}

static void share_pass(const Survey *survey, const FusedPass *pass, Sharing *sharing, PlaneHalo *deepest) {
    const Simulation *simulation = survey->simulation;
    int level = survey->program->kernels.items[pass->stages.items[0].kernel].level;
    undo_steps(survey, pass, sharing);
    take_needs(survey, level, sharing);
    if (!pass->code.entry) {
        sharing->halo = pass->stages.items[pass->stages.count - 1].skew[simulation->slabs->axis];
        sharing->margin.below = sharing->margin.above =
            (int)most(sharing->margin.below, sharing->margin.above);
    }
    sharing->fits = pass_fits(simulation, pass, level, sharing);
    if (!sharing->fits) sharing->needs.count = 0;
    int depth = depth_of(simulation, sharing);
    if (sharing->fits && !pass->code.entry) widen(&deepest[level], (PlaneHalo){depth, depth});
}

void sharings_work_out(Simulation *simulation, PlaneHalo *deepest) {
    const Program *program = simulation->program;
    Arena *arena = &simulation->arena;
    Survey survey = {simulation, program, arena, ARENA_NEW(arena, Reaches, program->kernels.count),
                     ARENA_NEW(arena, PlaneHalo, program->arrays.count)};
    for (int number = 0; number < simulation->launcher_count; number++) {
        Sharing *sharing = &simulation->slabs->sharings[number];
        *sharing = (Sharing){0};
        if (number < program->kernels.count)
            share_kernel(&survey, number, sharing);
        else
            share_pass(&survey, &simulation->code->passes.items[number - program->kernels.count], sharing,
                       deepest);
        VEC_EACH (need, sharing->needs) widen(&deepest[program->arrays.items[need->array].level], need->halo);
    }
}
