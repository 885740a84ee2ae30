// Turns guards into branches. A *guard* is a read with a rule: guard(condition, the rule's value, otherwise),
// where `otherwise` is another guard or, at last, the *plain* value. Each is one *case* of a guarded value.
//
// The plain value is loaded in any case, and rare branches then patch it. The first case that holds must win,
// so a value's cases are done from its last to its first. Within that order, cases of different values with
// one condition share a branch, and a run of branches of one kind shares a test that skips them all:
//   a = u[-1, 0]; b = v[-1, 0];
//   if (x == 0) { a = -u[0, 0]; b = 0; }
#include "core/base/integer.h"
#include "gen/lower/common/emitter.h"

// A condition's kind is the axis of its face, or one of these.
enum { KIND_MASK = MAX_AXES, KIND_OTHER };

// A run of more branches than this is worth a test that skips them all.
enum { FEW_BRANCHES = 2, FEW_BRANCHES_OF_ALL_KINDS = 12 };

// Finding a branch to share looks at this many guards, which keeps the time linear.
enum { LARGEST_BATCH = 256 };

bool may_be_at_face(const CellEmitter *emitter, const Node *node) {
    const Cell *cell = emitter->cell;
    if (cell->interior[node->axis] || cell->omitted_rules & face_rules(node->axis, node->high)) return false;
    if (node->axis != 0 || cell->x_period == 0 || (node->high && !cell->period_divides_row)) return true;
    return floor_mod(node->high ? -1 - node->ref : node->ref, cell->x_period) == cell->x_phase;
}

static int kind_of(const Graph *graph, NodeId condition) {
    const Node *node = graph_node(graph, condition);
    if (axis_of_faces(graph, condition) >= 0) return axis_of_faces(graph, condition);
    if (node->op == OP_OR)
        return kind_of(graph, node->operands[0]) == KIND_MASK &&
                       kind_of(graph, node->operands[1]) == KIND_MASK
                   ? KIND_MASK
                   : KIND_OTHER;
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
static bool may_hold(const CellEmitter *emitter, NodeId condition) {
    const Cell *cell = emitter->cell;
    const Node *node = graph_node(emitter->graph, condition);
    int kind = kind_of(emitter->graph, condition);
    if (kind < MAX_AXES)
        return node->op == OP_OR
                   ? may_hold(emitter, node->operands[0]) || may_hold(emitter, node->operands[1])
                   : may_be_at_face(emitter, node);
    if (emitter->depth > 0 || !(cell->is_clear || cell->omitted_rules & MASK_RULES)) return true;
    return kind == KIND_OTHER && !(cell->interior[0] && cell->interior[1] && cell->interior[2]);
}

NodeId guard_resolved(const CellEmitter *emitter, NodeId id) {
    const Node *node = graph_node(emitter->graph, id);
    while (node->op == OP_GUARD && !may_hold(emitter, node->operands[0])) {
        id = node->operands[2];
        node = graph_node(emitter->graph, id);
    }
    return id;
}

// ---- Ordering the cases

// The cases of one guarded value that are still to do. The first wins, so they are done from the last.
typedef struct {
    Expr *variable;
    NodeList cases;
} GuardedValue;

typedef struct {
    Expr *variable;
    NodeId rule;
    NodeId otherwise; // what the variable holds before this case
    const char *title;
} GuardCase;

typedef struct {
    NodeId condition;
    int kind;
    VEC(GuardCase) cases;
} GuardBranch;

typedef VEC(GuardBranch) GuardBranches;

// NO_NODE once the patch is done.
static NodeId next_condition(const Graph *graph, const GuardedValue *guarded) {
    return guarded->cases.count
               ? graph_node(graph, guarded->cases.items[guarded->cases.count - 1])->operands[0]
               : NO_NODE;
}

// Best is a condition that no patch needs again later, then one of the kind that came last.
static NodeId best_condition(const Graph *graph, const GuardedValue *values, int count,
                             const NodeMap *waiting, int kind) {
    NodeId best = NO_NODE;
    int best_score = -1;
    for (int i = 0; i < count; i++) {
        NodeId condition = next_condition(graph, &values[i]);
        if (condition == NO_NODE) continue;
        int score = 2 * (node_map_get(waiting, condition) == 0) + (kind_of(graph, condition) == kind);
        if (score > best_score) best = condition, best_score = score;
    }
    return best;
}

static GuardBranches share_branches(const CellEmitter *emitter, GuardedValue *values, int count) {
    const Graph *graph = emitter->graph;
    Arena *arena = emitter->builder->arena;
    NodeMap waiting = {.arena = arena}; // how many cases with a condition are behind another
    for (int i = 0; i < count; i++)
        for (int k = 0; k + 1 < values[i].cases.count; k++) {
            NodeId condition = graph_node(graph, values[i].cases.items[k])->operands[0];
            node_map_set(&waiting, condition, node_map_get(&waiting, condition) + 1);
        }
    GuardBranches branches = {0};
    for (GuardBranch shared = {.kind = -1};;) {
        shared = (GuardBranch){.condition = best_condition(graph, values, count, &waiting, shared.kind)};
        if (shared.condition == NO_NODE) return branches;
        shared.kind = kind_of(graph, shared.condition);
        for (GuardedValue *guarded = values; guarded < values + count; guarded++) {
            if (next_condition(graph, guarded) != shared.condition) continue;
            const Node *guard = graph_node(graph, guarded->cases.items[--guarded->cases.count]);
            VEC_PUSH(arena, shared.cases,
                     (GuardCase){guarded->variable, guard->operands[1], guard->operands[2], guard->rule});
            NodeId next = next_condition(graph, guarded);
            node_map_set(&waiting, next, node_map_get(&waiting, next) - 1);
        }
        VEC_PUSH(arena, branches, shared);
    }
}

// ---- Emitting them

static Expr *near_faces(CellEmitter *emitter, int axis) {
    Builder *b = emitter->builder;
    Cell *cell = emitter->cell;
    const Halo *faces = &emitter->stage->faces;
    int low = cell->omitted_rules & face_rules(axis, false) ? 0 : faces->low[axis];
    int high = cell->omitted_rules & face_rules(axis, true) ? 0 : faces->high[axis];
    if (cell->interior[axis] || low + high == 0) return tree_flag(b, false);
    Expr *index = cell->index[axis];
    Expr *end = axis == 0 && cell->frame->on_host && !cell->entry
                    ? tree_add(index, tree_call(b->arena, CALL_LANES, COUNT_TYPE, 0, NULL))
                    : tree_plus(index, 1);
    Expr *cells = frame_cells(cell->frame, cell->frame->level, axis);
    return tree_or(tree_less(index, tree_count(b, low)), tree_less(cells, tree_plus(end, high)));
}

// Among listed cells a mask's guards are no rare case, and a branch would cost more than a load. Nor is a
// branch on a vector's lanes worth it for constants.
static bool is_done_everywhere(const CellEmitter *emitter, const GuardBranch *shared) {
    const Cell *cell = emitter->cell;
    bool is_cheap = shared->kind == KIND_MASK;
    VEC_EACH (one, shared->cases) {
        const Node *rule = graph_node(emitter->graph, one->rule);
        is_cheap &= cell->entry ? is_centre_load(cell->frame->program, rule)
                                : cell->frame->on_host && rule->op == OP_CONST;
    }
    return is_cheap;
}

static void emit_branch(CellEmitter *emitter, const GuardBranch *shared) {
    Builder *b = emitter->builder;
    Expr *condition = emit(emitter, shared->condition);
    bool lanes_differ = emitter->cell->frame->on_host && tree_any(condition)->kind == EXPR_CALL;
    bool is_everywhere = is_done_everywhere(emitter, shared);
    Branch branch = emitter_branch(emitter, is_everywhere ? tree_flag(b, true) : condition);
    bool starts_afresh = emitter->cell->faces_start_afresh && emitter->depth == 1 && shared->kind < MAX_AXES;
    NodeMap known = emitter->known;
    Expr *row = emitter->cell->index[1];
    if (starts_afresh) {
        emitter->known = (NodeMap){.arena = b->arena};
        emitter->cell->index[1] = tree_let(b, "row", TREE_CALL(CALL_HERE, row->type, row));
    }
    VEC_EACH (one, shared->cases) {
        if (one->title && (one == shared->cases.items || one[-1].title != one->title))
            tree_comment(b, one->title);
        // A rule that adds to the value so far takes it from the variable, and not from all earlier cases
        // again.
        NodeId so_far = guard_resolved(emitter, one->otherwise);
        if (starts_afresh || graph_node(emitter->graph, so_far)->op == OP_GUARD)
            emitter_learn(emitter, so_far, tree_let(b, "so_far", one->variable));
        Expr *value = emit(emitter, one->rule);
        tree_assign(b, one->variable,
                    lanes_differ || is_everywhere ? tree_select(condition, value, one->variable) : value);
    }
    emitter_close(emitter, branch);
    emitter->cell->index[1] = row;
    if (starts_afresh) emitter->known = known;
}

static void emit_run(CellEmitter *emitter, const GuardBranch *branches, int count) {
    int kind = branches[0].kind;
    Expr *likely = tree_flag(emitter->builder, true);
    if (kind < MAX_AXES && count > FEW_BRANCHES) likely = near_faces(emitter, kind);
    if (kind == KIND_MASK && emitter->depth == 0 && emitter->near_mask) likely = emitter->near_mask;
    Branch branch = emitter_branch(emitter, likely);
    emitter->depth++;
    Expr *row = emitter->cell->index[1];
    if (emitter->cell->confines_rules && emitter->depth == 1 && kind == KIND_MASK)
        emitter->cell->index[1] = tree_let(emitter->builder, "row", TREE_CALL(CALL_HERE, row->type, row));
    // All the masks first, so that a GPU waits for them once.
    for (int i = 0; i < count && !emitter->cell->frame->on_host; i++) emit(emitter, branches[i].condition);
    for (int i = 0; i < count; i++) emit_branch(emitter, &branches[i]);
    emitter->cell->index[1] = row;
    emitter->depth--;
    emitter_close(emitter, branch);
}

void emitter_settle(CellEmitter *emitter, Expr *variable) {
    if (emitter->cell->settles_loads && variable->type.form == FORM_REAL)
        tree_assign(emitter->builder, variable, TREE_CALL(CALL_SETTLED, variable->type, variable));
}

Expr *rules_may_hold(CellEmitter *emitter) {
    Expr *is_near = tree_any(emitter->near_mask);
    for (int axis = 0; axis < MAX_AXES; axis++) is_near = tree_or(is_near, near_faces(emitter, axis));
    return is_near;
}

static void emit_patches(CellEmitter *emitter, GuardedValue *values, int count) {
    GuardBranches branches = share_branches(emitter, values, count);
    Expr *likely = tree_flag(emitter->builder, true);
    if (emitter->depth == 0 && emitter->near_mask && !emitter->cell->frame->on_host &&
        (branches.count > FEW_BRANCHES_OF_ALL_KINDS || emitter->cell->settles_loads)) {
        likely = rules_may_hold(emitter);
    }
    Branch branch = emitter_branch(emitter, likely);
    for (int first = 0, end = 0; first < branches.count; first = end) {
        while (end < branches.count && branches.items[end].kind == branches.items[first].kind) end++;
        emit_run(emitter, branches.items + first, end - first);
    }
    for (int i = 0; i < count && !is_constant(likely, 1); i++) emitter_settle(emitter, values[i].variable);
    emitter_close(emitter, branch);
}

static GuardedValue start_patch(CellEmitter *emitter, NodeId guard) {
    Builder *b = emitter->builder;
    Expr *plain = emit(emitter, guard_plain(emitter->graph, guard));
    const Node *load = graph_node(emitter->graph, guard_plain(emitter->graph, guard));
    int offset[MAX_AXES] = {load->at[0].offset, load->at[1].offset, load->at[2].offset};
    const char *name =
        load->op != OP_LOAD
            ? "patched"
            : arena_format(b->arena, "%s_patched", frame_read_name(emitter->cell->frame, load->ref, offset));
    GuardedValue guarded = {.variable = tree_var(b, name, tree_lanes(plain))};
    for (NodeId id = guard; graph_node(emitter->graph, id)->op == OP_GUARD;) {
        VEC_PUSH(b->arena, guarded.cases, id);
        id = guard_resolved(emitter, graph_node(emitter->graph, id)->operands[2]);
    }
    return guarded;
}

void emit_guards(CellEmitter *emitter, const NodeId *guards, int count) {
    for (int first = 0; first < count; first += LARGEST_BATCH) {
        int batch = (int)least(count - first, LARGEST_BATCH);
        GuardedValue *values = ARENA_NEW(emitter->builder->arena, GuardedValue, batch);
        for (int i = 0; i < batch; i++) values[i] = start_patch(emitter, guards[first + i]);
        emit_patches(emitter, values, batch);
        for (int i = 0; i < batch; i++) emitter_learn(emitter, guards[first + i], values[i].variable);
    }
}
