// Refuses a step that streams a lattice and leaves out cells that are no wall of it. Their neighbours would
// pull whatever those cells hold, which gives a plausible wrong flow.
//
// A step may be several kernels: one may stream and the next collide, and another may set an inlet. It is
// refused if a cell can be left out by one, set by no other in the same loop, and lie in no wall, even once
// masks are replaced by the formulas that were assigned to them.
#include "gen/evaluate/lattices/cell_search.h"
#include "gen/evaluate/lattices/links.h"

// A blend such as `air * new + body * f` is looked into this far.
enum { DEEPEST_BLEND = 4 };

// ---- The cells that are left out

static NodeId both(Evaluator *ev, NodeId a, NodeId b) {
    return a == b ? a : formula_op(ev, OP_AND, a, b);
}

static NodeId either(Evaluator *ev, NodeId a, NodeId b) {
    return a == b ? a : formula_op(ev, OP_OR, a, b);
}

static NodeId negation(Evaluator *ev, NodeId truth) {
    return formula_op(ev, OP_NOT, truth, NO_NODE);
}

// A truth that holds where the formula is plainly `goal`: a load, 0 or 1.
static NodeId where_equal(Evaluator *ev, NodeId formula, NodeId goal, int depth) {
    Node node = *formula_node(ev, formula);
    NodeId a = node.operands[0], b = node.operands[1], never = graph_truth(&ev->formulas, false);
    NodeId zero = graph_real(&ev->formulas, 0), one = graph_real(&ev->formulas, 1);
    const Deferred *deferred = formula_deferred(ev, formula);
    if (formula == goal || depth > DEEPEST_BLEND) return graph_truth(&ev->formulas, formula == goal);
    if (deferred) return deferred->kind == DEFERRED_HELD ? where_equal(ev, a, goal, depth) : never;
    spend(ev, 1);
    depth++;
    switch (node.op) {
    case OP_LOAD:
        if (ev->arrays.items[node.ref].in_lattice || (goal != zero && goal != one)) return never;
        return formula_op(ev, OP_EQ, formula, goal);
    case OP_TO_REAL: return goal == one ? a : goal == zero ? negation(ev, a) : never;
    case OP_SELECT:
        return either(ev, both(ev, a, where_equal(ev, b, goal, depth)),
                      both(ev, negation(ev, a), where_equal(ev, node.operands[2], goal, depth)));
    case OP_ADD:
        return either(ev, both(ev, where_equal(ev, a, goal, depth), where_equal(ev, b, zero, depth)),
                      both(ev, where_equal(ev, a, zero, depth), where_equal(ev, b, goal, depth)));
    case OP_SUB:
        if (goal == zero && a == one) return where_equal(ev, b, one, depth);
        return both(ev, where_equal(ev, a, goal, depth), where_equal(ev, b, zero, depth));
    case OP_MUL:
        if (goal == zero) return either(ev, where_equal(ev, a, zero, depth), where_equal(ev, b, zero, depth));
        return either(ev, both(ev, where_equal(ev, a, goal, depth), where_equal(ev, b, one, depth)),
                      both(ev, where_equal(ev, a, one, depth), where_equal(ev, b, goal, depth)));
    default: return never;
    }
}

// Where a part of a formula takes in other cells, given that for its operands.
static NodeId reads_around(Evaluator *ev, NodeId part, const NodeMap *around) {
    Node node = *formula_node(ev, part);
    const Deferred *deferred = formula_deferred(ev, part);
    NodeId never = graph_truth(&ev->formulas, false), any = never, a = node.operands[0];
    if (deferred && (deferred->kind == DEFERRED_STREAM || deferred->kind == DEFERRED_SHIFT))
        return graph_truth(&ev->formulas, true);
    if (node.op == OP_SELECT && node_map_get(around, a) == never) {
        NodeId yes = node_map_get(around, node.operands[1]), no = node_map_get(around, node.operands[2]);
        return yes == no ? yes : either(ev, both(ev, a, yes), both(ev, negation(ev, a), no));
    }
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (node.operands[k]) any = either(ev, any, node_map_get(around, node.operands[k]));
    return any;
}

// Where a choice takes the cell's own populations, and nothing arrives: `bgk(L, body ? f : stream(f),
// omega)`.
static NodeId cut_off(Evaluator *ev, const Update *update, const Field *lattice) {
    NodeId never = graph_truth(&ev->formulas, false), own = never, reached = never;
    NodeList values = {0};
    VEC_EACH (store, update->stores)
        if (field_of_array(ev, store->array)->components == lattice->components)
            VEC_PUSH(ev->arena, values, store->value);
    NodeList parts = formula_parts(ev, values.items, values.count);
    NodeMap around = {.arena = ev->arena};
    VEC_EACH (part, parts) {
        Node node = *formula_node(ev, *part);
        node_map_set(&around, *part, reads_around(ev, *part, &around));
        if (node.op != OP_SELECT || node_map_get(&around, node.operands[0]) != never) continue;
        for (int k = 1; k <= 2; k++) {
            Node branch = *formula_node(ev, node.operands[k]);
            if (branch.op == OP_LOAD && field_of_array(ev, branch.ref) == lattice)
                own = either(ev, own, k == 1 ? node.operands[0] : negation(ev, node.operands[0]));
        }
    }
    VEC_EACH (value, values) reached = either(ev, reached, node_map_get(&around, *value));
    return both(ev, own, negation(ev, reached));
}

// The last of the lattice's populations that the update assigns, else the last of a field of its size that is
// not streamed itself, such as a second buffer. NULL if there is none.
static const Store *store_for(const Resolver *r, const Update *update, const Field *lattice) {
    const Store *found = NULL;
    for (int i = update->stores.count - 1; i >= 0; i--) {
        const Field *target = field_of_array(r->ev, update->stores.items[i].array);
        if (target == lattice) return &update->stores.items[i];
        bool stands_in = !found && target->components == lattice->components;
        VEC_EACH (streamed, r->streamed) stands_in &= field_of_array(r->ev, *streamed) != target;
        if (stands_in) found = &update->stores.items[i];
    }
    return found;
}

// A kernel that keeps only moments may be a mere probe, so just the masks that its `where` negates count.
static NodeId negated_masks(Evaluator *ev, NodeId where) {
    enum { PLAIN = 1, NEGATED = 2 };
    NodeId any = graph_truth(&ev->formulas, false);
    NodeList parts = formula_parts(ev, &where, 1);
    NodeMap senses = {.arena = ev->arena};
    node_map_set(&senses, where, PLAIN);
    for (int i = parts.count - 1; i >= 0; i--) {
        Node node = *formula_node(ev, parts.items[i]);
        int sense = node_map_get(&senses, parts.items[i]);
        if (node.op == OP_LOAD && sense & NEGATED) any = either(ev, any, parts.items[i]);
        if (node.op == OP_NOT) sense = (sense & PLAIN ? NEGATED : 0) | (sense & NEGATED ? PLAIN : 0);
        for (int k = 0; k < op_table[node.op].operands && op_table[node.op].op_class == CLASS_LOGIC; k++)
            node_map_set(&senses, node.operands[k], node_map_get(&senses, node.operands[k]) | sense);
    }
    return any;
}

static NodeId where_of(Evaluator *ev, const Update *update) {
    return update->where ? update->where : graph_truth(&ev->formulas, true);
}

static NodeId kept_by(Evaluator *ev, const Update *update, const Store *store) {
    return either(ev, negation(ev, where_of(ev, update)),
                  where_equal(ev, store->value, formula_load(ev, store->array), 0));
}

static FieldInfo *info_of(const Evaluator *ev, int array) {
    return ev->fields.items[ev->program->arrays.items[array].field];
}

// The truths in `use` are formulas as yet.
static void add_use(Resolver *r, int lattice, LatticeUse use) {
    Evaluator *ev = r->ev;
    Place place = place_on_level(ev, ev->program->arrays.items[lattice].level);
    use.left_out = resolve(r, use.left_out, &place);
    use.suspects = resolve(r, both(ev, use.suspects, negation(ev, in_any_wall(ev, lattice))), &place);
    use.trace = trace_here(ev);
    for (use.loop = ev->landmark; use.loop && use.loop->kind != LANDMARK_LOOP;) use.loop = use.loop->before;
    VEC_PUSH(ev->arena, info_of(ev, lattice)->uses, use);
}

static void note_streaming(Resolver *r, const Update *update, int lattice) {
    Evaluator *ev = r->ev;
    const Store *store = store_for(r, update, field_of_array(ev, lattice));
    NodeId cells = negated_masks(ev, where_of(ev, update));
    bool assigns = false;
    if (store) {
        const Deferred *value = formula_deferred(ev, store->value);
        bool only_streams = value && value->kind == DEFERRED_STREAM &&
                            value->array - field_of_array(ev, lattice)->first_array ==
                                store->array - field_of_array(ev, store->array)->first_array;
        info_of(ev, store->array)->holds_arrivals |= only_streams;
        cells = either(ev, either(ev, cells, kept_by(ev, update, store)),
                       cut_off(ev, update, field_of_array(ev, lattice)));
        assigns = !only_streams;
    }
    add_use(r, lattice,
            (LatticeUse){.streams = true, .assigns = assigns, .left_out = cells, .suspects = cells});
}

static bool reads_own_lattice(Evaluator *ev, const Store *store) {
    NodeList parts = formula_parts(ev, &store->value, 1);
    VEC_EACH (part, parts)
        if (*part == formula_load(ev, store->array)) return true;
    return false;
}

void note_left_out(Resolver *r, const Update *update) {
    Evaluator *ev = r->ev;
    for (int i = 0, count = r->streamed.count; i < count; i++)
        note_streaming(r, update, r->streamed.items[i]);
    const Store *last = &update->stores.items[update->stores.count - 1];
    if (r->streamed.count || !ev->arrays.items[last->array].in_lattice) return;
    NodeId kept = kept_by(ev, update, last);
    // A change in place may be meant for only a few cells, as an absorber is.
    NodeId suspects = reads_own_lattice(ev, last) ? negated_masks(ev, where_of(ev, update)) : kept;
    add_use(r, last->array,
            (LatticeUse){.assigns = true, .value = last->value, .left_out = kept, .suspects = suspects});
}

// ---- The check

static bool is_listed(const Evaluator *ev, int lattice, int mask) {
    const Boundary *boundary = boundary_of(ev, lattice);
    for (int i = 0; boundary && i < boundary->walls.count; i++)
        if (boundary->walls.items[i].mask == mask) return true;
    return false;
}

// A mask that the lattice has no rule for, all of whose cells may be left out; or NULL.
static const char *mask_to_blame(CellSearch *search, int lattice, NodeId cells) {
    NodeList parts = graph_reachable(search->graph, search->ev->arena, &cells, 1);
    VEC_EACH (part, parts) {
        Node node = *graph_node(search->graph, *part);
        if (node.op == OP_LOAD && node.type == TYPE_TRUTH && !is_listed(search->ev, lattice, node.ref) &&
            cell_search_may_hold(search, cell_search_assuming(search, cells, *part, true)))
            return search->ev->program->arrays.items[node.ref].name;
    }
    return NULL;
}

typedef struct {
    CellSearch *search;
    int lattice;
    LatticeUse use;
} LeftOutCheck;

static bool shares_a_loop(const FieldInfo *lattice, const LatticeUse *use) {
    VEC_EACH (other, lattice->uses)
        if (other->streams && other->loop == use->loop) return true;
    return false;
}

// Tells whether it collides what another kernel streamed.
static bool reads_arrivals(Evaluator *ev, const LatticeUse *use) {
    NodeList parts = formula_parts(ev, &use->value, 1);
    VEC_EACH (part, parts)
        if (formula_node(ev, *part)->op == OP_LOAD &&
            info_of(ev, formula_node(ev, *part)->ref)->holds_arrivals)
            return true;
    return false;
}

// Tells whether the cells that `other` assigns make up for those that `use` leaves out.
static bool makes_up(Evaluator *ev, const FieldInfo *lattice, const LatticeUse *other,
                     const LatticeUse *use) {
    // Outside the loops of `run`, an assignment only sets the start.
    bool is_repeated = (other->loop || !ev->run) && shares_a_loop(lattice, other);
    if (!use->streams) return (is_repeated && other->loop) || other->streams || reads_arrivals(ev, other);
    // One that assigns every cell may be a mere copy.
    return is_repeated && graph_node(&ev->program->graph, other->left_out)->cell_wise;
}

static NodeId left_out_by_all(Evaluator *ev, const LeftOutCheck *check) {
    const FieldInfo *lattice = info_of(ev, check->lattice);
    NodeId cells = check->use.suspects;
    NodeMap is_counted = {.arena = ev->arena};
    node_map_set(&is_counted, check->use.left_out, true);
    spend(ev, lattice->uses.count / 16);
    VEC_EACH (other, lattice->uses) {
        if (!other->assigns || node_map_get(&is_counted, other->left_out) ||
            !makes_up(ev, lattice, other, &check->use))
            continue;
        node_map_set(&is_counted, other->left_out, true);
        cells = graph_op(check->search->graph, OP_AND, cells, other->left_out, NO_NODE);
    }
    return cells;
}

static void check_one(Evaluator *ev, void *data) {
    const LeftOutCheck *check = data;
    CellSearch *search = check->search;
    if (!graph_node(search->graph, check->use.suspects)->cell_wise ||
        (!check->use.streams && !reads_arrivals(ev, &check->use)))
        return;
    const char *name = field_of_array(ev, check->lattice)->name, *mask = NULL;
    ev->at.here = check->use.trace.range;
    ev->at.call = check->use.trace.call;
    for (NodeId cells = left_out_by_all(ev, check); cells; cells = cell_search_expand(search, cells)) {
        if (!cell_search_may_hold(search, cells)) return;
        if (!mask) mask = mask_to_blame(search, check->lattice, cells);
    }
    const char *fault =
        mask ? arena_format(ev->arena, "the cells of `%s`, but `%s` has no rule for that mask;", mask, name)
             : "cells that it has no rule for; make them a mask, write `where not body`, and";
    refuse_flow(
        ev, arena_format(ev->arena, "this %s streams `%s` and leaves out %s add `boundary %s { %s: ... }`",
                         check->use.streams ? "kernel" : "step", name, fault, name, mask ? mask : "body"));
}

void check_left_out(Evaluator *ev) {
    CellSearch search = cell_search_new(ev);
    for (int field = 0; field < ev->fields.count; field++) {
        if (!ev->fields.items[field]->is_streamed) continue;
        VEC_EACH (use, ev->fields.items[field]->uses)
            attempt(ev, check_one,
                    &(LeftOutCheck){&search, ev->program->fields.items[field].first_array, *use});
    }
}
