// On a GPU a correctly rounded division or root ends in a branch for rare operands, and no work overlaps
// across a branch. So those that do not wait for each other are *guessed* together, and share one:
//   u = guess(m, h); c = guess(gh);
//   if (!(is_sure(m, u) && is_sure(gh, c))) { u = m / h; c = sqrt(gh); }
#include "core/base/integer.h"
#include "gen/lower/common/emitter.h"

// Looking further ahead would hold too many operands in registers, and a huge kernel has none to spare.
enum { MOST_TOGETHER = 8, FARTHEST_AHEAD = 300, MOST_IF_HUGE = 4, FARTHEST_IF_HUGE = 100 };

static bool is_division(const Node *node) {
    return node->type == TYPE_REAL && (node->op == OP_DIV || node->op == OP_SQRT);
}

static NodeList independent_divisions(const CellEmitter *emitter, NodeList coming, NodeList guards) {
    Arena *arena = emitter->builder->arena;
    NodeMap must_wait = {.arena = arena};
    NodeList found = {0};
    bool is_huge = emitter->stage->cost.instructions > HUGE_KERNEL;
    int farthest = is_huge ? FARTHEST_IF_HUGE : FARTHEST_AHEAD,
        wanted = is_huge ? MOST_IF_HUGE : MOST_TOGETHER;
    VEC_EACH (guard, guards) node_map_set(&must_wait, *guard, 1);
    for (int i = 0; i < least(coming.count, farthest) && found.count < wanted; i++) {
        NodeId id = coming.items[i];
        const Node *node = graph_node(emitter->graph, id);
        if (emitter_known(emitter, id)) continue;
        bool waits = node->op == OP_GUARD;
        for (int k = 0; k < op_table[node->op].operands; k++)
            waits |= node_map_get(&must_wait, guard_resolved(emitter, node->operands[k]));
        if (!waits && is_division(node)) VEC_PUSH(arena, found, id);
        node_map_set(&must_wait, id, waits || is_division(node));
    }
    return found;
}

typedef struct {
    VEC(Expr *) exact, results;
    Expr *are_sure;
} Guesses;

static void guess(CellEmitter *emitter, NodeId id, Guesses *guesses) {
    Builder *b = emitter->builder;
    const Node *node = graph_node(emitter->graph, id);
    int count = op_table[node->op].operands;
    Expr *operands[2] = {0};
    for (int k = 0; k < count; k++)
        operands[k] = tree_let(b, "t", tree_lanes(emit(emitter, node->operands[k])));
    Expr *exact = tree_op(node->op, operands[0], operands[1], NULL);
    Expr *call = tree_call(NULL, CALL_GUESS, exact->type, count, operands);
    call->op = node->op;
    Expr *result = tree_var(b, node->name ? name_from_spec(b->arena, node->name) : "t", call);
    guesses->are_sure =
        tree_and(guesses->are_sure, TREE_CALL(CALL_IS_SURE, guesses->are_sure->type, operands[0], result));
    VEC_PUSH(b->arena, guesses->exact, exact);
    VEC_PUSH(b->arena, guesses->results, result);
    emitter_learn(emitter, id, result);
}

static void correct(Builder *b, const Guesses *guesses) {
    TREE_IF (b, tree_not(guesses->are_sure))
        for (int i = 0; i < guesses->results.count; i++)
            tree_assign(b, guesses->results.items[i], guesses->exact.items[i]);
}

bool emit_divisions(CellEmitter *emitter, NodeList coming, NodeList guards) {
    if (emitter->cell->frame->on_host || !is_division(graph_node(emitter->graph, coming.items[0])))
        return false;
    NodeList divisions = independent_divisions(emitter, coming, guards);
    NodeId numerator = graph_node(emitter->graph, coming.items[0])->operands[0];
    Expr *flag = graph_node(emitter->graph, numerator)->op == OP_CONST ? emitter->cell->are_sure : NULL;
    if (divisions.count < 2 && !(flag && divisions.count)) return false;
    Builder *b = emitter->builder;
    Guesses guesses = {.are_sure = tree_flag(b, true)};
    VEC_EACH (id, divisions) guess(emitter, *id, &guesses);
    if (divisions.count == 1) { // the cell's visitor has the branch
        tree_assign(b, flag, tree_and(flag, guesses.are_sure));
        return true;
    }
    correct(b, &guesses);
    return true;
}

// The first reciprocal that the stores need, unless it waits for a rule.
static NodeId first_reciprocal(CellEmitter *emitter) {
    Arena *arena = emitter->builder->arena;
    NodeList roots = {0};
    VEC_EACH (store, emitter->stage->kernel->stores) VEC_PUSH(arena, roots, store->value);
    NodeList nodes = emitter_order(emitter, roots.items, roots.count, true);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(emitter->graph, *id);
        if (!is_division(node)) continue;
        NodeList needed = emitter_order(emitter, id, 1, false);
        VEC_EACH (other, needed)
            if (graph_node(emitter->graph, *other)->op == OP_GUARD) return NO_NODE;
        return graph_node(emitter->graph, node->operands[0])->op == OP_CONST ? *id : NO_NODE;
    }
    return NO_NODE;
}

void cells_divide_together(Cell *cells, int count) {
    Builder *b = &cells->frame->builder;
    Guesses guesses = {.are_sure = tree_flag(b, true)};
    for (Cell *cell = cells; cell < cells + count; cell++) {
        *(cell->begun = ARENA_NEW(b->arena, CellEmitter, 1)) = emitter_new(cell);
        NodeId reciprocal = first_reciprocal(cell->begun);
        if (reciprocal) guess(cell->begun, reciprocal, &guesses);
    }
    correct(b, &guesses);
}
