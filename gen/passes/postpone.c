// Puts a store off until a later kernel that loads the same arrays anyway, for join.c to take it in.
//
// In conjugate gradients only the update of `u` makes the second kernel load `p`, so that moves to the third:
//
//     u, r = u + alpha * p, r - alpha * Ap          r = r - alpha * Ap
//     rr = inner(r, r)                              rr = inner(r, r)
//     p = r + beta * p                              u, p = u + alpha * p, r + beta * p
//
// It passes only stages and assignments, at which no one can look at a field.
#include "gen/passes/touches.h"

// This bounds the time to compile.
enum { FARTHEST = 8 };

typedef struct {
    Passes *passes;
    Kernel now, later; // the stores that stay, and those of one field
    Touches of_now, of_later;
    NodeMap slots; // by 1 + each that its arguments come from
} Postponement;

typedef struct {
    int whole, field, now;
} Halves;

typedef VEC(Halves) KnownHalves;

static Postponement take_field_out(Passes *passes, const Kernel *kernel, int field) {
    const Program *program = passes->program;
    Kernel empty = {kernel->name, kernel->site, kernel->level, kernel->precision,
                    .arguments = kernel->arguments};
    Postponement made = {passes, empty, empty, .slots.arena = passes->scratch};
    VEC_EACH (store, kernel->stores) {
        Kernel *part = program->arrays.items[store->array].field == field ? &made.later : &made.now;
        VEC_PUSH(passes->arena, part->stores, *store);
    }
    made.of_now = touches_of(passes, &made.now);
    made.of_later = touches_of(passes, &made.later);
    NodeList scalars = kernel_scalars(program, kernel, passes->scratch);
    VEC_EACH (id, scalars)
        if (graph_node(passes->graph, *id)->op == OP_SLOT)
            node_map_set(&made.slots, graph_node(passes->graph, *id)->ref + 1, 1);
    return made;
}

static bool changes_inputs(const Postponement *postponed, const Kernel *kernel) {
    VEC_EACH (store, kernel->stores)
        if (use_of(&postponed->of_later, store->array) & IS_READ) return true;
    return false;
}

static bool may_pass(const Postponement *postponed, const Action *action) {
    VEC_EACH (assignment, action->assignments)
        if (node_map_get(&postponed->slots, assignment->slot + 1)) return false;
    if (action->kind != ACTION_STAGE) return action->kind == ACTION_ASSIGN;
    const Kernel *kernel = &postponed->passes->program->kernels.items[action->kernel];
    if (kernel->kept_axes || kernel->points.count || changes_inputs(postponed, kernel)) return false;
    VEC_EACH (reduction, kernel->reductions)
        if (node_map_get(&postponed->slots, reduction->target + 1)) return false;
    Touches touches = touches_of(postponed->passes, kernel);
    VEC_EACH (store, postponed->later.stores)
        if (use_of(&touches, store->array)) return false;
    return true;
}

// The bytes that the store loads, and a kernel with these arrays does not.
static int bytes_added(const Postponement *postponed, const Touches *beside) {
    const Program *program = postponed->passes->program;
    int bytes = 0;
    VEC_EACH (array, postponed->of_later.arrays)
        if (use_of(&postponed->of_later, *array) & ~use_of(beside, *array) & IS_READ)
            bytes += storage_bytes(program->arrays.items[*array].storage);
    return bytes;
}

// The stage that had better do the store; NULL if there is none.
static Action *better_stage(const Postponement *postponed, const Action *stage) {
    Passes *passes = postponed->passes;
    if (postponed->now.stores.count == 0 || changes_inputs(postponed, &postponed->now)) return NULL;
    Action *next = action_next_in_line(stage);
    for (int passed = 0; next && passed < FARTHEST; passed++, next = action_next_in_line(next)) {
        const Kernel *kernel = &passes->program->kernels.items[next->kernel];
        if (next->kind == ACTION_STAGE && kernel->stores.count) {
            Touches touches = touches_of(passes, kernel);
            if (bytes_added(postponed, &touches) < bytes_added(postponed, &postponed->of_now) &&
                kernels_can_join(passes, &postponed->later, kernel))
                return next;
        }
        if (!may_pass(postponed, next)) break;
    }
    return NULL;
}

static void add_named(Passes *passes, Kernel kernel, const char *ending) {
    kernel.name = arena_format(passes->arena, "%s_%s", kernel.name, ending);
    kernel.arguments.capacity = kernel.arguments.count; // so that any more go to a list of its own
    VEC_PUSH(passes->arena, passes->program->kernels, kernel);
}

// Gives the number of the kernel that stays, which the other follows. A proc is inlined in many places.
static int add_halves(const Postponement *postponed, Halves halves, KnownHalves *known) {
    Passes *passes = postponed->passes;
    VEC_EACH (other, *known)
        if (other->whole == halves.whole && other->field == halves.field) return other->now;
    halves.now = passes->program->kernels.count;
    VEC_PUSH(passes->scratch, *known, halves);
    add_named(passes, postponed->now, "now");
    add_named(passes, postponed->later, "later");
    return halves.now;
}

static void postpone_in_stage(Passes *passes, Action *stage, KnownHalves *known) {
    Program *program = passes->program;
    Kernel kernel = program->kernels.items[stage->kernel];
    if (kernel.where != NO_NODE || !kernel_can_be_joined(program, &kernel)) return;
    int tried = -1;
    VEC_EACH (store, kernel.stores) {
        if (program->arrays.items[store->array].field == tried) continue;
        tried = program->arrays.items[store->array].field;
        Postponement postponed = take_field_out(passes, &kernel, tried);
        Action *taker = better_stage(&postponed, stage);
        if (!taker) continue;
        stage->kernel = add_halves(&postponed, (Halves){stage->kernel, .field = tried}, known);
        program_add_action(program, taker->parent, taker,
                           (Action){ACTION_STAGE, stage->site, .kernel = stage->kernel + 1});
        return;
    }
}

void postpone_stores(Passes *passes) {
    if (passes->is_standalone) return;
    StageList stages = repeated_stages(passes->scratch, passes->program);
    KnownHalves known = {0};
    VEC_EACH (stage, stages) postpone_in_stage(passes, *stage, &known);
}
