// Fills in the frame of each gradient: copies the block as its replay, and reverses that run by run.
//
// A *run* is some leaves in a row. Its reverse has theirs from last to first, each after recalling what it
// reads of the spec's own variables; the replay keeps just that. Control flow needs no reverse, since each
// run leaves its mark on the tape. Only a counted loop whose rounds keep nothing is reversed as a loop, so
// that its steps can be fused.
//
// An adjoint that is not active holds anything, and its first term overwrites it. But past a branch the
// reverse can't know which way it came from. A variable that is active on only one of the ways is therefore
// *tidy*: between runs, its adjoint is zero whenever it is not active.
#include "gen/gradient/gradient.h"

#include "gen/gradient/reversal.h"

typedef struct {
    Reversal *reversal;
    Gradient *gradient;
    ReplayFlow flow;
    int *plain_of;         // by kernel: a gather's copy for one point
    Action **copies;       // by the number of an action of the first pass
    VEC(MarkedLoop) loops; // all of them
    VariableSet written, tidy;
    VEC(Action *) reverses; // by mark, less 1
} BlockReversal;

static Action *add_to(const BlockReversal *block, Action *parent, Action *before, Action action) {
    if (!action.site) action.site = block->gradient->site;
    return program_add_action(block->reversal->program, parent, before, action);
}

static Action *add_order(const BlockReversal *block, Action *parent, Action *before, TapeOrder order) {
    TapeOrder *own = ARENA_NEW(block->reversal->passes->arena, TapeOrder, 1);
    *own = order;
    own->gradient = block->gradient;
    return add_to(block, parent, before, (Action){ACTION_TAPE, .tape = own});
}

static void add_assignment_to(const BlockReversal *block, Action *parent, Action *before,
                              Assignment assignment) {
    Action action = {.kind = ACTION_ASSIGN};
    VEC_PUSH(block->reversal->passes->arena, action.assignments, assignment);
    add_to(block, parent, before, action);
}

static void move_children(Action *from, Action *parent, Action *before) {
    while (from->first) {
        Action *child = from->first;
        action_unlink(child);
        action_link(parent, before, child);
    }
}

static void add_variable(const Reversal *reversal, Variables *variables, int variable) {
    if (variable < reversal->arrays)
        VEC_PUSH(reversal->passes->arena, variables->arrays, variable);
    else
        VEC_PUSH(reversal->passes->arena, variables->slots, variable - reversal->arrays);
}

// ---- The copy

// Its points take turns in the slots of the first, which therefore comes last.
static void copy_gather(const BlockReversal *block, Action *parent, const Action *stage) {
    const Reversal *reversal = block->reversal;
    const Kernel *gather = &reversal->formulas.items[stage->kernel];
    int dims = reversal->program->grid.dims, count = gather->reductions.count;
    for (int point = kernel_point_count(gather) - 1; point >= 0; point--) {
        for (int axis = 0; axis < dims; axis++)
            add_assignment_to(
                block, parent, NULL,
                (Assignment){gather->point_slot + axis, gather->points.items[point * dims + axis]});
        add_to(block, parent, NULL,
               (Action){ACTION_STAGE, stage->site, .kernel = block->plain_of[stage->kernel]});
        for (int k = 0; k < count && point > 0; k++)
            add_assignment_to(
                block, parent, NULL,
                (Assignment){gather->point_targets.items[point * count + k],
                             slot_value_of(reversal->graph, gather->reductions.items[k].target)});
    }
}

// A kernel loads a packed field's unpacked arrays, which are never stored. While the replay is analysed and
// reversed, it has a stage that would store them before each kernel that loads them.
static int unpacking_of(const Reversal *reversal, int variable) {
    VEC_EACH (packing, reversal->program->packings)
        VEC_EACH (store, reversal->formulas.items[packing->kernel].stores)
            if (store->array == variable) return packing->kernel;
    return -1;
}

static void add_unpackings(const BlockReversal *block, Action *parent, const Action *stage) {
    Dependences dependences = dependences_of(block->reversal, stage);
    Numbers added = {0};
    VEC_EACH (read, dependences.reads) {
        int kernel = unpacking_of(block->reversal, *read);
        if (kernel < 0 || numbers_have(added, kernel)) continue;
        VEC_PUSH(block->reversal->passes->scratch, added, kernel);
        add_to(block, parent, NULL, (Action){ACTION_STAGE, stage->site, .kernel = kernel});
    }
}

static void drop_unpackings(const Program *program, Action *replay) {
    ACTION_EACH (action, replay)
        VEC_EACH (packing, program->packings)
            if (action->kind == ACTION_STAGE && action->kernel == packing->kernel) action_unlink(action);
}

static bool is_only_for_first_pass(const Action *action) {
    return action->is_check || (action->kind >= ACTION_STEP && action->kind <= ACTION_RECORD);
}

// It has no blocks but those of an `if`, and those that a break leaves.
static void copy_action(BlockReversal *block, Action *parent, const Action *original) {
    const Reversal *reversal = block->reversal;
    Arena *arena = reversal->passes->arena;
    const Kernel *kernel =
        original->kind == ACTION_STAGE ? &reversal->formulas.items[original->kernel] : NULL;
    if (is_only_for_first_pass(original)) return;
    if (kernel) add_unpackings(block, parent, original);
    if (kernel && kernel->points.count) {
        copy_gather(block, parent, original);
        return;
    }
    if (kernel && kernel->sweep.direction) {
        TapeOrder order = {.step = TAPE_SHARE};
        VEC_EACH (store, kernel->stores) {
            VEC_PUSH(arena, order.from.arrays, store->array);
            VEC_PUSH(arena, order.to.arrays, reversal->before_sweep[store->array] - 1);
        }
        add_order(block, parent, NULL, order);
    }
    bool only_holds = original->kind == ACTION_BLOCK || original->kind == ACTION_CALL;
    if (!only_holds || original->is_exited || original->parent->kind == ACTION_IF) {
        Action copy = *original;
        if (copy.exits) copy.exits = block->copies[copy.exits->number];
        parent = block->copies[original->number] = add_to(block, parent, NULL, copy);
        if (action_is_loop(original))
            VEC_PUSH(reversal->passes->scratch, block->loops, (MarkedLoop){original, .replayed = parent});
    }
    for (const Action *child = original->first; child; child = child->next) copy_action(block, parent, child);
}

// ---- Runs

static LeafReverse start_leaf(const BlockReversal *block, int site) {
    return (LeafReverse){block->reversal, add_to(block, NULL, NULL, (Action){.kind = ACTION_BLOCK}), site,
                         .holds = set_new(block->reversal)};
}

// NULL if it has none.
static Action *reverse_leaf(const BlockReversal *block, const Action *action) {
    Reversal *reversal = block->reversal;
    const FlowPoint *point = flow_at(&block->flow, action);
    VariableSet after = flow_active_after(&block->flow, point);
    bool is_active = false;
    VEC_EACH (effect, point->dependences.effects) is_active |= set_has(after, effect->target);
    if (!is_active) return NULL;
    LeafReverse leaf = start_leaf(block, action->site);
    leaf.before = point->active;
    leaf.after = after;
    set_merge(reversal, leaf.holds, after);
    VEC_EACH (effect, point->dependences.effects) set_put(leaf.holds, effect->target, false);
    Adjoints scalars = {0};
    VEC_EACH (assignment, action->assignments)
        if (set_has(after, reversal->arrays + assignment->slot))
            VEC_PUSH(
                reversal->passes->scratch, scalars,
                (Adjoint){assignment->value, adjoint_value(reversal, reversal->arrays + assignment->slot)});
    if (action->kind == ACTION_ASSIGN) reverse_scalars(&leaf, scalars);
    if (action->kind == ACTION_STAGE) reverse_stage(&leaf, action);
    if (action->kind == ACTION_DEPOSIT) reverse_deposit(&leaf, action);
    if (action->kind == ACTION_COPY_FROM || action->kind == ACTION_COPY_TO) reverse_copy(&leaf, action);
    Numbers unstarted = {0};
    for (int variable = 0; variable < reversal->variables; variable++)
        if (set_has(leaf.before, variable) && !set_has(leaf.holds, variable))
            VEC_PUSH(reversal->passes->scratch, unstarted, variable);
    clear_adjoints(&leaf, unstarted);
    return leaf.block;
}

static void need_variable(const BlockReversal *block, int variable, VariableSet is_there, Variables *needed) {
    int unpacks = unpacking_of(block->reversal, variable);
    if (unpacks >= 0) {
        Dependences packed = dependences_of(block->reversal, &(Action){ACTION_STAGE, .kernel = unpacks});
        VEC_EACH (read, packed.reads) need_variable(block, *read, is_there, needed);
    } else if (variable >= 0 && set_has(block->written, variable) && !set_has(is_there, variable)) {
        set_put(is_there, variable, true);
        add_variable(block->reversal, needed, variable);
    }
}

// What the block changes of all that a reverse reads, unless `is_there` says that it has been recalled
// already.
static Variables to_recall(const BlockReversal *block, const Action *reverse, VariableSet is_there) {
    const Reversal *reversal = block->reversal;
    Arena *scratch = reversal->passes->scratch;
    NodeList roots = {0};
    for (const Action *action = reverse->first; action; action = action->next) {
        const Kernel *kernel =
            action->kind == ACTION_STAGE ? &reversal->program->kernels.items[action->kernel] : NULL;
        NodeList own = kernel ? kernel_roots(kernel, scratch) : action_scalars(action, scratch);
        VEC_EACH (root, own) VEC_PUSH(scratch, roots, *root);
        for (int i = 0; kernel && i < 2 * MAX_AXES; i++)
            VEC_PUSH(scratch, roots, (i % 2 ? kernel->high : kernel->low)[i / 2]);
    }
    NodeList nodes = graph_reachable(reversal->graph, scratch, roots.items, roots.count);
    Variables needed = {0};
    VEC_EACH (id, nodes)
        need_variable(block, variable_of(reversal, graph_node(reversal->graph, *id)), is_there, &needed);
    return needed;
}

static void forget_results(const FlowPoint *point, VariableSet is_there) {
    VEC_EACH (effect, point->dependences.effects) set_put(is_there, effect->target, false);
}

// The leaves from `first` to just before `end`. `*keeps` says whether the replay now keeps anything for it.
static Action *reverse_run(const BlockReversal *block, Action *first, Action *end, bool *keeps) {
    Reversal *reversal = block->reversal;
    LeafReverse run = start_leaf(block, first->site);
    VariableSet is_there = set_new(reversal), is_cleared = set_new(reversal);
    Numbers cleared = {0};
    TapeOrder forget = {.step = TAPE_FORGET};
    const Action *stop = first->previous;
    for (Action *leaf = end ? end->previous : first->parent->last, *earlier; leaf != stop; leaf = earlier) {
        const FlowPoint *point = flow_at(&block->flow, leaf);
        earlier = leaf->previous;
        VEC_EACH (effect, point->dependences.effects) {
            int target = effect->target;
            if (set_has(block->tidy, target) && !set_has(flow_at(&block->flow, first)->active, target) &&
                !set_has(is_cleared, target))
                VEC_PUSH(reversal->passes->scratch, cleared, target);
            set_put(is_cleared, target, true);
        }
        // The reverse of a sweep reads the new values.
        bool looks_back =
            leaf->kind == ACTION_STAGE && reversal->formulas.items[leaf->kernel].sweep.direction;
        if (!looks_back) forget_results(point, is_there);
        Action *reverse = reverse_leaf(block, leaf);
        Variables needed = reverse ? to_recall(block, reverse, is_there) : (Variables){0};
        if (looks_back) forget_results(point, is_there);
        if (needed.arrays.count || needed.slots.count) {
            add_order(block, leaf->parent, looks_back ? leaf->next : leaf,
                      (TapeOrder){TAPE_KEEP, .from = needed});
            add_order(block, run.block, NULL, (TapeOrder){TAPE_RECALL, .to = needed});
            *keeps = true;
        }
        if (reverse) move_children(reverse, run.block, NULL);
        Numbers helpers = helpers_give_back(reversal);
        VEC_EACH (array, helpers)
            if (!numbers_have(forget.to.arrays, *array))
                VEC_PUSH(reversal->passes->arena, forget.to.arrays, *array);
    }
    clear_adjoints(&run, cleared);
    if (forget.to.arrays.count && *keeps) add_order(block, run.block, NULL, forget);
    return run.block;
}

static void add_mark(BlockReversal *block, Action *parent, Action *before, Action *reverse, Variables kept) {
    VEC_PUSH(block->reversal->passes->scratch, block->reverses, reverse);
    add_order(block, parent, before, (TapeOrder){TAPE_KEEP, .from = kept, .mark = block->reverses.count});
}

static void reverse_as_loop(BlockReversal *block, Action *loop, Action *round) {
    Reversal *reversal = block->reversal;
    Variables count = {0};
    VEC_PUSH(reversal->passes->arena, count.slots, slot_add_hidden(reversal, "rounds"));
    add_assignment_to(block, loop->parent, loop, (Assignment){count.slots.items[0], loop->value});
    Action *reverse = add_to(block, NULL, NULL, (Action){.kind = ACTION_BLOCK});
    add_order(block, reverse, NULL, (TapeOrder){TAPE_RECALL, .to = count});
    Action *rounds =
        add_to(block, reverse, NULL,
               (Action){ACTION_REPEAT, loop->site, .counter = slot_add_hidden(reversal, "remaining"),
                        .value = slot_value_of(reversal->graph, count.slots.items[0])});
    move_children(round, rounds, NULL);
    add_mark(block, loop->parent, loop->next, reverse, count);
}

static void reverse_within(BlockReversal *block, Action *parent) {
    for (Action *first = parent->first, *end; first; first = end) {
        end = first->next;
        if (first->kind >= ACTION_BREAK) {
            reverse_within(block, first);
            continue;
        }
        while (end && end->kind < ACTION_BREAK) end = end->next;
        bool is_whole_round = parent->kind == ACTION_REPEAT && !first->previous && !end, keeps = false;
        Action *reverse = reverse_run(block, first, end, &keeps);
        if (reverse->first && is_whole_round && !keeps)
            reverse_as_loop(block, parent, reverse);
        else if (reverse->first)
            add_mark(block, parent, end, reverse, (Variables){0});
    }
}

// ---- The frame

static void find_tidy(BlockReversal *block) {
    const ReplayFlow *flow = &block->flow;
    VEC_EACH (point, flow->points) {
        VariableSet after = point->next.count > 1 ? flow_active_after(flow, point) : NULL;
        VEC_EACH (next, point->next)
            for (int variable = 0; after && variable < block->reversal->variables; variable++)
                if (set_has(after, variable) && !set_has(flow->points.items[*next].active, variable))
                    set_put(block->tidy, variable, true);
        VEC_EACH (effect, point->dependences.effects) set_put(block->written, effect->target, true);
    }
}

// A search by halves among the marks from `low` to below `high`.
static void add_choice(const BlockReversal *block, Action *parent, NodeId mark, int low, int high) {
    Graph *graph = block->reversal->graph;
    if (high - low == 1) {
        move_children(block->reverses.items[low - 1], parent, NULL);
        return;
    }
    int middle = (low + high) / 2;
    Action *branch =
        add_to(block, parent, NULL,
               (Action){ACTION_IF, .value = binary(graph, OP_LT, mark, graph_real(graph, middle))});
    add_choice(block, add_to(block, branch, NULL, (Action){.kind = ACTION_BLOCK}), mark, low, middle);
    add_choice(block, add_to(block, branch, NULL, (Action){.kind = ACTION_BLOCK}), mark, middle, high);
}

static void add_reverse_pass(const BlockReversal *block, Action *replay) {
    Reversal *reversal = block->reversal;
    Graph *graph = reversal->graph;
    Action *reverse = block->gradient->reverse;
    NodeId zero = graph_real(graph, 0);
    reverse->first->value = binary(graph, OP_LT, zero, slot_value_of(graph, block->gradient->clock));
    add_order(block, reverse, NULL, (TapeOrder){.step = TAPE_REWIND});
    action_link(reverse, NULL, replay);
    Action *unwinding = add_to(block, reverse, NULL, (Action){.kind = ACTION_LOOP});
    TapeOrder recall = {.step = TAPE_RECALL};
    VEC_PUSH(reversal->passes->arena, recall.to.slots, slot_add_hidden(reversal, "mark"));
    add_order(block, unwinding, NULL, recall);
    NodeId mark = slot_value_of(graph, recall.to.slots.items[0]);
    add_to(block, unwinding, NULL,
           (Action){ACTION_BREAK, .value = binary(graph, OP_LT, zero, mark), .exits = unwinding});
    if (block->reverses.count) add_choice(block, unwinding, mark, 1, block->reverses.count + 1);
}

static void add_holding(const BlockReversal *block, const char *role, int variable, int ref,
                        bool only_reversed) {
    const Reversal *reversal = block->reversal;
    const Program *program = reversal->program;
    bool is_field = variable < reversal->arrays;
    const char *name =
        is_field ? program->arrays.items[variable].name : program->slots.items[variable - reversal->arrays];
    VEC_PUSH(reversal->passes->arena, block->gradient->holdings,
             (TapeHolding){arena_format(reversal->passes->arena, "%s.%s", role, name), is_field,
                           is_field ? program->arrays.items[ref].field : ref, only_reversed});
}

static bool is_input(const BlockReversal *block, int variable) {
    const Variables *inputs = &block->gradient->inputs;
    int arrays = block->reversal->arrays;
    return variable < arrays ? numbers_have(inputs->arrays, variable)
                             : numbers_have(inputs->slots, variable - arrays);
}

// The result's adjoint starts as 1. An input that it does not depend on gets 0.
static void add_seeds(const BlockReversal *block) {
    Reversal *reversal = block->reversal;
    Gradient *gradient = block->gradient;
    const FlowPoint *end = block->flow.points.items, *start = end + block->flow.points.count - 1;
    LeafReverse first = start_leaf(block, gradient->site), last = start_leaf(block, gradient->site);
    VariableSet is_carried = set_copy(reversal, block->tidy);
    set_merge(reversal, is_carried, start->active);
    VEC_EACH (loop, block->loops)
        set_merge(reversal, is_carried, flow_at_round_end(&block->flow, loop->replayed)->active);
    Numbers tidy = {0}, idle = {0};
    for (int variable = 0; variable < reversal->variables; variable++) {
        if (set_has(block->tidy, variable)) VEC_PUSH(reversal->passes->scratch, tidy, variable);
        if (is_input(block, variable) && !set_has(start->active, variable))
            VEC_PUSH(reversal->passes->scratch, idle, variable);
        if (set_has(is_carried, variable))
            add_holding(block, "adjoint", variable, adjoint_of(reversal, variable), true);
    }
    clear_adjoints(&first, tidy);
    clear_adjoints(&last, idle);
    int result = reversal->arrays + gradient->result;
    if (set_has(end->active, result))
        add_assignment_to(block, first.block, NULL,
                          (Assignment){adjoint_of(reversal, result), graph_real(reversal->graph, 1)});
    move_children(first.block, gradient->reverse->parent, gradient->reverse);
    move_children(last.block, gradient->end->parent, gradient->end);
}

static bool outlives_block(const BlockReversal *block, int variable) {
    const Program *program = block->reversal->program;
    if (variable >= block->reversal->arrays) return true;
    int number = program->arrays.items[variable].field;
    if (number < 0) return false;
    const Field *field = &program->fields.items[number];
    return field->is_local ? numbers_have(block->gradient->scratch, number) : field->role != FIELD_TEMPORARY;
}

// `hold` gives a hidden array or slot the variable's value, and `restore` gives it back. `hidden` has 1 +
// each of those that any block has made.
static void hold_variable(const BlockReversal *block, int variable, int *hidden, TapeOrder *hold,
                          TapeOrder *restore) {
    Reversal *reversal = block->reversal;
    Arena *arena = reversal->passes->arena;
    const char *role = hold->step == TAPE_BEGIN ? "entry" : "final";
    bool is_array = variable < reversal->arrays;
    if (!hidden[variable])
        hidden[variable] =
            1 + (is_array ? field_add_hidden(reversal, layout_like(reversal, role, variable))
                          : slot_add_hidden(
                                reversal,
                                arena_format(arena, "%s_%s", role,
                                             reversal->program->slots.items[variable - reversal->arrays])));
    add_variable(reversal, &hold->from, variable);
    VEC_PUSH(arena, *(is_array ? &hold->to.arrays : &hold->to.slots), hidden[variable] - 1);
    restore->from = hold->to;
    restore->to = hold->from;
    add_holding(block, role, variable, hidden[variable] - 1, hold->step == TAPE_TURN);
}

// A kernel that stored in place would first have to copy what the tape shares.
static void spare_kept_targets(const BlockReversal *block, const Action *replay) {
    Program *program = block->reversal->program;
    VariableSet is_kept = set_new(block->reversal);
    ACTION_EACH (action, replay)
        for (int i = 0;
             action->tape && action->tape->step == TAPE_KEEP && i < action->tape->from.arrays.count; i++)
            set_put(is_kept, action->tape->from.arrays.items[i], true);
    ACTION_EACH (action, replay) {
        Kernel *kernel = action->kind == ACTION_STAGE ? &program->kernels.items[action->kernel] : NULL;
        if (!kernel || kernel_has_any_box(kernel) || kernel->sweep.direction ||
            level_is_list(program, kernel->level))
            continue;
        Dependences dependences = dependences_of(block->reversal, action);
        VEC_EACH (store, kernel->stores)
            kernel->spares_targets |=
                set_has(is_kept, store->array) && numbers_have(dependences.reads, store->array);
    }
}

static bool keeps_any(const Action *loop) {
    ACTION_EACH (action, loop)
        if (action->tape && action->tape->step == TAPE_KEEP) return true;
    return false;
}

// `hidden` is for hold_variable: first the entry's, then the final state's.
static void hold_state(const BlockReversal *block, Action *replay, int *hidden) {
    Reversal *reversal = block->reversal;
    Gradient *gradient = block->gradient;
    Arena *arena = reversal->passes->arena;
    const uint64_t *is_live = flow_at(&block->flow, replay)->live;
    TapeOrder *restart = add_order(block, replay, replay->first, (TapeOrder){.step = TAPE_SHARE})->tape;
    for (int variable = 0; variable < reversal->variables; variable++) {
        if (!set_has(block->written, variable)) continue;
        if (set_has(is_live, variable))
            hold_variable(block, variable, hidden, gradient->begin->tape, restart);
        if (outlives_block(block, variable))
            hold_variable(block, variable, hidden + reversal->variables, gradient->turn->tape,
                          gradient->end->tape);
        if (variable >= reversal->arrays) VEC_PUSH(arena, gradient->slots, variable - reversal->arrays);
    }
    VEC_EACH (loop, block->loops) {
        if (!keeps_any(loop->replayed)) continue;
        is_live = flow_at_round_end(&block->flow, loop->replayed)->live;
        for (int array = 0; array < reversal->arrays; array++)
            if (set_has(block->written, array) && set_has(is_live, array))
                VEC_PUSH(arena, loop->state, array);
        if (loop->first->kind == ACTION_REPEAT) VEC_PUSH(arena, gradient->slots, loop->first->counter);
        VEC_PUSH(arena, gradient->loops, *loop);
    }
}

static void reverse_block(Reversal *reversal, Gradient *gradient, int *plain_of, int *hidden) {
    BlockReversal block = {
        reversal,
        gradient,
        .plain_of = plain_of,
        .copies = ARENA_NEW(reversal->passes->scratch, Action *, reversal->program->action_count),
        .written = set_new(reversal),
        set_new(reversal)};
    Action *replay = add_to(&block, NULL, NULL, (Action){ACTION_BLOCK, .is_exited = true});
    gradient->replay = replay;
    copy_action(&block, replay, gradient->first);
    block.flow = flow_through(reversal, replay);
    flow_find_active(&block.flow, gradient);
    find_tidy(&block);
    reverse_within(&block, replay);
    add_seeds(&block);

    block.flow = flow_through(reversal, replay);
    flow_drop_unneeded(&block.flow);
    hold_state(&block, replay, hidden);
    spare_kept_targets(&block, replay);
    measure_tape(&block.flow, gradient, block.written);
    drop_unpackings(reversal->program, replay);
    add_reverse_pass(&block, replay);
}

// ---- The whole

const Kernel *keep_formulas(Passes *passes) {
    const Program *program = passes->program;
    if (!program->gradients.count) return NULL;
    Kernel *formulas = ARENA_NEW(passes->arena, Kernel, program->kernels.count);
    for (int k = 0; k < program->kernels.count; k++)
        formulas[k] = copy_of_kernel(passes->arena, &program->kernels.items[k]);
    return formulas;
}

static Kernel for_one_point(Arena *arena, const Kernel *gather) {
    Kernel kernel = copy_of_kernel(arena, gather);
    kernel.points.count = kernel.point_targets.count = 0;
    return kernel;
}

// A replay has these besides the spec's own: a kernel for one point of each gather, and an array for the old
// values of each sweep's target.
static void prepare_stage(Reversal *reversal, const Kernel *formulas, int number, int *plain_of) {
    Program *program = reversal->program;
    Arena *arena = reversal->passes->arena;
    Kernel kernel = program->kernels.items[number];
    if (kernel.points.count && !plain_of[number]) {
        plain_of[number] = program->kernels.count;
        VEC_PUSH(arena, program->kernels, for_one_point(arena, &kernel));
        VEC_PUSH(reversal->passes->scratch, reversal->formulas, for_one_point(arena, &formulas[number]));
    }
    VEC_EACH (store, kernel.stores)
        if (kernel.sweep.direction && !reversal->before_sweep[store->array])
            reversal->before_sweep[store->array] =
                1 + field_add_hidden(reversal, layout_like(reversal, "unswept", store->array));
}

int reverse_gradients(Passes *passes, const Kernel *formulas) {
    Program *program = passes->program;
    Arena *scratch = passes->scratch;
    if (!program->gradients.count) return program->kernels.count;
    Reversal reversal = {passes, program, passes->graph,
                         .before_sweep = ARENA_NEW(scratch, int, program->arrays.count)};
    int *plain_of = ARENA_NEW(scratch, int, program->kernels.count);
    for (int k = 0; k < program->kernels.count; k++) VEC_PUSH(scratch, reversal.formulas, formulas[k]);
    VEC_EACH (gradient, program->gradients)
        ACTION_EACH (action, (*gradient)->first)
            if (action->kind == ACTION_STAGE) prepare_stage(&reversal, formulas, action->kernel, plain_of);
    reversal.arrays = program->arrays.count;
    reversal.variables = reversal.arrays + program->slots.count;
    reversal.first_kernel = program->kernels.count;
    reversal.of_kernels = ARENA_NEW(scratch, Dependences *, program->kernels.count);
    reversal.adjoints = ARENA_NEW(scratch, int, reversal.variables);
    VEC_EACH (each, program->gradients) {
        const Variables *inputs = &(*each)->inputs, *adjoints = &(*each)->adjoints;
        for (int i = 0; i < inputs->arrays.count; i++)
            reversal.adjoints[inputs->arrays.items[i]] = 1 + adjoints->arrays.items[i];
        for (int i = 0; i < inputs->slots.count; i++)
            reversal.adjoints[reversal.arrays + inputs->slots.items[i]] = 1 + adjoints->slots.items[i];
    }
    int *hidden = ARENA_NEW(scratch, int, 2 * reversal.variables);
    VEC_EACH (gradient, program->gradients) reverse_block(&reversal, *gradient, plain_of, hidden);
    return reversal.first_kernel;
}
