// Turns the tree of actions into instructions, for the groups that a plan has.
#include "core/ir/plan.h"

typedef struct {
    Arena *arena;
    Plan *plan;
    // These hold a rival's number, or 0.
    int *rival_from, *rival_to; // by action: one that starts or ends there
    int *rival_of;              // by group: the last of a kernel's, and for a rival the one before it
} PlanWriter;

static int add(const PlanWriter *writer, Instruction instruction) {
    VEC_PUSH(writer->arena, writer->plan->instructions, instruction);
    return writer->plan->instructions.count - 1;
}

static void land_here(const PlanWriter *writer, int jump) {
    writer->plan->instructions.items[jump].target = writer->plan->instructions.count;
}

// Returns the number of its first instruction.
static int add_group(const PlanWriter *writer, const Action *action, int number) {
    const Plan *plan = writer->plan;
    const Group *group = &plan->groups.items[number];
    const bool is_needed[] = {[INSTRUCTION_SCALARS] = true,
                              [INSTRUCTION_EXCHANGE] = group_launches(group) && plan->addressing.windows,
                              [INSTRUCTION_LAUNCH] = group_launches(group),
                              [INSTRUCTION_SWAP] = group->chain->swaps.count > 0};
    int first = plan->instructions.count;
    for (InstructionKind kind = INSTRUCTION_SCALARS; kind <= INSTRUCTION_SWAP; kind++)
        if (is_needed[kind]) add(writer, (Instruction){kind, action, NO_TARGET, .group = number});
    return first;
}

// Returns the jump past the stages that it stands for, of which `last` is the last.
static int add_rival(const PlanWriter *writer, const Action *last, int number) {
    int scalars = add_group(writer, last, number);
    int past = add(writer, (Instruction){INSTRUCTION_JUMP, last, .target = NO_TARGET});
    land_here(writer, scalars);
    return past;
}

static void add_lap(const PlanWriter *writer, const Action *action, int rival) {
    add(writer, (Instruction){INSTRUCTION_LAP, action, NO_TARGET, .group = rival});
}

static void add_kernel(const PlanWriter *writer, const Action *action, int kernel);

// A rival races the winner among the kernel and its earlier rivals.
static void add_forms(const PlanWriter *writer, const Action *action, int kernel, int rival) {
    if (rival) {
        int past = add_rival(writer, action, rival);
        add_forms(writer, action, kernel, writer->rival_of[rival]);
        land_here(writer, past);
        add_lap(writer, action, rival);
    } else if (writer->plan->groups.items[kernel].is_split) {
        VEC_EACH (part, writer->plan->program->kernels.items[kernel].parts) add_kernel(writer, action, *part);
    } else {
        add_group(writer, action, kernel);
    }
}

// `kernel` is the action's, or one of its parts.
static void add_kernel(const PlanWriter *writer, const Action *action, int kernel) {
    add_forms(writer, action, kernel, writer->rival_of[kernel]);
}

static void add_action(const PlanWriter *writer, const Action *action);

static void add_children(const PlanWriter *writer, const Action *action) {
    for (const Action *child = action_first_repeated(action); child; child = child->next) {
        int starting = writer->rival_from[child->number], ending = writer->rival_to[child->number];
        const ActionList *leaves = &writer->plan->groups.items[starting].leaves;
        if (starting) add_rival(writer, leaves->items[leaves->count - 1], starting);
        add_action(writer, child);
        if (ending) add_lap(writer, child, ending);
    }
}

// `closing` is the kind of instruction that counts them.
static void add_rounds(const PlanWriter *writer, const Action *loop, InstructionKind closing) {
    const Plan *plan = writer->plan;
    int start = plan->instructions.count;
    for (const Action *once = loop->first; once && once->runs_once; once = once->next)
        add_action(writer, once);
    int first = plan->instructions.count, rival = 0;
    for (int number = plan->program->kernels.count; number < plan->groups.count; number++) {
        const Group *group = &plan->groups.items[number];
        if (group->loop != loop) continue;
        int scalars = add_group(writer, loop, number);
        if (group->is_rival) add_lap(writer, loop, rival = number);
        add(writer, (Instruction){closing, loop, first, .rounds = group->chain->steps});
        if (closing == INSTRUCTION_COUNT)
            add(writer, (Instruction){INSTRUCTION_JUMP, loop, .target = NO_TARGET});
        land_here(writer, scalars);
    }
    add_children(writer, loop);
    if (rival) add_lap(writer, loop, rival);
    add(writer, (Instruction){closing, loop, first, .rounds = 1});
    plan->spans[loop->number] = (InstructionSpan){start, plan->instructions.count};
}

static void add_if(const PlanWriter *writer, const Action *action) {
    int jump = add(writer, (Instruction){INSTRUCTION_BRANCH, .action = action});
    add_children(writer, action->first);
    if (action->last->first) {
        int past = add(writer, (Instruction){INSTRUCTION_JUMP, .action = action});
        land_here(writer, jump);
        add_children(writer, action->last);
        jump = past;
    }
    land_here(writer, jump);
}

static void add_action(const PlanWriter *writer, const Action *action) {
    int first = writer->plan->instructions.count;
    switch (action->kind) {
    case ACTION_STAGE: add_kernel(writer, action, action->kernel); break;
    case ACTION_BLOCK:
    case ACTION_CALL: add_children(writer, action); break;
    case ACTION_IF: add_if(writer, action); break;
    case ACTION_LOOP: add_rounds(writer, action, INSTRUCTION_JUMP); return;
    case ACTION_REPEAT:
        add(writer, (Instruction){INSTRUCTION_REPEAT, action, .target = NO_TARGET});
        add_rounds(writer, action, INSTRUCTION_COUNT);
        return;
    case ACTION_BREAK:
        add(writer, (Instruction){action->value ? INSTRUCTION_BRANCH : INSTRUCTION_JUMP, action,
                                  .target = NO_TARGET});
        break;
    default: add(writer, (Instruction){INSTRUCTION_ACT, action, .target = NO_TARGET});
    }
    writer->plan->spans[action->number] = (InstructionSpan){first, writer->plan->instructions.count};
}

static void note_rival(const PlanWriter *writer, int number) {
    const Group *group = &writer->plan->groups.items[number];
    if (group->leaves.count == 0) {
        int kernel = group->chain->round.kernels.items[0];
        writer->rival_of[number] = writer->rival_of[kernel];
        writer->rival_of[kernel] = number;
        return;
    }
    writer->rival_from[group->leaves.items[0]->number] = number;
    writer->rival_to[group->leaves.items[group->leaves.count - 1]->number] = number;
}

void plan_lay_out(Arena *arena, Plan *plan) {
    const Program *program = plan->program;
    PlanWriter writer = {arena, plan, ARENA_NEW(arena, int, program->action_count),
                         ARENA_NEW(arena, int, program->action_count),
                         ARENA_NEW(arena, int, plan->groups.count)};
    for (int number = 0; number < plan->groups.count; number++)
        if (plan->groups.items[number].is_rival && !plan->groups.items[number].loop)
            note_rival(&writer, number);
    plan->instructions = (__typeof__(plan->instructions)){0};
    plan->spans = ARENA_NEW(arena, InstructionSpan, program->action_count);
    VEC_EACH (routine, program->routines) add_rounds(&writer, routine->body, INSTRUCTION_RETURN);
    // A jump that still lacks a target leaves a loop, a block or a rival's stages, whose end is known by now.
    VEC_EACH (jump, plan->instructions)
        if (jump->kind >= INSTRUCTION_JUMP && jump->target == NO_TARGET)
            jump->target =
                plan->spans[(jump->action->exits ? jump->action->exits : jump->action)->number].end;
}
