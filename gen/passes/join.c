// Joins kernels that follow one another, where the second reads what the first stores only in its own cell.
//
// The *joint* kernel has the stores of both, and the second's loads of the first's targets are replaced by
// their values. No operation changes, so the bits stay. `a = f(u); s += a` becomes `a, s = f(u), s + f(u)`.
// If only one of the two leaves a mask out, its stores become guards that keep the old value there.
//
// A joint of two stores takes their place. One whose second kernel is a reduction has to visit the cells in
// the order of the sum, which may be slower, so it is only offered to the plans; see Kernel.joins.
#include "gen/passes/touches.h"

#include <math.h>
#include <string.h>

// The wait for a larger kernel to compile, and its registers, would cost more than joining gains.
enum { MOST_NODES = 2500, MOST_JOINED = 8 };
// Any device takes so many parameters, beside the sizes. An array may count twice, for where it starts.
enum { MOST_PARAMETERS = 112 };
// Of the bytes that the two move apart.
static const double least_saving = 0.1;

typedef struct {
    int members[MOST_JOINED + 1]; // 1 + each kernel's number, and then zeros
    int kernel;
} KnownJoint;

typedef struct {
    Passes *passes;
    VEC(KnownJoint) known;
} Joiner;

typedef struct {
    Passes *passes;
    const Kernel *second;
    Kernel *joint; // so far with the first's stores
} Joining;

// ---- Whether two kernels can be joined

static int bytes_moved(const Program *program, int array, int how) {
    return (!!(how & IS_READ) + !!(how & IS_STORED)) * storage_bytes(program->arrays.items[array].storage);
}

// The second buffers that a kernel takes: one for each target that it shifts, unless it hands that one's old
// values to another target which it does not shift.
static int spares_needed(Passes *passes, const Kernel *kernel, const Touches *touches) {
    int spares = 0;
    VEC_EACH (store, kernel->stores) {
        bool needs_one = use_of(touches, store->array) & IS_READ_OFF_CENTRE;
        for (int i = 0; needs_one && kernel->where == NO_NODE && i < kernel->stores.count; i++) {
            const Store *heir = &kernel->stores.items[i];
            needs_one = heir->value != load_centre(passes->program, store->array) ||
                        use_of(touches, heir->array) & IS_READ_OFF_CENTRE;
        }
        spares += needs_one;
    }
    return spares;
}

// A run that fits the memory without joints must fit with them.
static bool joint_fits(Passes *passes, const Kernel *joint, const Kernel *first, const Kernel *second) {
    Touches before = touches_of(passes, first), after = touches_of(passes, second),
            both = touches_of(passes, joint);
    int spares = spares_needed(passes, joint, &both);
    return 2 * (both.arrays.count + spares) + joint->arguments.count <= MOST_PARAMETERS &&
           (spares <= spares_needed(passes, first, &before) ||
            spares <= spares_needed(passes, second, &after));
}

static bool arrays_allow(Passes *passes, const Kernel *first, const Kernel *second) {
    const Program *program = passes->program;
    Touches before = touches_of(passes, first), after = touches_of(passes, second);
    Storage exact = first->precision == PRECISION_F32 ? STORAGE_F32 : STORAGE_F64;
    int bytes = 0, saved = 0, overwritten = 0;
    VEC_EACH (array, before.arrays) bytes += bytes_moved(program, *array, use_of(&before, *array));
    VEC_EACH (array, after.arrays) {
        int earlier = use_of(&before, *array), later = use_of(&after, *array);
        bool is_handed_on = earlier & IS_STORED && later & IS_READ;
        if (is_handed_on && (later & IS_READ_OFF_CENTRE || program->arrays.items[*array].storage != exact))
            return false;
        overwritten += earlier & IS_STORED && later == IS_STORED;
        bytes += bytes_moved(program, *array, later);
        saved += bytes_moved(program, *array, later & (earlier ? earlier | IS_READ : 0));
    }
    // Operations on a constant alone would have to be folded.
    VEC_EACH (store, first->stores)
        if (is_scalar(passes->graph, store->value) && use_of(&after, store->array) & IS_READ) return false;
    // A kernel whose results are all overwritten is better dropped.
    return overwritten < first->stores.count && before.nodes + after.nodes <= MOST_NODES &&
           saved >= least_saving * bytes;
}

// The mask whose cells a kernel's stores leave out, if its `where` is just that; else NO_NODE.
static NodeId mask_left_out(const Program *program, const Kernel *kernel) {
    const Node *where = graph_node(&program->graph, kernel->where);
    bool is_mask =
        where->op == OP_NOT && is_centre_load(program, graph_node(&program->graph, where->operands[0]));
    return is_mask ? where->operands[0] : NO_NODE;
}

bool kernel_can_be_joined(const Program *program, const Kernel *kernel) {
    if (kernel->parts.count) return false;
    VEC_EACH (store, kernel->stores) {
        const Array *target = &program->arrays.items[store->array];
        if (target->storage == STORAGE_TRUTH || target->axes != (1U << program->grid.dims) - 1 ||
            program->fields.items[target->field].role == FIELD_TEMPORARY)
            return false;
    }
    return !kernel_has_any_box(kernel) && !kernel->kept_axes && !kernel->sweep.direction &&
           (kernel->reductions.count || kernel->where == NO_NODE || mask_left_out(program, kernel));
}

// ---- Making the joint

static Store *store_of(const Kernel *kernel, int array) {
    VEC_EACH (store, kernel->stores)
        if (store->array == array) return store;
    return NULL;
}

// Nothing is folded, so that every operation stays as it is.
static NodeId take_over(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    const Joining *joining = context;
    Node node = *graph_node(joining->passes->graph, id);
    if (node.op == OP_ARGUMENT) {
        Argument argument = joining->second->arguments.items[node.ref];
        return kernel_argument(joining->passes, joining->joint, argument.kind, argument.scalar);
    }
    if (node.op == OP_LOAD && store_of(joining->joint, node.ref))
        return store_of(joining->joint, node.ref)->value;
    for (int i = 0; i < MAX_OPERANDS; i++) node.operands[i] = operands[i];
    return graph_intern(joining->passes->graph, node);
}

static Kernel copy_of(Passes *passes, const Kernel *kernel) {
    Kernel copy = {kernel->name, kernel->site, kernel->level, kernel->precision, .where = kernel->where};
    VEC_EACH (store, kernel->stores) VEC_PUSH(passes->arena, copy.stores, *store);
    VEC_EACH (reduction, kernel->reductions) VEC_PUSH(passes->arena, copy.reductions, *reduction);
    VEC_EACH (argument, kernel->arguments) VEC_PUSH(passes->arena, copy.arguments, *argument);
    return copy;
}

static void move_where_into_values(Passes *passes, Kernel *kernel) {
    if (kernel->where == NO_NODE) return;
    NodeId mask = mask_left_out(passes->program, kernel);
    VEC_EACH (store, kernel->stores)
        store->value = graph_guard(passes->graph, mask, load_centre(passes->program, store->array),
                                   store->value, "a cell that is left out keeps its value");
    VEC_EACH (reduction, kernel->reductions) {
        double neutral = reduction->kind == REDUCE_SUM   ? 0
                         : reduction->kind == REDUCE_MIN ? INFINITY
                                                         : -INFINITY;
        NodeId otherwise = graph_const(passes->graph, TYPE_REAL, number_from_double(neutral));
        reduction->value =
            graph_intern(passes->graph, (Node){OP_SELECT, TYPE_REAL,
                                               .operands = {kernel->where, reduction->value, otherwise}});
    }
    kernel->where = NO_NODE;
}

static Kernel joint_of(Passes *passes, const Kernel *first, const Kernel *second) {
    Kernel joint = copy_of(passes, first), later = copy_of(passes, second);
    const char *joined = strstr(first->name, "_and_"); // so that names stay short
    joint.name =
        joined ? arena_format(passes->arena, "%.*s_and_others", (int)(joined - first->name), first->name)
               : arena_format(passes->arena, "%s_and_%s", first->name, second->name);
    if (first->where != second->where || second->reductions.count) {
        move_where_into_values(passes, &joint);
        move_where_into_values(passes, &later);
    }
    rewrite_kernel(passes, &later, take_over, &(Joining){passes, second, &joint});
    VEC_EACH (store, later.stores) {
        if (!store_of(&joint, store->array)) VEC_PUSH(passes->arena, joint.stores, *store);
        store_of(&joint, store->array)->value = store->value;
    }
    joint.reductions = later.reductions;
    return joint;
}

static bool join(Passes *passes, const Kernel *first, const Kernel *second, Kernel *joint) {
    if (!first->stores.count || first->level != second->level || first->precision != second->precision ||
        !kernel_can_be_joined(passes->program, first) || !kernel_can_be_joined(passes->program, second) ||
        !arrays_allow(passes, first, second))
        return false;
    *joint = joint_of(passes, first, second);
    return joint_fits(passes, joint, first, second);
}

bool kernels_can_join(Passes *passes, const Kernel *first, const Kernel *second) {
    return join(passes, first, second, &(Kernel){0});
}

// Gives its number. The same kernels may follow one another in many places.
static int add_joint(Joiner *joiner, KnownJoint made, Kernel joint) {
    VEC_EACH (known, joiner->known)
        if (memcmp(known->members, made.members, sizeof made.members) == 0) return known->kernel;
    made.kernel = joiner->passes->program->kernels.count;
    VEC_PUSH(joiner->passes->arena, joiner->passes->program->kernels, joint);
    VEC_PUSH(joiner->passes->scratch, joiner->known, made);
    return made.kernel;
}

// ---- Finding the pairs

// The next stage in line, if it could as well run right after this one; else NULL.
static Action *follower_of(Passes *passes, const Action *stage) {
    NodeMap assigned = {.arena = passes->scratch};
    Action *next = action_next_in_line(stage);
    for (; next && (next->kind == ACTION_STEP || next->kind == ACTION_ASSIGN);
         next = action_next_in_line(next))
        VEC_EACH (assignment, next->assignments) node_map_set(&assigned, assignment->slot + 1, 1);
    if (!next || next->kind != ACTION_STAGE) return NULL;
    const Kernel *kernel = &passes->program->kernels.items[next->kernel];
    if (kernel->reductions.count && assigned.count) return NULL;
    NodeList scalars = kernel_scalars(passes->program, kernel, passes->scratch);
    VEC_EACH (id, scalars) {
        const Node *node = graph_node(passes->graph, *id);
        if (node->op == OP_SLOT && node_map_get(&assigned, node->ref + 1)) return NULL;
    }
    return next;
}

// Returns how many stages it has taken in.
static int join_followers(Joiner *joiner, Action *stage) {
    Passes *passes = joiner->passes;
    const Program *program = passes->program;
    KnownJoint made = {.members = {1 + stage->kernel}};
    Kernel so_far = program->kernels.items[stage->kernel], joint;
    int count = 1;
    Action *next;
    bool joins;
    while ((joins = (next = follower_of(passes, stage)) &&
                    join(passes, &so_far, &program->kernels.items[next->kernel], &joint)) &&
           !joint.reductions.count && count < MOST_JOINED) {
        so_far = joint;
        made.members[count++] = 1 + next->kernel;
        action_unlink(next);
    }
    if (count > 1) stage->kernel = add_joint(joiner, made, so_far);
    if (joins && joint.reductions.count) {
        made.members[count] = 1 + next->kernel;
        VEC_PUSH(passes->arena, joint.joins, stage->kernel);
        VEC_PUSH(passes->arena, joint.joins, next->kernel);
        add_joint(joiner, made, joint);
    }
    return count - 1;
}

void join_kernels(Passes *passes) {
    if (passes->is_standalone) return;
    Joiner joiner = {.passes = passes};
    StageList stages = repeated_stages(passes->scratch, passes->program);
    for (int i = 0; i < stages.count; i++) i += join_followers(&joiner, stages.items[i]);
}
