// A field *follows* another if it is that one, or if any kernel but an initialiser works it out from a field
// that follows that one. The kernel that does so may come later in the spec than the formula that asks. So
// each question is at first a slot of its own, which is never assigned, and at the end becomes a constant.
#include "gen/evaluate/builtins/followers.h"

#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/reads/field_reads.h"
#include "gen/evaluate/statements/emit.h"

struct Question {
    int follower, leader; // fields
    int slot;
};

// Averages stand for their source.
static int field_read(const Evaluator *ev, int array) {
    const ArrayInfo *info = &ev->arrays.items[array];
    return ev->program->arrays.items[info->holds_averages ? info->model : array].field;
}

// ---- Asking

static NodeId ask(Evaluator *ev, int follower, int leader) {
    if (follower == leader) return graph_truth(&ev->formulas, true);
    int slot = -1;
    spend(ev, ev->questions.count / 16);
    VEC_EACH (question, ev->questions)
        if (question->follower == follower && question->leader == leader) slot = question->slot;
    if (slot < 0) {
        slot = slot_add(ev, "follows");
        VEC_PUSH(ev->arena, ev->questions, (Question){follower, leader, slot});
    }
    return formula_op(ev, OP_NE, formula_slot(ev, slot), graph_real(&ev->formulas, 0));
}

// The loads in a value.
static NodeList leaders_in(Evaluator *ev, const Value *value) {
    NodeList loads = {0};
    ValueList leaves = value_leaves(ev, value, "the solution");
    VEC_EACH (leaf, leaves) {
        NodeList parts = formula_local_parts(ev, (*leaf)->formula);
        VEC_EACH (part, parts)
            if (formula_node(ev, *part)->op == OP_LOAD) VEC_PUSH(ev->arena, loads, *part);
    }
    return loads;
}

static NodeId follows_any(Evaluator *ev, int array, const void *leaders) {
    NodeId any = graph_truth(&ev->formulas, false);
    VEC_EACH (load, *(const NodeList *)leaders)
        any = formula_op(ev, OP_OR, any,
                         ask(ev, field_read(ev, array), field_read(ev, formula_node(ev, *load)->ref)));
    return any;
}

// Whether the part differs from cell to cell by itself, as `x` does.
static bool marks_place(Evaluator *ev, NodeId part) {
    const Node *node = formula_node(ev, part);
    const Deferred *deferred = formula_deferred(ev, part);
    bool is_source =
        !node->operands[0] || node->op == OP_RANDOM || (deferred && deferred->kind == DEFERRED_REDUCE);
    return is_source && formula_summary(ev, part).cell_wise;
}

static const Value *leaf_follows(Evaluator *ev, const Value *const leaves[], const void *leaders) {
    NodeId all = graph_truth(&ev->formulas, true);
    NodeList parts = formula_local_parts(ev, value_as_number(ev, leaves[0], "a coefficient"));
    VEC_EACH (part, parts) {
        const Node *node = formula_node(ev, *part);
        if (node->op == OP_LOAD)
            all = formula_op(ev, OP_AND, all, follows_any(ev, node->ref, leaders));
        else if (marks_place(ev, *part))
            return value_truth(ev, false);
    }
    return value_leaf(ev, all);
}

const Value *builtin_follows(Evaluator *ev, const Builtin *self, Arguments arguments) {
    (void)self;
    NodeList leaders = leaders_in(ev, arguments.values[1]);
    return value_map(ev, arguments.values, 1, leaf_follows, &leaders);
}

typedef struct {
    NodeList leaders;
    int offset[MAX_AXES];
} Shifting;

static const Value *shift_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    const Shifting *shifting = data;
    NodeId formula = value_as_number(ev, leaves[0], "a coefficient");
    return value_leaf(ev,
                      formula_shift_loads(ev, formula, shifting->offset, follows_any, &shifting->leaders));
}

const Value *builtin_shift_followers(Evaluator *ev, const Builtin *self, Arguments arguments) {
    need_grid(ev, self->quoted);
    Shifting shifting = {.leaders = leaders_in(ev, arguments.values[1])};
    int64_t cells = value_as_whole(ev, arguments.values[3], "the number of cells");
    if (cells < -LIMIT_OFFSET || cells > LIMIT_OFFSET)
        fail(ev, "this reads a cell that is too far away: the limit is %d cells", LIMIT_OFFSET);
    shifting.offset[value_as_axis(ev, arguments.values[2])] = (int)cells;
    return value_map(ev, arguments.values, 1, shift_leaf, &shifting);
}

// ---- Answering

typedef VEC(int) FieldNumbers;

// For each field, those that some kernel works out from it.
static FieldNumbers *find_direct_followers(Evaluator *ev) {
    const Program *program = ev->program;
    FieldNumbers *direct = ARENA_NEW(ev->arena, FieldNumbers, program->fields.count);
    bool *is_seen = ARENA_NEW(ev->arena, bool, program->kernels.count);
    for (int i = program->routines.items[0].last; i < program->instructions.count; i++) {
        const Instruction *launch = &program->instructions.items[i];
        if (launch->kind != INSTRUCTION_LAUNCH || is_seen[launch->ref]) continue;
        is_seen[launch->ref] = true;
        const Kernel *kernel = &program->kernels.items[launch->ref];
        VEC_EACH (store, kernel->stores) {
            NodeList parts =
                graph_reachable(&program->graph, ev->arena, (NodeId[]){store->value, kernel->where}, 2);
            spend(ev, parts.count / 4);
            VEC_EACH (part, parts) {
                const Node *node = graph_node(&program->graph, *part);
                if (node->op == OP_LOAD)
                    VEC_PUSH(ev->arena, direct[field_read(ev, node->ref)], field_read(ev, store->array));
            }
        }
    }
    return direct;
}

static bool answer(Evaluator *ev, const FieldNumbers *direct, Question question) {
    NodeMap is_found = {.arena = ev->arena};
    FieldNumbers found = {0};
    VEC_PUSH(ev->arena, found, question.leader);
    for (int i = 0; i < found.count; i++) {
        VEC_EACH (field, direct[found.items[i]]) {
            if (*field == question.follower) return true;
            if (!node_map_get(&is_found, *field + 1)) VEC_PUSH(ev->arena, found, *field);
            node_map_set(&is_found, *field + 1, true);
        }
    }
    return false;
}

// By node: what it becomes. It takes in the whole graph, as the plan's scalars may have asked too.
static const NodeId *fill_in(Evaluator *ev, const NodeMap *answers) {
    Graph *graph = &ev->program->graph;
    int count = graph->nodes.count;
    NodeId *images = ARENA_NEW(ev->arena, NodeId, count);
    for (NodeId id = 1; id < count; id++) {
        Node node = *graph_node(graph, id);
        for (int k = 0; k < MAX_OPERANDS; k++) node.operands[k] = images[node.operands[k]];
        NodeId known = node.op == OP_SLOT ? node_map_get(answers, node.ref + 1) : NO_NODE;
        images[id] = known ? known : graph_rebuild(graph, id, node.operands);
    }
    return images;
}

void followers_settle(Evaluator *ev) {
    if (!ev->questions.count) return;
    Program *program = ev->program;
    const FieldNumbers *direct = find_direct_followers(ev);
    NodeMap answers = {.arena = ev->arena};
    VEC_EACH (question, ev->questions)
        node_map_set(&answers, question->slot + 1,
                     graph_real(&program->graph, answer(ev, direct, *question)));
    const NodeId *images = fill_in(ev, &answers);
    VEC_EACH (kernel, program->kernels) {
        kernel->where = images[kernel->where];
        for (int axis = 0; axis < MAX_AXES; axis++) {
            kernel->low[axis] = images[kernel->low[axis]];
            kernel->high[axis] = images[kernel->high[axis]];
        }
        VEC_EACH (store, kernel->stores) store->value = images[store->value];
        VEC_EACH (reduction, kernel->reductions) reduction->value = images[reduction->value];
    }
    VEC_EACH (instruction, program->instructions) {
        instruction->value = images[instruction->value];
        VEC_EACH (assignment, instruction->assignments) assignment->value = images[assignment->value];
        VEC_EACH (column, instruction->columns) column->value = images[column->value];
        VEC_EACH (part, instruction->text) part->value = images[part->value];
    }
}
