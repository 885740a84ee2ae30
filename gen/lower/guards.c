// Guards as load, then patch. Cases with one condition share a branch, and branches of one kind share
// another.
#include "core/base/integer.h"
#include "gen/lower/emitter.h"

// A condition's kind is the axis of its face, or one of these.
enum { KIND_MASK = MAX_AXES, KIND_OTHER };

// A run of more branches than this is worth a test that skips them all.
enum { FEW_BRANCHES = 2, FEW_BRANCHES_OF_ALL_KINDS = 12 };

// Finding a branch to share looks at this many guards, which keeps the time linear.
enum { LARGEST_BATCH = 256 };

bool may_be_at_face(const Emitter *emitter, const Node *node) {
    const Cell *cell = emitter->cell;
    if (cell->calm[node->axis]) return false;
    if (node->axis != 0 || cell->x_period == 0 || (node->high && !cell->period_divides_row)) return true;
    return floor_mod(node->high ? -1 - node->ref : node->ref, cell->x_period) == cell->x_phase;
}

static int kind_of(const Graph *graph, NodeId condition) {
    const Node *node = graph_node(graph, condition);
    if (node->op == OP_AT_FACE) return node->axis;
    // Beyond a face a mask is false, or has another cell's value.
    while (node->op == OP_GUARD) {
        const Node *rule = graph_node(graph, node->operands[1]);
        if (rule->op == OP_CONST ? rule->number.value != 0 : kind_of(graph, node->operands[1]) != KIND_MASK)
            break;
        node = graph_node(graph, node->operands[2]);
    }
    return node->op == OP_LOAD ? KIND_MASK : KIND_OTHER;
}

// `near_mask` speaks only of the guards on the plain path, not of those inside rules.
static bool may_hold(const Emitter *emitter, NodeId condition) {
    const Cell *cell = emitter->cell;
    int kind = kind_of(emitter->graph, condition);
    if (kind < MAX_AXES) return may_be_at_face(emitter, graph_node(emitter->graph, condition));
    if (emitter->depth > 0 || !cell->is_clear) return true;
    return kind == KIND_OTHER && !(cell->calm[0] && cell->calm[1] && cell->calm[2]);
}

NodeId guard_resolved(const Emitter *emitter, NodeId id) {
    const Node *node = graph_node(emitter->graph, id);
    while (node->op == OP_GUARD && !may_hold(emitter, node->operands[0])) {
        id = node->operands[2];
        node = graph_node(emitter->graph, id);
    }
    return id;
}

NodeId guard_plain(const Emitter *emitter, NodeId id) {
    while (graph_node(emitter->graph, id)->op == OP_GUARD) id = graph_node(emitter->graph, id)->operands[2];
    return id;
}

// ---- Ordering the cases

// The cases of one guarded value that are still to do. The first wins, so they are done from the last.
typedef struct {
    Expr *variable;
    NodeList cases;
} Patch;

typedef struct {
    Expr *variable;
    NodeId rule;
    NodeId otherwise; // what the variable holds before this case
    const char *title;
} Case;

typedef struct {
    NodeId condition;
    int kind;
    VEC(Case) cases;
} Group;

typedef VEC(Group) Groups;

// NO_NODE once the patch is done.
static NodeId next_condition(const Graph *graph, const Patch *patch) {
    return patch->cases.count ? graph_node(graph, patch->cases.items[patch->cases.count - 1])->operands[0]
                              : NO_NODE;
}

// Best is a condition that no patch needs again later, then one of the kind that came last.
static NodeId best_condition(const Graph *graph, const Patch *patches, int count, const NodeMap *waiting,
                             int kind) {
    NodeId best = NO_NODE;
    int best_score = -1;
    for (int i = 0; i < count; i++) {
        NodeId condition = next_condition(graph, &patches[i]);
        if (condition == NO_NODE) continue;
        int score = 2 * (node_map_get(waiting, condition) == 0) + (kind_of(graph, condition) == kind);
        if (score > best_score) best = condition, best_score = score;
    }
    return best;
}

static Groups group_cases(const Emitter *emitter, Patch *patches, int count) {
    const Graph *graph = emitter->graph;
    Arena *arena = emitter->builder->arena;
    NodeMap waiting = {.arena = arena}; // how many cases with a condition are behind another
    for (int i = 0; i < count; i++)
        for (int k = 0; k + 1 < patches[i].cases.count; k++) {
            NodeId condition = graph_node(graph, patches[i].cases.items[k])->operands[0];
            node_map_set(&waiting, condition, node_map_get(&waiting, condition) + 1);
        }
    Groups groups = {0};
    for (Group group = {.kind = -1};;) {
        group = (Group){.condition = best_condition(graph, patches, count, &waiting, group.kind)};
        if (group.condition == NO_NODE) return groups;
        group.kind = kind_of(graph, group.condition);
        for (Patch *patch = patches; patch < patches + count; patch++) {
            if (next_condition(graph, patch) != group.condition) continue;
            const Node *guard = graph_node(graph, patch->cases.items[--patch->cases.count]);
            VEC_PUSH(arena, group.cases,
                     (Case){patch->variable, guard->operands[1], guard->operands[2], guard->rule});
            NodeId next = next_condition(graph, patch);
            node_map_set(&waiting, next, node_map_get(&waiting, next) - 1);
        }
        VEC_PUSH(arena, groups, group);
    }
}

// ---- Emitting them

static Expr *near_faces(Emitter *emitter, int axis) {
    Builder *b = emitter->builder;
    Cell *cell = emitter->cell;
    const Halo *faces = &emitter->stage->faces;
    if (cell->calm[axis] || faces->low[axis] + faces->high[axis] == 0) return tree_flag(b, false);
    Expr *index = cell->index[axis];
    Expr *end = axis == 0 && cell->frame->on_host
                    ? tree_add(b, index, tree_call(b, CALL_LANES, type_of_form(FORM_COUNT), 0, NULL))
                    : tree_plus(b, index, 1);
    Expr *cells = frame_cells(cell->frame, cell->frame->chain->level, axis);
    return tree_or(b, tree_less(b, index, tree_count(b, faces->low[axis])),
                   tree_less(b, cells, tree_plus(b, end, faces->high[axis])));
}

static void emit_group(Emitter *emitter, const Group *group) {
    Builder *b = emitter->builder;
    Expr *condition = emit(emitter, group->condition);
    bool lanes_differ = emitter->cell->frame->on_host && tree_any(b, condition)->kind == EXPR_CALL;
    Branch branch = emitter_branch(emitter, condition);
    VEC_EACH (one, group->cases) {
        if (one->title && (one == group->cases.items || one[-1].title != one->title))
            tree_comment(b, one->title);
        // A rule that adds to the value so far takes it from the variable, and not from all earlier cases
        // again.
        NodeId so_far = guard_resolved(emitter, one->otherwise);
        if (graph_node(emitter->graph, so_far)->op == OP_GUARD)
            emitter_learn(emitter, so_far, tree_let(b, "so_far", one->variable));
        Expr *value = emit(emitter, one->rule);
        tree_assign(b, one->variable,
                    lanes_differ ? tree_op(b, OP_SELECT, condition, value, one->variable) : value);
    }
    emitter_close(emitter, branch);
}

static void emit_run(Emitter *emitter, const Group *groups, int count) {
    int kind = groups[0].kind;
    Expr *likely = tree_flag(emitter->builder, true);
    if (kind < MAX_AXES && count > FEW_BRANCHES) likely = near_faces(emitter, kind);
    if (kind == KIND_MASK && emitter->depth == 0 && emitter->near_mask) likely = emitter->near_mask;
    Branch branch = emitter_branch(emitter, likely);
    emitter->depth++;
    // All the masks first, so that a GPU waits for them once.
    for (int i = 0; i < count && !emitter->cell->frame->on_host; i++) emit(emitter, groups[i].condition);
    for (int i = 0; i < count; i++) emit_group(emitter, &groups[i]);
    emitter->depth--;
    emitter_close(emitter, branch);
}

void emitter_settle(Emitter *emitter, Expr *variable) {
    Builder *b = emitter->builder;
    if (emitter->cell->settles_loads && variable->type.form == FORM_REAL)
        tree_assign(b, variable, TREE_CALL(b, CALL_SETTLED, variable->type, variable));
}

static void emit_patches(Emitter *emitter, Patch *patches, int count) {
    Builder *b = emitter->builder;
    Groups groups = group_cases(emitter, patches, count);
    Expr *likely = tree_flag(b, true);
    if (emitter->depth == 0 && emitter->near_mask && !emitter->cell->frame->on_host &&
        (groups.count > FEW_BRANCHES_OF_ALL_KINDS || emitter->cell->settles_loads)) {
        likely = tree_any(b, emitter->near_mask);
        for (int axis = 0; axis < MAX_AXES; axis++) likely = tree_or(b, likely, near_faces(emitter, axis));
    }
    Branch branch = emitter_branch(emitter, likely);
    for (int first = 0, end = 0; first < groups.count; first = end) {
        while (end < groups.count && groups.items[end].kind == groups.items[first].kind) end++;
        emit_run(emitter, groups.items + first, end - first);
    }
    for (int i = 0; i < count && !is_constant(likely, 1); i++) emitter_settle(emitter, patches[i].variable);
    emitter_close(emitter, branch);
}

static Patch start_patch(Emitter *emitter, NodeId guard) {
    Builder *b = emitter->builder;
    Expr *plain = emit(emitter, guard_plain(emitter, guard));
    const Node *load = graph_node(emitter->graph, guard_plain(emitter, guard));
    int offset[MAX_AXES] = {load->at[0].offset, load->at[1].offset, load->at[2].offset};
    const char *name =
        load->op != OP_LOAD
            ? "patched"
            : arena_format(b->arena, "%s_patched", frame_read_name(emitter->cell->frame, load->ref, offset));
    Patch patch = {.variable = tree_var(b, name, tree_lanes(b, plain))};
    for (NodeId id = guard; graph_node(emitter->graph, id)->op == OP_GUARD;) {
        VEC_PUSH(b->arena, patch.cases, id);
        id = guard_resolved(emitter, graph_node(emitter->graph, id)->operands[2]);
    }
    return patch;
}

void emit_guards(Emitter *emitter, const NodeId *guards, int count) {
    for (int first = 0; first < count; first += LARGEST_BATCH) {
        int batch = (int)least(count - first, LARGEST_BATCH);
        Patch *patches = ARENA_NEW(emitter->builder->arena, Patch, batch);
        for (int i = 0; i < batch; i++) patches[i] = start_patch(emitter, guards[first + i]);
        emit_patches(emitter, patches, batch);
        for (int i = 0; i < batch; i++) emitter_learn(emitter, guards[first + i], patches[i].variable);
    }
}
