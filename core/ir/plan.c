#include "core/ir/plan.h"

Plan plan_start(Arena *arena, const Program *program, Dialect dialect, Addressing addressing) {
    Plan plan = {.program = program, .dialect = dialect, .addressing = addressing};
    plan.groups.items = ARENA_NEW(arena, Group, plan.groups.capacity = program->kernels.count);
    VEC_EACH (kernel, program->kernels) {
        Chain *chain = ARENA_NEW(arena, Chain, 1);
        *chain = chain_of_kernel(arena, program, kernel);
        VEC_PUSH(arena, plan.groups, (Group){.chain = chain, .code = {.shape = "none", .summary = "none"}});
    }
    return plan;
}

Plan *plan_for_reference(Arena *arena, const Program *program, bool among_ranks) {
    Plan *plan = ARENA_NEW(arena, Plan, 1);
    *plan = plan_start(arena, program, DIALECT_COUNT, (Addressing){.windows = among_ranks});
    plan_lay_out(arena, plan);
    return plan;
}

Plan *plan_without_fusion(Arena *arena, const Plan *plan) {
    Plan *unfused = ARENA_NEW(arena, Plan, 1);
    *unfused = *plan;
    unfused->groups.count = plan->program->kernels.count;
    plan_lay_out(arena, unfused);
    return unfused;
}

const Group *plan_deepest_group(const Plan *plan, const Action *loop) {
    for (int i = plan ? plan->program->kernels.count : 0; plan && i < plan->groups.count; i++)
        if (plan->groups.items[i].loop == loop) return &plan->groups.items[i];
    return NULL;
}

int loop_depth(const Plan *plan, const LoopReport *report) {
    const Group *deepest = plan_deepest_group(plan, report->loop);
    return deepest ? deepest->chain->steps : 1;
}

const char *loop_summary(Arena *arena, const Plan *plan, const LoopReport *report) {
    const Group *deepest = plan_deepest_group(plan, report->loop);
    if (!deepest || !report->remark) return deepest ? deepest->code.summary : report->remark;
    return arena_format(arena, "%s; %s", deepest->code.summary, report->remark);
}

// ---- Laying out

static int add(Arena *arena, Plan *plan, Instruction instruction) {
    VEC_PUSH(arena, plan->instructions, instruction);
    return plan->instructions.count - 1;
}

static void land_here(Plan *plan, int jump) {
    plan->instructions.items[jump].target = plan->instructions.count;
}

// Returns the number of its first instruction.
static int add_group(Arena *arena, Plan *plan, const Action *action, int number) {
    const Group *group = &plan->groups.items[number];
    const bool is_needed[] = {[INSTRUCTION_SCALARS] = true,
                              [INSTRUCTION_EXCHANGE] = group_launches(group) && plan->addressing.windows,
                              [INSTRUCTION_LAUNCH] = group_launches(group),
                              [INSTRUCTION_SWAP] = group->chain->swaps.count > 0};
    int first = plan->instructions.count;
    for (InstructionKind kind = INSTRUCTION_SCALARS; kind <= INSTRUCTION_SWAP; kind++)
        if (is_needed[kind]) add(arena, plan, (Instruction){kind, action, NO_TARGET, .group = number});
    return first;
}

static void add_action(Arena *arena, Plan *plan, const Action *action);

static void add_children(Arena *arena, Plan *plan, const Action *action) {
    for (const Action *child = action->first; child; child = child->next) add_action(arena, plan, child);
}

// `closing` is the kind of instruction that counts them.
static void add_rounds(Arena *arena, Plan *plan, const Action *loop, InstructionKind closing) {
    int first = plan->instructions.count;
    for (int number = plan->program->kernels.count; number < plan->groups.count; number++) {
        const Group *group = &plan->groups.items[number];
        if (group->loop != loop) continue;
        int scalars = add_group(arena, plan, loop, number);
        add(arena, plan, (Instruction){closing, loop, first, .rounds = group->chain->steps});
        if (closing == INSTRUCTION_COUNT)
            add(arena, plan, (Instruction){INSTRUCTION_JUMP, loop, .target = NO_TARGET});
        land_here(plan, scalars);
    }
    add_children(arena, plan, loop);
    add(arena, plan, (Instruction){closing, loop, first, .rounds = 1});
    plan->spans[loop->number] = (InstructionSpan){first, plan->instructions.count};
}

static void add_if(Arena *arena, Plan *plan, const Action *action) {
    int jump = add(arena, plan, (Instruction){INSTRUCTION_BRANCH, .action = action});
    add_children(arena, plan, action->first);
    if (action->last->first) {
        int past = add(arena, plan, (Instruction){INSTRUCTION_JUMP, .action = action});
        land_here(plan, jump);
        add_children(arena, plan, action->last);
        jump = past;
    }
    land_here(plan, jump);
}

static void add_action(Arena *arena, Plan *plan, const Action *action) {
    int first = plan->instructions.count;
    switch (action->kind) {
    case ACTION_STAGE: add_group(arena, plan, action, action->kernel); break;
    case ACTION_BLOCK:
    case ACTION_CALL: add_children(arena, plan, action); break;
    case ACTION_IF: add_if(arena, plan, action); break;
    case ACTION_LOOP: add_rounds(arena, plan, action, INSTRUCTION_JUMP); return;
    case ACTION_REPEAT:
        add(arena, plan, (Instruction){INSTRUCTION_REPEAT, action, .target = NO_TARGET});
        add_rounds(arena, plan, action, INSTRUCTION_COUNT);
        return;
    case ACTION_BREAK:
        add(arena, plan,
            (Instruction){action->value ? INSTRUCTION_BRANCH : INSTRUCTION_JUMP, action,
                          .target = NO_TARGET});
        break;
    default: add(arena, plan, (Instruction){INSTRUCTION_ACT, action, .target = NO_TARGET});
    }
    plan->spans[action->number] = (InstructionSpan){first, plan->instructions.count};
}

void plan_lay_out(Arena *arena, Plan *plan) {
    plan->instructions = (__typeof__(plan->instructions)){0};
    plan->spans = ARENA_NEW(arena, InstructionSpan, plan->program->action_count);
    VEC_EACH (routine, plan->program->routines) add_rounds(arena, plan, routine->body, INSTRUCTION_RETURN);
    // A jump that still lacks a target leaves a loop or a block, whose end is known by now.
    VEC_EACH (jump, plan->instructions)
        if (jump->kind >= INSTRUCTION_JUMP && jump->target == NO_TARGET)
            jump->target =
                plan->spans[(jump->action->exits ? jump->action->exits : jump->action)->number].end;
}
