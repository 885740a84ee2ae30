// Gives populations to the cells that a moving mask uncovers.
//
// Such a cell first takes the mean of the cells beside it that were fluid already. It then goes halfway to
// what the wall's rule makes of that. This sets what the wall prescribes, such as the velocity under
// bounce-back, and leaves the rest as the neighbours have it.
#include "gen/evaluate/emit.h"
#include "gen/evaluate/links.h"

// A mask that the lattice has a rule for, and a scratch copy of it from before it moved.
typedef struct {
    const Wall *wall;
    NodeId before;
} Moving;

typedef struct {
    Field lattice;
    VEC(Moving) walls;
} Refill;

NodeId in_any_wall(Evaluator *ev, int array) {
    const Boundary *boundary = boundary_of(ev, array);
    NodeId any = graph_truth(&ev->formulas, false);
    for (int i = 0; boundary && i < boundary->walls.count; i++)
        if (boundary->walls.items[i].mask >= 0)
            any = formula_op(ev, OP_OR, any, formula_load(ev, boundary->walls.items[i].mask));
    return any;
}

static NodeId but_not(Evaluator *ev, NodeId truth, NodeId excluded) {
    return formula_op(ev, OP_AND, truth, formula_op(ev, OP_NOT, excluded, NO_NODE));
}

static NodeId select_of(Evaluator *ev, NodeId condition, NodeId yes, NodeId no) {
    return graph_op(&ev->formulas, OP_SELECT, condition, yes, no);
}

static bool assigns(const Update *update, int array) {
    VEC_EACH (store, update->stores)
        if (store->array == array) return true;
    return false;
}

// It is needed only within one statement, so a checkpoint never holds it.
static int scratch_mask(Evaluator *ev, const Wall *wall, int lattice) {
    Variant variant = {0};
    VEC_PUSH(ev->arena, variant, lattice);
    int mark = ev->in_use.count;
    Pooled *pooled = pool_take(ev, wall, variant);
    pool_give_back(ev, mark);
    const Array *arrays = ev->program->arrays.items;
    FieldLayout layout = {arena_format(ev->arena, "%s_before", arrays[wall->mask].name),
                          FIELD_SCRATCH,
                          {0},
                          STORAGE_TRUTH,
                          arrays[lattice].level,
                          all_axes(ev)};
    if (pooled->ref < 0) pooled->ref = field_add(ev, layout);
    return ev->program->fields.items[pooled->ref].first_array;
}

static Refill remember_walls(Evaluator *ev, const Update *update, Field lattice) {
    Refill refill = {.lattice = lattice};
    Update remember = {.name = arena_format(ev->arena, "remember_walls_%s", lattice.name)};
    VEC_EACH (wall, boundary_of(ev, lattice.first_array)->walls) {
        if (wall->mask < 0 || !assigns(update, wall->mask)) continue;
        int before = scratch_mask(ev, wall, lattice.first_array);
        VEC_PUSH(ev->arena, remember.stores, (Store){.array = before, .value = formula_load(ev, wall->mask)});
        VEC_PUSH(ev->arena, refill.walls, (Moving){wall, formula_load(ev, before)});
    }
    launch_update(ev, &remember);
    return refill;
}

static NodeId beside(Evaluator *ev, NodeId formula, int face) {
    Deferred shift = {.kind = DEFERRED_SHIFT};
    shift.offset[face / 2] = face % 2 ? 1 : -1;
    return formula_wrap(ev, shift, formula);
}

// Where no such neighbour is `fluid`, as when a whole body vanishes, it is the lattice's state of rest.
static NodeId mean_of_neighbours(Evaluator *ev, int array, NodeId fluid) {
    NodeId zero = graph_real(&ev->formulas, 0), sum = zero, count = zero;
    NodeId weight = graph_const(&ev->formulas, TYPE_REAL, ev->arrays.items[array].weight);
    NodeId excess = formula_op(ev, OP_SUB, formula_load(ev, array), weight);
    for (int face = 0; face < 2 * ev->program->grid.dims; face++) {
        NodeId counts = beside(ev, fluid, face);
        sum = formula_op(ev, OP_ADD, sum, select_of(ev, counts, beside(ev, excess, face), zero));
        count = formula_op(ev, OP_ADD, count, formula_op(ev, OP_TO_REAL, counts, NO_NODE));
    }
    NodeId at_rest = formula_op(ev, OP_SUB, formula_op(ev, OP_MUL, weight, wall_density(ev, array)), weight);
    return formula_op(
        ev, OP_ADD, weight,
        select_of(ev, formula_op(ev, OP_LT, zero, count), formula_op(ev, OP_DIV, sum, count), at_rest));
}

static NodeId halfway_to_rule(Evaluator *ev, const Refill *refill, int array) {
    NodeId own = formula_load(ev, array), ruled = NO_NODE;
    for (int i = refill->walls.count - 1; i >= 0; i--) {
        Moving moving = refill->walls.items[i];
        NodeId rule = formula_by_mass(ev, rule_formula(ev, array, moving.wall, 0));
        ruled = ruled ? select_of(ev, moving.before, rule, ruled) : rule;
    }
    return formula_op(ev, OP_DIV, formula_op(ev, OP_ADD, own, ruled), graph_real(&ev->formulas, 2));
}

static void launch_refill(Evaluator *ev, const Refill *refill) {
    Field lattice = refill->lattice;
    NodeId was = graph_truth(&ev->formulas, false), is = in_any_wall(ev, lattice.first_array);
    VEC_EACH (moving, refill->walls) was = formula_op(ev, OP_OR, was, moving->before);
    NodeId fluid = formula_op(ev, OP_NOT, formula_op(ev, OP_OR, was, is), NO_NODE);
    Update fill = {arena_format(ev->arena, "refill_%s", lattice.name), .where = but_not(ev, was, is)};
    Update settle = {arena_format(ev->arena, "settle_%s", lattice.name), .where = fill.where};
    for (int array = lattice.first_array; array < lattice.first_array + lattice.components; array++) {
        VEC_PUSH(ev->arena, fill.stores,
                 (Store){.array = array, .value = mean_of_neighbours(ev, array, fluid)});
        VEC_PUSH(ev->arena, settle.stores,
                 (Store){.array = array, .value = halfway_to_rule(ev, refill, array)});
    }
    launch_update(ev, &fill);
    launch_update(ev, &settle);
}

void launch_and_refill(Evaluator *ev, const Update *update) {
    VEC(Refill) refills = {0};
    bool assigns_masks = false;
    VEC_EACH (store, update->stores)
        assigns_masks |= ev->program->arrays.items[store->array].storage == STORAGE_TRUTH;
    for (int number = 0, count = assigns_masks ? ev->fields.count : 0; number < count; number++) {
        Field field = ev->program->fields.items[number];
        const Boundary *boundary = boundary_of(ev, field.first_array);
        spend(ev, 1);
        if (field.role != FIELD_DECLARED || !boundary || boundary->is_broken) continue;
        Refill refill = remember_walls(ev, update, field);
        if (refill.walls.count) VEC_PUSH(ev->arena, refills, refill);
    }
    launch_update(ev, update);
    VEC_EACH (refill, refills) launch_refill(ev, refill);
}
