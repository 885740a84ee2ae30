// Refuses a kernel that streams a lattice and leaves out cells that are no wall of it. Their neighbours would
// pull whatever those cells hold, which gives a plausible wrong flow.
//
// The cells that are left out and those that are walls are both truths, made by logic of atoms: masks and
// comparisons. The kernel is refused if some choice of the atoms leaves out a cell that is no wall, even once
// masks are replaced by the formulas that were assigned to them.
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

void note_left_out(Resolver *r, const Update *update) {
    Evaluator *ev = r->ev;
    NodeId where = update->where ? update->where : graph_truth(&ev->formulas, true);
    Place place = place_on_level(ev, ev->program->arrays.items[update->stores.items[0].array].level);
    for (int i = 0, count = r->streamed.count; i < count; i++) {
        int lattice = r->streamed.items[i];
        const Store *store = store_for(r, update, field_of_array(ev, lattice));
        NodeId cells = negated_masks(ev, where);
        if (store)
            cells = either(ev, either(ev, cells, negation(ev, where)),
                           where_equal(ev, store->value, formula_load(ev, store->array), 0));
        if (cells == graph_truth(&ev->formulas, false)) continue;
        NodeId unruled = both(ev, cells, negation(ev, in_any_wall(ev, lattice)));
        VEC_PUSH(ev->arena, ev->fields.items[ev->program->arrays.items[lattice].field]->left_out,
                 (LeftOut){resolve(r, unruled, &place), trace_here(ev)});
    }
}

// ---- What masks are made of

typedef struct {
    Evaluator *ev;
    Graph *graph;
    int *last_write;    // by array: 1 + the last instruction that writes it, or 0
    NodeId *definition; // by array: what that one assigns, if it assigns every cell
    NodeMap never;      // the truths that no cell can have
} Prover;

static void find_definitions(Prover *prover) {
    const Program *program = prover->ev->program;
    for (int i = 0; i < program->instructions.count; i++) {
        if (program->instructions.items[i].kind != INSTRUCTION_LAUNCH) continue;
        const Kernel *kernel = &program->kernels.items[program->instructions.items[i].ref];
        VEC_EACH (store, kernel->stores) {
            prover->last_write[store->array] = 1 + i;
            prover->definition[store->array] = kernel->where ? NO_NODE : store->value;
        }
    }
}

static bool is_own_cell(const Node *load) {
    return !load->at[0].offset && !load->at[1].offset && !load->at[2].offset;
}

// A mask still equals its definition if nothing in that is written later.
static bool is_defined(const Prover *prover, const Node *node) {
    if (node->op != OP_LOAD || node->type != TYPE_TRUTH || !is_own_cell(node) ||
        !prover->definition[node->ref])
        return false;
    NodeList parts = graph_reachable(prover->graph, prover->ev->arena, &prover->definition[node->ref], 1);
    spend(prover->ev, parts.count / 4);
    VEC_EACH (part, parts) {
        const Node *read = graph_node(prover->graph, *part);
        if (read->op == OP_LOAD && prover->last_write[read->ref] >= prover->last_write[node->ref])
            return false;
    }
    return true;
}

// The truth with one node replaced.
static NodeId replaced(const Prover *prover, NodeId truth, NodeId old, NodeId new) {
    NodeMap images = {.arena = prover->ev->arena};
    NodeList parts = graph_reachable(prover->graph, prover->ev->arena, &truth, 1);
    spend(prover->ev, parts.count);
    VEC_EACH (part, parts) {
        NodeId operands[MAX_OPERANDS];
        for (int i = 0; i < MAX_OPERANDS; i++)
            operands[i] = node_map_get(&images, graph_node(prover->graph, *part)->operands[i]);
        node_map_set(&images, *part, *part == old ? new : graph_rebuild(prover->graph, *part, operands));
    }
    return node_map_get(&images, truth);
}

// Of the masks in the truth that have a definition, the one that was assigned last; or NO_NODE.
static NodeId latest_defined(const Prover *prover, NodeId truth) {
    NodeId latest = NO_NODE;
    NodeList parts = graph_reachable(prover->graph, prover->ev->arena, &truth, 1);
    VEC_EACH (part, parts) {
        const Node *node = graph_node(prover->graph, *part);
        if (is_defined(prover, node) &&
            (!latest ||
             prover->last_write[node->ref] > prover->last_write[graph_node(prover->graph, latest)->ref]))
            latest = *part;
    }
    return latest;
}

// ---- Searching for a cell

// The first cell-wise atom under the logic, or NO_NODE.
static NodeId first_atom(const Prover *prover, NodeId truth) {
    for (;;) {
        const Node *node = graph_node(prover->graph, truth);
        if (!node->cell_wise) return NO_NODE;
        if (op_table[node->op].op_class != CLASS_LOGIC && node->op != OP_SELECT) return truth;
        int i = 0;
        while (!graph_node(prover->graph, node->operands[i])->cell_wise) i++;
        truth = node->operands[i];
    }
}

// A comparison also settles its opposite. Ties count for nothing, so `d > 0` is the opposite of `d < 0`.
static NodeId assuming(const Prover *prover, NodeId truth, NodeId atom, bool holds) {
    Graph *graph = prover->graph;
    Node node = *graph_node(graph, atom);
    NodeId a = node.operands[0], b = node.operands[1], opposite = graph_truth(graph, !holds);
    truth = replaced(prover, truth, atom, graph_truth(graph, holds));
    if (node.op == OP_EQ || node.op == OP_NE)
        return replaced(prover, truth, graph_op(graph, node.op == OP_EQ ? OP_NE : OP_EQ, a, b, NO_NODE),
                        opposite);
    if (node.op != OP_LT && node.op != OP_LE) return truth;
    truth = replaced(prover, truth, graph_op(graph, OP_LE, b, a, NO_NODE), opposite);
    return replaced(prover, truth, graph_op(graph, OP_LT, b, a, NO_NODE), opposite);
}

// Whether some cell may have the truth whatever the scalars are. Those hold all cells back alike.
static bool may_hold(Prover *prover, NodeId truth) {
    NodeId atom = first_atom(prover, truth);
    if (!atom) return truth == graph_truth(prover->graph, true);
    if (node_map_get(&prover->never, truth)) return false;
    descend(prover->ev);
    bool may = may_hold(prover, assuming(prover, truth, atom, true)) ||
               may_hold(prover, assuming(prover, truth, atom, false));
    ascend(prover->ev);
    node_map_set(&prover->never, truth, !may);
    return may;
}

static bool is_listed(const Evaluator *ev, int lattice, int mask) {
    const Boundary *boundary = boundary_of(ev, lattice);
    for (int i = 0; boundary && i < boundary->walls.count; i++)
        if (boundary->walls.items[i].mask == mask) return true;
    return false;
}

// A mask that the lattice has no rule for, all of whose cells may be left out; or NULL.
static const char *mask_to_blame(Prover *prover, int lattice, NodeId cells) {
    NodeList parts = graph_reachable(prover->graph, prover->ev->arena, &cells, 1);
    VEC_EACH (part, parts) {
        Node node = *graph_node(prover->graph, *part);
        if (node.op == OP_LOAD && node.type == TYPE_TRUTH && !is_listed(prover->ev, lattice, node.ref) &&
            may_hold(prover, assuming(prover, cells, *part, true)))
            return prover->ev->program->arrays.items[node.ref].name;
    }
    return NULL;
}

typedef struct {
    Prover *prover;
    int lattice;
    LeftOut left_out;
} Check;

static void check_one(Evaluator *ev, void *data) {
    const Check *check = data;
    Prover *prover = check->prover;
    const char *name = field_of_array(ev, check->lattice)->name, *mask = NULL;
    ev->at.here = check->left_out.trace.range;
    ev->at.call = check->left_out.trace.call;
    for (NodeId cells = check->left_out.cells, defined = cells; defined;) {
        if (!may_hold(prover, cells)) return;
        if (!mask) mask = mask_to_blame(prover, check->lattice, cells);
        defined = latest_defined(prover, cells);
        if (defined)
            cells =
                replaced(prover, cells, defined, prover->definition[graph_node(prover->graph, defined)->ref]);
    }
    const char *fault =
        mask ? arena_format(ev->arena, "the cells of `%s`, but `%s` has no rule for that mask;", mask, name)
             : "cells that it has no rule for; make them a mask, write `where not body`, and";
    refuse_flow(ev, arena_format(ev->arena,
                                 "this kernel streams `%s` and leaves out %s add `boundary %s { %s: ... }`",
                                 name, fault, name, mask ? mask : "body"));
}

void check_left_out(Evaluator *ev) {
    Program *program = ev->program;
    Prover prover = {ev,
                     &program->graph,
                     ARENA_NEW(ev->arena, int, program->arrays.count),
                     ARENA_NEW(ev->arena, NodeId, program->arrays.count),
                     {.arena = ev->arena}};
    find_definitions(&prover);
    for (int field = 0; field < ev->fields.count; field++)
        VEC_EACH (left_out, ev->fields.items[field]->left_out)
            attempt(ev, check_one, &(Check){&prover, program->fields.items[field].first_array, *left_out});
}
