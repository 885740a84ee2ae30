// Derives, for kernels with guards on masks, an array that is true in the cells where such a guard may hold.
// Elsewhere a kernel then reads one byte in place of a mask at every offset.
#include "gen/passes/pass.h"

#include <stdlib.h>

typedef struct {
    NodeId value; // what the array holds
    int level, array, kernel;
    NodeList loads;
} Derived;

typedef struct {
    Passes *passes;
    VEC(Derived) derived;
} Deriving;

static bool is_mask_load(const Program *program, const Node *node, int level) {
    return is_stencil_load(program, node) && program->arrays.items[node->ref].level == level;
}

// The loads under the conditions. False if a condition could hold with no load true and away from the faces.
static bool find_mask_loads(Passes *passes, int level, NodeList conditions, NodeList *loads) {
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, conditions.items, conditions.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        if (is_mask_load(passes->program, node, level))
            VEC_PUSH(passes->scratch, *loads, *id);
        else if (node->op != OP_GUARD && node->op != OP_AT_FACE && node->op != OP_OR && node->op != OP_AND &&
                 node->op != OP_CONST)
            return false;
    }
    return true;
}

static NodeList guard_conditions(Passes *passes, const Kernel *kernel) {
    NodeList conditions = {0};
    NodeList nodes = kernel_nodes(passes->graph, kernel, passes->scratch);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        if (node->op == OP_GUARD) VEC_PUSH(passes->scratch, conditions, node->operands[0]);
    }
    return conditions;
}

// If `where` is "not a and not b ..." for masks a, b, ..., adds those to the conditions.
static bool add_excluded_masks(Passes *passes, const Kernel *kernel, NodeList *conditions) {
    if (kernel->where == NO_NODE) return false;
    NodeList pending = {0}, excluded = {0};
    VEC_PUSH(passes->scratch, pending, kernel->where);
    while (pending.count) {
        const Node *node = graph_node(passes->graph, pending.items[--pending.count]);
        if (node->op != OP_NOT && node->op != OP_AND) return false;
        if (node->op == OP_NOT) VEC_PUSH(passes->scratch, excluded, node->operands[0]);
        for (int i = 0; i < 2 && node->op == OP_AND; i++)
            VEC_PUSH(passes->scratch, pending, node->operands[i]);
    }
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, excluded.items, excluded.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        if (node->op != OP_OR && node->op != OP_AND && !is_mask_load(passes->program, node, kernel->level))
            return false;
    }
    VEC_EACH (id, excluded) VEC_PUSH(passes->scratch, *conditions, *id);
    return true;
}

// The load, but false beyond a face. The kernel's own guards may count on its box or on one another.
static NodeId false_beyond_faces(Passes *passes, NodeId load) {
    Graph *graph = passes->graph;
    NodeId guarded = load;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int offset = graph_node(graph, load)->at[axis].offset;
        for (int distance = 0; distance < abs(offset) && !passes->program->grid.periodic[axis]; distance++) {
            Node face = {
                .op = OP_AT_FACE, .type = TYPE_TRUTH, .axis = axis, .ref = distance, .high = offset > 0};
            guarded = graph_guard(graph, graph_intern(graph, face), graph_truth(graph, false), guarded,
                                  "a mask is false beyond a face");
        }
    }
    return guarded;
}

static NodeId any_of(Passes *passes, NodeList loads) {
    NodeId any = graph_truth(passes->graph, false);
    VEC_EACH (load, loads) any = binary(passes->graph, OP_OR, any, false_beyond_faces(passes, *load));
    return any;
}

static int add_derived(Deriving *deriving, Derived derived, int site) {
    Passes *passes = deriving->passes;
    Program *program = passes->program;
    int number = deriving->derived.count;
    // Users of standalone output know the array by this name.
    const char *name = number ? arena_format(passes->arena, "rough%d", number + 1) : "rough";
    Array array = {name, STORAGE_TRUTH, derived.level, (1U << program->grid.dims) - 1, .field = -1};
    derived.array = program->arrays.count;
    VEC_PUSH(passes->arena, program->arrays, array);
    // It has no reals, and every device has f32.
    Kernel builder = {arena_format(passes->arena, "mark_%s", name), site, derived.level,
                      .precision = PRECISION_F32};
    derived.kernel = add_kernel(passes, builder, derived.array, derived.value);
    VEC_PUSH(passes->scratch, deriving->derived, derived);
    return derived.array;
}

// A reduction runs too seldom to be worth an array of its own. Gives -1 if there is none.
static int array_for(Deriving *deriving, const Kernel *kernel, NodeList loads) {
    Derived wanted = {any_of(deriving->passes, loads), kernel->level, .loads = loads};
    VEC_EACH (derived, deriving->derived)
        if (derived->value == wanted.value && derived->level == wanted.level) return derived->array;
    return kernel->reductions.count ? -1 : add_derived(deriving, wanted, kernel->site);
}

static void set_near_mask(Deriving *deriving, int number) {
    Passes *passes = deriving->passes;
    Kernel kernel = passes->program->kernels.items[number];
    NodeList conditions = guard_conditions(passes, &kernel), guarding = {0}, loads = {0};
    bool only_masks = find_mask_loads(passes, kernel.level, conditions, &guarding);
    if (only_masks && guarding.count == 0) return;
    // An earlier part covers a halo, in which a rank has the masks but not the array.
    if (only_masks && kernel_stays_on_chip(passes->program, &kernel) &&
        kernel_completed_by(passes->program, number) < 0) {
        passes->program->kernels.items[number].near_mask = any_of(passes, guarding);
        return;
    }
    if (kernel_stays_on_chip(passes->program, &kernel)) {
        const Kernel *whole = &passes->program->kernels.items[kernel.part_of - 1];
        passes->program->kernels.items[number].near_mask = whole->near_mask;
        passes->program->kernels.items[number].near_mask_covers_where = whole->near_mask_covers_where;
        return;
    }
    int array = -1;
    if (only_masks && !kernel.sweep.direction) {
        kernel.near_mask_covers_where = add_excluded_masks(passes, &kernel, &conditions);
        find_mask_loads(passes, kernel.level, conditions, &loads);
        array = array_for(deriving, &kernel, loads);
    }
    kernel.near_mask = array < 0 ? graph_truth(passes->graph, true) : load_centre(passes->program, array);
    kernel.near_mask_covers_where &= array >= 0;
    passes->program->kernels.items[number] = kernel;
}

static bool makes_stale(const Program *program, const Action *action, const Derived *derived) {
    VEC_EACH (load, derived->loads) {
        int array = graph_node(&program->graph, *load)->ref;
        if (action_stores(program, action, array) ||
            (action->kind == ACTION_LOAD && program->arrays.items[array].field == action->field))
            return true;
    }
    return false;
}

static int reach_of(const Graph *graph, const Derived *derived) {
    int reach = 0;
    VEC_EACH (load, derived->loads)
        for (int axis = 0; axis < MAX_AXES; axis++)
            raise_to(&reach, abs(graph_node(graph, *load)->at[axis].offset));
    return reach;
}

// The kernel that brings the array up to date. After a write to a box, as when a body moves, it keeps to
// that.
static int builder_after(Passes *passes, const Action *action, const Derived *derived) {
    if (action->kind != ACTION_STAGE || passes->is_standalone) return derived->kernel;
    const Program *program = passes->program;
    const Kernel *writer = &program->kernels.items[action->kernel];
    unsigned axes = program->arrays.items[writer->stores.items[0].array].axes;
    if (!kernel_has_any_box(writer) || axes != program->arrays.items[derived->array].axes)
        return derived->kernel;
    Kernel builder = program->kernels.items[derived->kernel];
    builder = (Kernel){builder.name, builder.site, builder.level, .precision = builder.precision};
    NodeId reach = graph_real(passes->graph, reach_of(passes->graph, derived));
    for (int axis = 0; axis < program->grid.dims; axis++)
        if (writer->low[axis] && writer->high[axis])
            set_box_along(passes, &builder, axis, binary(passes->graph, OP_SUB, writer->low[axis], reach),
                          binary(passes->graph, OP_ADD, writer->high[axis], reach));
    return add_kernel(passes, builder, derived->array, derived->value);
}

static void launch_after_writes(const Deriving *deriving) {
    const Program *program = deriving->passes->program;
    ACTION_EACH (action, program->root)
        for (int i = deriving->derived.count - 1; i >= 0; i--)
            if (makes_stale(program, action, &deriving->derived.items[i]))
                add_stage_after(deriving->passes, action,
                                builder_after(deriving->passes, action, &deriving->derived.items[i]));
}

static void add_routine(const Deriving *deriving) {
    Program *program = deriving->passes->program;
    Action *body = program_add_action(program, NULL, NULL, (Action){.kind = ACTION_BLOCK});
    VEC_EACH (derived, deriving->derived)
        program_add_action(
            program, body, NULL,
            (Action){ACTION_STAGE, program->kernels.items[derived->kernel].site, .kernel = derived->kernel});
    program_add_routine(program, "derive", ROUTINE_DERIVE, body);
}

void derive_near_mask(Passes *passes) {
    Deriving deriving = {.passes = passes};
    int count = passes->program->kernels.count;
    for (int i = 0; i < count; i++)
        if (passes->program->kernels.items[i].reductions.count == 0) set_near_mask(&deriving, i);
    for (int i = 0; i < count; i++)
        if (passes->program->kernels.items[i].reductions.count > 0) set_near_mask(&deriving, i);
    if (deriving.derived.count == 0) return;
    launch_after_writes(&deriving);
    add_routine(&deriving);
}
