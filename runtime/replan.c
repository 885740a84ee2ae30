#include "runtime/replan.h"

#include "runtime/interpreter.h"

typedef struct {
    Simulation *simulation;
    const Plan *const *plans;
    int count;
    int routine; // whose kernels are wanted, or -1
} Replanning;

static bool take_plans(void *context) {
    const Replanning *change = context;
    Simulation *simulation = change->simulation;
    for (int i = 0; i < change->count; i++) {
        launchers_take_plan(&simulation->launches, change->plans[i]);
        if (change->routine >= 0) launchers_want(&simulation->launches, change->routine);
    }
    const OneCopyPlan *before = simulation->arrays.one_copy;
    if (!before) return true;
    OneCopyPlan *after = ARENA_NEW(&simulation->arena, OneCopyPlan, 1);
    *after =
        one_copy_plan(simulation->launches.plan, before->fused_reach, before->has_room, &simulation->arena);
    simulation->arrays.one_copy = after;
    return true;
}

void simulation_offer_plans(Simulation *simulation, int routine, const Plan *const *plans, int count) {
    launchers_unload(&simulation->launches);
    simulation->launches.launchers = NULL; // their plan may be gone by the next call
    simulation->launches.modules.count = 0;
    Error later;
    if (count > 0 && arena_protect(&simulation->arena, take_plans,
                                   &(Replanning){simulation, plans, count, routine}, &later))
        simulation_build(simulation, &later);
}

bool simulation_use_plan(Simulation *simulation, const Plan *plan, Error *error) {
    // A module that failed to build would fail every plan.
    LaunchState *launches = &simulation->launches;
    int built = 0;
    VEC_EACH (module, launches->modules)
        if (module->handle) launches->modules.items[built++] = *module;
    launches->modules.count = built;
    return arena_protect(&simulation->arena, take_plans, &(Replanning){simulation, &plan, 1, -1}, error);
}
