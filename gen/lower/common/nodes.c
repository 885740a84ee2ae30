#include "core/ir/sparsity.h"
#include "gen/lower/common/emitter.h"

// A value that is used once is written where it is used, while the expression stays this small.
enum { LARGEST_INLINED = 9 };

CellEmitter emitter_new(Cell *cell) {
    Frame *frame = cell->frame;
    return (CellEmitter){cell, &frame->builder, &frame->program->graph, &frame->stages[cell->stage],
                         .known.arena = frame->builder.arena};
}

void emitter_learn(CellEmitter *emitter, NodeId id, Expr *value) {
    VEC_PUSH(emitter->builder->arena, emitter->values, value);
    VEC_PUSH(emitter->builder->arena, emitter->learned, id);
    node_map_set(&emitter->known, id, emitter->values.count);
}

Expr *emitter_known(const CellEmitter *emitter, NodeId id) {
    int place = node_map_get(&emitter->known, guard_resolved(emitter, id));
    return place ? emitter->values.items[place - 1] : NULL;
}

Branch emitter_branch(CellEmitter *emitter, Expr *condition) {
    return (Branch){tree_if(emitter->builder, condition), emitter->learned.count, emitter->found.count};
}

void emitter_close(CellEmitter *emitter, Branch branch) {
    while (emitter->learned.count > branch.learned)
        node_map_set(&emitter->known, emitter->learned.items[--emitter->learned.count], 0);
    emitter->values.count = branch.learned;
    emitter->found.count = branch.found;
    while (emitter->indices.count &&
           emitter->indices.items[emitter->indices.count - 1].learned >= branch.learned)
        emitter->indices.count--;
    tree_close(emitter->builder, branch.scope);
}

static Expr *index_value(CellEmitter *emitter, const Node *node) {
    Cell *cell = emitter->cell;
    AxisMap map = node->at[node->axis];
    Expr *index = frame_map(cell->frame, cell_lanes(cell, node->axis), map);
    bool moved = (map.offset != 0 || map.divisor != 1) && cell->frame->grid->periodic[node->axis];
    return moved ? frame_inside(cell->frame, index, node->level, node->axis) : index;
}

static Expr *at_face_value(CellEmitter *emitter, const Node *node) {
    Builder *b = emitter->builder;
    Frame *frame = emitter->cell->frame;
    if (!may_be_at_face(emitter, node)) return tree_flag(b, false);
    Expr *layer = node->high ? tree_plus(frame_cells(frame, frame->level, node->axis), -1 - node->ref)
                             : tree_count(b, node->ref);
    return tree_equal(cell_lanes(emitter->cell, node->axis), layer);
}

// A real that is no int, such as a NaN, gives 0.
static Expr *as_index(Builder *b, Expr *index) {
    if (index->type.form != FORM_REAL) return index;
    Expr *whole = tree_let(b, "whole", tree_op(OP_ROUND, index, NULL, NULL));
    Expr *fits =
        tree_at_most(tree_op(OP_ABS, whole, NULL, NULL), tree_constant(b, FORM_REAL, MAX_CELLS_PER_AXIS));
    return TREE_CALL(CALL_TO_INT, type_of_form(FORM_INT),
                     tree_select(fits, whole, tree_constant(b, FORM_REAL, 0)));
}

static Expr *random_value(CellEmitter *emitter, const Node *node, Expr *const operands[]) {
    Frame *frame = emitter->cell->frame;
    Expr *index[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        index[axis] = tree_lanes(as_index(emitter->builder, operands[1 + axis]));
    return TREE_CALL(node->is_coarse ? CALL_COARSE_RANDOM : CALL_RANDOM, type_of_form(FORM_REAL), operands[0],
                     index[0], index[1], index[2], frame_cells(frame, node->level, 0),
                     frame_cells(frame, node->level, 1));
}

// The corners of a sample, and its components, share a few indices.
static Expr *fetch_index(CellEmitter *emitter, Expr *wanted, int level, int axis) {
    VEC_EACH (known, emitter->indices)
        if (known->wanted == wanted && known->level == level && known->axis == axis) return known->inside;
    Frame *frame = emitter->cell->frame;
    Expr *index = as_index(emitter->builder, wanted);
    index = frame->on_host ? tree_lanes(index) : tree_cast(FORM_COUNT, index);
    index = frame_let(frame, "at_#", axis, frame_inside(frame, index, level, axis));
    VEC_PUSH(emitter->builder->arena, emitter->indices,
             (FetchIndex){wanted, level, axis, index, emitter->learned.count});
    return index;
}

static Expr *fetch_value(CellEmitter *emitter, int array, Expr *const operands[]) {
    Frame *frame = emitter->cell->frame;
    const Array *of = &frame->arrays[array];
    Expr *pointer = frame_whole_array(frame, array), *index[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        index[axis] = of->axes >> axis & 1 ? fetch_index(emitter, operands[axis], of->level, axis)
                                           : tree_count(emitter->builder, 0);
    if (frame->chain->sparsity && frame->chain->sparsity->is_sparse[array])
        return sparse_fetch(emitter, array, index);
    Expr *row = frame_stride(frame, array, 1), *plane = frame_stride(frame, array, 2);
    if (frame->on_host)
        return TREE_CALL(CALL_FETCH, lanes_type(of->storage), pointer, tree_lanes(index[0]),
                         tree_lanes(index[1]), tree_lanes(index[2]), row, plane);
    return as_loaded(tree_read(
        pointer, tree_add(tree_add(tree_mul(index[2], plane), tree_mul(index[1], row)), index[0]), 1));
}

Expr *emitter_operate(CellEmitter *emitter, const Node *node, Expr *const operands[]) {
    static const Form forms[] = {[TYPE_TRUTH] = FORM_FLAG, [TYPE_INT] = FORM_COUNT, [TYPE_REAL] = FORM_REAL};
    switch (node->op) {
    case OP_CONST: return tree_constant(emitter->builder, forms[node->type], node->number.value);
    case OP_INDEX: return index_value(emitter, node);
    case OP_AT_FACE: return at_face_value(emitter, node);
    case OP_LOAD:
        return emitter->cell->frame->chain->sparsity
                   ? sparse_load(emitter, node)
                   : emitter->cell->load(emitter->cell, node->ref, node->at);
    case OP_FETCH: return fetch_value(emitter, node->ref, operands);
    case OP_GUARD: return tree_select(operands[0], operands[1], operands[2]);
    case OP_RANDOM: return random_value(emitter, node, operands);
    case OP_ARGUMENT: {
        Expr *argument = frame_argument(emitter->cell->frame, emitter->cell->stage, node);
        return argument->type.form == FORM_SCALAR ? tree_lanes(argument) : argument;
    }
    default: return tree_op(node->op, operands[0], operands[1], operands[2]);
    }
}

static void emit_node(CellEmitter *emitter, NodeId id) {
    const Node *node = graph_node(emitter->graph, id);
    Frame *frame = emitter->cell->frame;
    Expr *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_table[node->op].operands; i++)
        operands[i] = emitter_known(emitter, node->operands[i]);
    Expr *value = emitter_operate(emitter, node, operands);
    bool is_cheap =
        node->op == OP_ARGUMENT || node->op == OP_AT_FACE || (node->op == OP_NEG && value->size <= 2);
    if (node->op == OP_LOAD) {
        int offset[MAX_AXES] = {node->at[0].offset, node->at[1].offset, node->at[2].offset};
        if (value->kind != EXPR_VARIABLE)
            value = tree_let(emitter->builder, frame_read_name(frame, node->ref, offset), value);
    } else if (!is_cheap && (node_map_get(&emitter->stage->uses, id) > 1 || value->size > LARGEST_INLINED)) {
        value = tree_let(emitter->builder,
                         node->name ? name_from_spec(emitter->builder->arena, node->name) : "t", value);
    }
    emitter_learn(emitter, id, value);
}

// It is not recursive, since sums may be long.
NodeList emitter_order(CellEmitter *emitter, const NodeId *roots, int count, bool enters_guards) {
    enum { UNSEEN, OPEN, DONE };
    Arena *arena = emitter->builder->arena;
    NodeList order = {0}, stack = {0};
    NodeMap state = {.arena = arena};
    for (int i = count - 1; i >= 0; i--) VEC_PUSH(arena, stack, roots[i]);
    while (stack.count > 0) {
        NodeId id = guard_resolved(emitter, stack.items[stack.count - 1]);
        const Node *node = graph_node(emitter->graph, id);
        int seen = emitter_known(emitter, id) ? DONE : node_map_get(&state, id);
        node_map_set(&state, id, seen == UNSEEN ? OPEN : DONE);
        if (seen == OPEN) VEC_PUSH(arena, order, id);
        if (seen != UNSEEN)
            stack.count--;
        else if (node->op != OP_GUARD)
            for (int i = op_table[node->op].operands - 1; i >= 0; i--)
                VEC_PUSH(arena, stack, node->operands[i]);
        else if (enters_guards)
            VEC_PUSH(arena, stack, guard_plain(emitter->graph, id));
    }
    return order;
}

// Whether a guard that has yet to be emitted can stay so while this node is.
static bool can_wait(CellEmitter *emitter, NodeId guard, const Node *node) {
    if (node->op == OP_GUARD) return node->operands[0] == graph_node(emitter->graph, guard)->operands[0];
    for (int i = 0; i < op_table[node->op].operands; i++)
        if (!emitter_known(emitter, node->operands[i])) return false;
    return true;
}

// Each sum over links has the same guards, whose rules unpack the cell. They must all share their branches.
static void emit_outermost_guards(CellEmitter *emitter, const NodeId *roots, int count) {
    Arena *arena = emitter->builder->arena;
    NodeList guards = {0}, plain = {0}, order = emitter_order(emitter, roots, count, false);
    VEC_EACH (id, order) {
        if (graph_node(emitter->graph, *id)->op != OP_GUARD) continue;
        VEC_PUSH(arena, guards, *id);
        VEC_PUSH(arena, plain, guard_plain(emitter->graph, *id));
    }
    if (guards.count == 0) return;
    emit_all(emitter, plain.items, plain.count);
    int left = 0;
    VEC_EACH (id, guards)
        if (!emitter_known(emitter, *id)) guards.items[left++] = *id;
    emit_guards(emitter, guards.items, left);
}

void emit_all(CellEmitter *emitter, const NodeId *roots, int count) {
    if (emitter->stage->kernel->partial_sums && emitter->depth == 0)
        emit_outermost_guards(emitter, roots, count);
    NodeList order = emitter_order(emitter, roots, count, true), guards = {0};
    VEC_EACH (id, order) {
        if (graph_node(emitter->graph, *id)->op != OP_GUARD) continue;
        NodeId plain = guard_plain(emitter->graph, *id);
        if (op_table[graph_node(emitter->graph, plain)->op].operands > 0) continue;
        if (!emitter_known(emitter, plain)) emit_node(emitter, plain);
        VEC_PUSH(emitter->builder->arena, guards, *id);
    }
    emit_guards(emitter, guards.items, guards.count);
    // Those with a worked-out plain value wait until one is needed, so that the like can share a branch.
    guards.count = 0;
    VEC_EACH (id, order) {
        const Node *node = graph_node(emitter->graph, *id);
        if (guards.count && !can_wait(emitter, guards.items[0], node)) {
            emit_guards(emitter, guards.items, guards.count);
            guards.count = 0;
        }
        if (emitter_known(emitter, *id)) continue;
        int left = order.count - (int)(id - order.items);
        if (node->op == OP_GUARD)
            VEC_PUSH(emitter->builder->arena, guards, *id);
        else if (!emit_divisions(emitter, (NodeList){id, left, left}, guards))
            emit_node(emitter, *id);
    }
    emit_guards(emitter, guards.items, guards.count);
}

Expr *emit(CellEmitter *emitter, NodeId id) {
    if (!emitter_known(emitter, id)) emit_all(emitter, &id, 1);
    return emitter_known(emitter, id);
}
