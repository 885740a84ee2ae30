#include "gen/evaluate/reads/averages.h"

#include "core/base/integer.h"
#include "gen/evaluate/reads/levels.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"

// Averaging fine ghosts takes code for each one, so it ends where a cell has more than 2^6 beneath it.
enum { MOST_GHOST_HALVINGS = 6 };

static const Array *array_at(const Evaluator *ev, int array) {
    return &ev->program->arrays.items[array];
}

// How often the level is halved along the axis, beyond the array's own.
static int halvings_from(const Evaluator *ev, int array, int level, int axis) {
    const Level *levels = ev->program->levels.items;
    if (!(array_at(ev, array)->axes >> axis & 1)) return 0;
    return levels[level].halvings[axis] - levels[array_at(ev, array)->level].halvings[axis];
}

static int halvings_beneath(const Evaluator *ev, int averages) {
    int source = ev->arrays.items[averages].model, count = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        count += halvings_from(ev, source, array_at(ev, averages)->level, axis);
    return count;
}

// Steps back from `level` towards the array's, along the axes that are halved at least `threshold` times.
// The axes that the array lacks are as on its own level.
static int level_towards(Evaluator *ev, int array, int level, int threshold) {
    Level result = ev->program->levels.items[array_at(ev, array)->level];
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int count = halvings_from(ev, array, level, axis);
        result.halvings[axis] += count - (count >= threshold);
    }
    return level_with(ev, result.halvings);
}

static int add_averages(Evaluator *ev, int source, int level) {
    Field field = ev->program->fields.items[source];
    const Array *first = array_at(ev, field.first_array);
    FieldLayout layout = {arena_format(ev->arena, "%s_mean", field.name),
                          FIELD_SCRATCH,
                          value_shape(ev, ev->fields.items[source]->value, "a field"),
                          first->storage == STORAGE_F64 ? STORAGE_F64 : STORAGE_F32,
                          level,
                          first->axes};
    int added = field_add(ev, layout);
    for (int i = 0; i < field.components; i++) {
        int array = ev->program->fields.items[added].first_array + i;
        array_take_after(ev, array, field.first_array + i);
        ev->arrays.items[array].holds_averages = true;
    }
    VEC_PUSH(ev->arena, ev->fields.items[source]->averages, ev->program->fields.items[added].first_array);
    return ev->program->fields.items[added].first_array;
}

int averages_on(Evaluator *ev, int array, int level) {
    int source = array_at(ev, array)->field, component = array - field_of_array(ev, array)->first_array;
    level = level_towards(ev, array, level, INT32_MAX);
    if (level == array_at(ev, array)->level) return array;
    VEC_EACH (first, ev->fields.items[source]->averages)
        if (array_at(ev, *first)->level == level) return *first + component;
    return add_averages(ev, source, level) + component;
}

// ---- Ghosts

static bool mirrors_field(const Evaluator *ev, NodeId formula, const Wall *wall, int depth) {
    const Deferred *shift = formula_deferred(ev, formula);
    if (!shift || shift->kind != DEFERRED_SHIFT) return false;
    int across = wall->side == SIDE_LOW ? 2 * depth - 1 : 1 - 2 * depth;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (shift->offset[axis] != (axis == wall->axis ? across : 0)) return false;
    return formula_node(ev, formula_node(ev, formula)->operands[0])->op == OP_LOAD;
}

// The rule with its mirror images put back, if it is linear in those and holds nothing else but params and
// constants. Otherwise NO_NODE.
static NodeId unmirrored(Evaluator *ev, int array, const Wall *wall, int depth) {
    NodeId rule = rule_formula(ev, array, wall, depth);
    NodeList parts = formula_parts(ev, &rule, 1);
    NodeMap images = {.arena = ev->arena};
    VEC_EACH (part, parts) {
        Node node = *formula_node(ev, *part);
        NodeId a = node_map_get(&images, node.operands[0]), b = node_map_get(&images, node.operands[1]);
        bool scales =
            node.op == OP_MUL && !(formula_summary(ev, a).cell_wise && formula_summary(ev, b).cell_wise);
        if (node.op == OP_CONST || node.op == OP_SLOT)
            node_map_set(&images, *part, *part);
        else if (mirrors_field(ev, *part, wall, depth))
            node_map_set(&images, *part, node.operands[0]);
        else if (a && (node.op == OP_NEG || (b && (node.op == OP_ADD || node.op == OP_SUB || scales))))
            node_map_set(&images, *part, formula_op(ev, node.op, a, b));
    }
    return node_map_get(&images, rule);
}

// After an uneven halving, a coarse ghost does not hold a whole number of fine ones.
static bool is_uneven(const Evaluator *ev, int averages) {
    const Level *level = &ev->program->levels.items[array_at(ev, averages)->level];
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int count = halvings_from(ev, ev->arrays.items[averages].model, array_at(ev, averages)->level, axis);
        if (uneven_halvings(ev, axis, level->halvings[axis] - count, level->halvings[axis])) return true;
    }
    return false;
}

// A rule that is the same linear function of mirror images at every depth gives the same either way.
bool averages_take_rule(Evaluator *ev, int averages, const Wall *wall, int depth) {
    if (halvings_beneath(ev, averages) > MOST_GHOST_HALVINGS || is_uneven(ev, averages)) return true;
    int source = ev->arrays.items[averages].model;
    NodeId first = wall ? unmirrored(ev, source, wall, 1) : NO_NODE;
    if (!first) return false;
    int deepest = depth << halvings_from(ev, source, array_at(ev, averages)->level, wall->axis);
    for (int fine = 2; fine <= deepest; fine++)
        if (unmirrored(ev, source, wall, fine) != first) return false;
    return true;
}

// ---- Keeping them up to date

static NodeId read_child(Resolver *r, int array, const Place *place) {
    NodeId load = plain_load(r, array, place);
    return graph_node(r->graph, load)->type == TYPE_TRUTH ? resolved_op(r, OP_TO_REAL, load, NO_NODE) : load;
}

// The kernel that works these averages out from the next finer ones.
static int add_averaging_kernel(Evaluator *ev, int averages) {
    Array target = *array_at(ev, averages);
    int source = ev->arrays.items[averages].model, deepest = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        raise_to(&deepest, halvings_from(ev, source, target.level, axis));
    int finer = averages_on(ev, source, level_towards(ev, source, target.level, deepest));
    unsigned halved = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        halved |= (unsigned)halvings_from(ev, finer, target.level, axis) << axis;

    Resolver *r = resolver_new(ev);
    Place place = place_on_level(ev, target.level);
    Kernel kernel = {.name = arena_format(ev->arena, "set_%s", target.name),
                     .site = field_of_array(ev, averages)->site,
                     .level = target.level,
                     .precision = target.storage == STORAGE_F64 ? PRECISION_F64 : PRECISION_F32};
    VEC_PUSH(ev->arena, kernel.stores,
             (Store){.array = averages, .value = average_children(r, read_child, finer, &place, halved)});
    kernel_set_box(r, &kernel, &(Update){0}, target.axes);
    return kernel_add(ev, kernel);
}

// How the plan uses one array of averages and its source. The lists are by instruction.
typedef struct {
    int *writes_before;
    int *needed_until;  // 1 + the last of the instructions from this one on that count as one reader, or 0
    bool *may_be_stale; // a jump may arrive here with the averages stale
} Usage;

typedef VEC(NodeMap) KernelReads; // by kernel: 1 + each array that it reads

static void note_reads(Evaluator *ev, KernelReads *reads) {
    const Program *program = ev->program;
    while (reads->count < program->kernels.count) {
        NodeList roots = kernel_roots(&program->kernels.items[reads->count], ev->arena);
        NodeList nodes = graph_reachable(&program->graph, ev->arena, roots.items, roots.count);
        NodeMap arrays = {.arena = ev->arena};
        VEC_EACH (id, nodes)
            if (graph_node(&program->graph, *id)->op == OP_LOAD)
                node_map_set(&arrays, graph_node(&program->graph, *id)->ref + 1, 1);
        VEC_PUSH(ev->arena, *reads, arrays);
    }
}

// A loop that leaves the source alone counts as one reader, so that the launch goes before it.
static Usage find_usage(Evaluator *ev, const KernelReads *reads, int averages) {
    const Instruction *plan = ev->program->instructions.items;
    int count = ev->program->instructions.count, *readers_before = ARENA_NEW(ev->arena, int, count + 1);
    Usage usage = {ARENA_NEW(ev->arena, int, count + 1), ARENA_NEW(ev->arena, int, count),
                   ARENA_NEW(ev->arena, bool, count + 1)};
    spend(ev, count / 4);
    for (int i = 0; i < count; i++) {
        bool is_reader =
            plan[i].kind == INSTRUCTION_LAUNCH && node_map_get(&reads->items[plan[i].ref], averages + 1);
        readers_before[i + 1] = readers_before[i] + is_reader;
        usage.writes_before[i + 1] =
            usage.writes_before[i] +
            instruction_stores(ev->program, &plan[i], ev->arrays.items[averages].model);
        if (is_reader) usage.needed_until[i] = i + 1;
        if (!instruction_jumps(plan[i].kind) || plan[i].target > i) continue;
        int start = plan[i].target - (plan[i].kind == INSTRUCTION_END_REPEAT);
        if (usage.writes_before[i] > usage.writes_before[start])
            usage.may_be_stale[plan[i].target] = true;
        else if (readers_before[i] > readers_before[start])
            usage.needed_until[start] = i + 1;
    }
    return usage;
}

// They are stale when a routine starts, since anyone may have set the source by then.
static Insertions find_refreshes(Evaluator *ev, Usage usage) {
    const Instruction *plan = ev->program->instructions.items;
    Insertions refreshes = {0};
    bool is_fresh = false;
    for (int i = 0; i < ev->program->instructions.count; i++) {
        is_fresh &= !usage.may_be_stale[i];
        if (usage.needed_until[i] && !is_fresh) {
            Instruction launch = {.kind = INSTRUCTION_LAUNCH, .site = plan[i].site};
            VEC_PUSH(ev->arena, refreshes, (Insertion){launch, i, i, usage.needed_until[i]});
            is_fresh = true;
        }
        is_fresh &=
            usage.writes_before[i + 1] == usage.writes_before[i] && plan[i].kind != INSTRUCTION_RETURN;
        if (instruction_jumps(plan[i].kind) && !is_fresh) usage.may_be_stale[plan[i].target] = true;
    }
    return refreshes;
}

// A run that resumes from a checkpoint may be past the launches that it counts on.
static void add_derive_routine(Evaluator *ev, Insertions coarsest_first) {
    int first = begin_routine(ev);
    for (int i = coarsest_first.count - 1; i >= 0; i--) plan_add(ev, coarsest_first.items[i].instruction);
    end_routine(ev, ROUTINE_DERIVE, "averages", first);
}

// The coarsest come first, as their launches are among the readers of the finer ones.
void averages_refresh(Evaluator *ev) {
    KernelReads reads = {0};
    Insertions one_of_each = {0};
    int deepest = 0;
    for (int array = 0; array < ev->arrays.count; array++)
        if (ev->arrays.items[array].holds_averages) raise_to(&deepest, halvings_beneath(ev, array));
    for (int depth = deepest; depth > 0; depth--) {
        for (int array = 0; array < ev->arrays.count; array++) {
            if (!ev->arrays.items[array].holds_averages || halvings_beneath(ev, array) != depth) continue;
            note_reads(ev, &reads);
            Insertions refreshes = find_refreshes(ev, find_usage(ev, &reads, array));
            if (!refreshes.count) continue;
            int kernel = add_averaging_kernel(ev, array);
            VEC_EACH (refresh, refreshes) refresh->instruction.ref = kernel;
            VEC_PUSH(ev->arena, one_of_each, refreshes.items[0]);
            program_insert(ev->program, refreshes);
        }
    }
    if (one_of_each.count) add_derive_routine(ev, one_of_each);
}
