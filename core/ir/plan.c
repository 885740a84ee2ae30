#include "core/ir/plan.h"

#include "core/ir/layout.h"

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

KernelList plan_launches(const Plan *plan, int kernel) {
    const Group *group = &plan->groups.items[kernel];
    return group->is_split ? plan->program->kernels.items[kernel].parts : group->chain->round.kernels;
}

KernelList plan_launches_at(const Plan *plan, const Action *leaf) {
    return leaf->kind == ACTION_STAGE ? plan_launches(plan, leaf->kernel) : (KernelList){0};
}

const KernelCode *plan_code(const Plan *plan, int kernel) {
    return &plan->groups.items[plan_launches(plan, kernel).items[0]].code;
}

bool *plan_launched_kernels(Arena *arena, const Plan *plan) {
    bool *is_launched = ARENA_NEW(arena, bool, plan->program->kernels.count);
    ACTION_EACH (action, plan->program->root) {
        KernelList launches = plan_launches_at(plan, action);
        VEC_EACH (kernel, launches) is_launched[*kernel] = true;
    }
    return is_launched;
}

bool level_has_cells_to_race(const Program *program, const int64_t *grid, int level) {
    return level_size(program, grid, level) >= 0x1p20;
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
    if (deepest && deepest->is_rival)
        return arena_format(arena, "%s; if it wins a race against single steps", deepest->code.summary);
    if (!deepest || !report->remark) return deepest ? deepest->code.summary : report->remark;
    return arena_format(arena, "%s; %s", deepest->code.summary, report->remark);
}
