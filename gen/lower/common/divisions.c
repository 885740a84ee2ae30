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

bool emit_divisions(CellEmitter *emitter, NodeList coming, NodeList guards) {
    if (emitter->cell->frame->on_host || !is_division(graph_node(emitter->graph, coming.items[0])))
        return false;
    NodeList divisions = independent_divisions(emitter, coming, guards);
    NodeId numerator = graph_node(emitter->graph, coming.items[0])->operands[0];
    Expr *flag = graph_node(emitter->graph, numerator)->op == OP_CONST ? emitter->cell->are_sure : NULL;
    if (divisions.count < 2 && !(flag && divisions.count)) return false;
    Builder *b = emitter->builder;
    Expr *exact[MOST_TOGETHER], *results[MOST_TOGETHER], *are_sure = tree_flag(b, true);
    for (int i = 0; i < divisions.count; i++) {
        const Node *node = graph_node(emitter->graph, divisions.items[i]);
        int count = op_table[node->op].operands;
        Expr *operands[2] = {0};
        for (int k = 0; k < count; k++)
            operands[k] = tree_let(b, "t", tree_lanes(emit(emitter, node->operands[k])));
        exact[i] = tree_op(node->op, operands[0], operands[1], NULL);
        Expr *guess = tree_call(NULL, CALL_GUESS, exact[i]->type, count, operands);
        guess->op = node->op;
        results[i] = tree_var(b, node->name ? name_from_spec(b->arena, node->name) : "t", guess);
        are_sure = tree_and(are_sure, TREE_CALL(CALL_IS_SURE, are_sure->type, operands[0], results[i]));
        emitter_learn(emitter, divisions.items[i], results[i]);
    }
    if (divisions.count == 1) { // the cell's visitor has the branch
        tree_assign(b, flag, tree_and(flag, are_sure));
        return true;
    }
    TREE_IF (b, tree_not(are_sure))
        for (int i = 0; i < divisions.count; i++) tree_assign(b, results[i], exact[i]);
    return true;
}
