// Fused passes: the plan runs as usual, but the launches of several steps are collected and then done at
// once.
#include "runtime/devices/wavefront.h"
#include "runtime/ranks/hooks.h"

#include <string.h>

static int pass_count(const Simulation *simulation) {
    return simulation->code ? simulation->code->passes.count : 0;
}

static int launcher_of(const Simulation *simulation, const FusedPass *pass) {
    return simulation->program->kernels.count + (int)(pass - simulation->code->passes.items);
}

void fused_set_up(Simulation *simulation) {
    Arena *arena = &simulation->arena;
    Collector *collector = &simulation->collector;
    int most_stages = 0, most_parameters = 0;
    collector->passes_at = ARENA_NEW(arena, const FusedPass *, simulation->program->instructions.count);
    for (int i = pass_count(simulation) - 1; i >= 0; i--) {
        const FusedPass *pass = &simulation->code->passes.items[i];
        collector->passes_at[pass->first] = pass;
        raise_to(&most_stages, pass->stages.count);
        VEC_EACH (stage, pass->stages)
            raise_to(&most_parameters, simulation->code->kernels[stage->kernel].parameters.count);
    }
    collector->stages = ARENA_NEW(arena, Launch, most_stages);
    collector->words_per_stage = most_parameters;
    collector->words = ARENA_NEW(arena, Word, (size_t)most_stages * most_parameters);
}

static bool grid_is_thick_enough(const Simulation *simulation, const FusedPass *pass) {
    int level = simulation->program->kernels.items[pass->stages.items[0].kernel].level;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (level_cells(simulation->program, simulation->grid, level, axis) < pass->least_cells[axis])
            return false;
    return true;
}

void fused_begin(Simulation *simulation) {
    Collector *collector = &simulation->collector;
    const Position *position = &simulation->position;
    const FusedPass *pass = collector->passes_at[position->instruction];
    if (!pass || collector->pass || simulation->one_copy) return;
    const FusedPass *end = simulation->code->passes.items + pass_count(simulation);
    for (; pass < end && pass->first == position->instruction; pass++) {
        double left = pass->counter < 0 ? (double)(position->times - position->times_done)
                                        : simulation->slots[pass->counter];
        if (left < pass->steps || !grid_is_thick_enough(simulation, pass) ||
            !slabs_fit_pass(simulation, pass))
            continue;
        collector->pass = pass;
        collector->launches_left = pass->launches;
        collector->stage = collector->kernels.count = collector->slots_seen.count = 0;
        return;
    }
}

// ---- On the CPU each stage keeps its own parameters, with the buffers of its turn

static bool collect_on_host(Simulation *simulation, Launcher *launcher, Error *error) {
    Collector *collector = &simulation->collector;
    if (!launcher_bind_buffers(simulation, launcher, error)) return false;
    Launch *stage = &collector->stages[collector->stage];
    *stage = launcher->launch;
    stage->parameters = collector->words + (size_t)collector->stage * collector->words_per_stage;
    for (int i = 0; i < stage->code->parameters.count; i++) {
        bool is_streaming = stage->code->parameters.items[i].kind == PARAMETER_STREAMING;
        stage->parameters[i] = is_streaming ? (Word){0} : launcher->launch.parameters[i];
    }
    return true;
}

static bool finish_on_host(Simulation *simulation, const FusedPass *pass, Error *error) {
    Wavefront wavefront = {pass, simulation->collector.stages, &simulation->program->grid, .part = NULL};
    for (int axis = 0; axis < MAX_AXES; axis++)
        wavefront.cells[axis] =
            level_cells(simulation->program, simulation->grid, wavefront.stages->kernel->level, axis);
    if (simulation->slabs) return slabs_launch_wavefront(simulation, &wavefront, error);
    return simulation->device->ops->launch_wavefront(simulation->device, &wavefront, error);
}

// ---- On a GPU the stages give their scalars to one launch

static bool belongs_to_a_stage(ParameterKind kind) {
    return kind == PARAMETER_ARGUMENT || kind == PARAMETER_BOX_LOW || kind == PARAMETER_BOX_HIGH;
}

static void collect_for_device(Simulation *simulation, const Launcher *launcher) {
    const Collector *collector = &simulation->collector;
    Launch *fused = &simulation->launchers[launcher_of(simulation, collector->pass)].launch;
    for (int i = 0; i < fused->code->parameters.count; i++) {
        KernelParameter parameter = fused->code->parameters.items[i];
        if (belongs_to_a_stage(parameter.kind) && parameter.stage == collector->stage)
            launch_set_parameter(simulation, &launcher->launch, parameter, &fused->parameters[i]);
    }
}

static bool finish_on_device(Simulation *simulation, const FusedPass *pass, Error *error) {
    Launcher *launcher = &simulation->launchers[launcher_of(simulation, pass)];
    Launch *launch = &launcher->launch;
    if (!launcher->is_up_to_date) {
        for (int axis = 0; axis < MAX_AXES; axis++)
            launch->high[axis] =
                (int32_t)level_cells(simulation->program, simulation->grid, launch->kernel->level, axis);
        for (int i = 0; i < launch->code->parameters.count; i++)
            if (!belongs_to_a_stage(launch->code->parameters.items[i].kind))
                launch_set_parameter(simulation, launch, launch->code->parameters.items[i],
                                     &launch->parameters[i]);
        launcher->is_up_to_date = true;
    }
    if (!(simulation->slabs ? slabs_launch : launcher_launch)(simulation, launcher, error)) return false;
    VEC_EACH (swap, pass->swaps) buffers_swap(simulation, *swap);
    return true;
}

bool fused_collect(Simulation *simulation, Launcher *launcher, Error *error) {
    Collector *collector = &simulation->collector;
    const FusedPass *pass = collector->pass;
    const Kernel *kernel = launcher->launch.kernel;
    bool on_host = !pass->code.entry, is_first = collector->launches_left == pass->launches;
    if (on_host && is_first && !slabs_plan_wavefront(simulation, pass, error)) return false;
    if (kernel->stores.count) {
        if (!on_host)
            collect_for_device(simulation, launcher);
        else if (!collect_on_host(simulation, launcher, error))
            return false;
        collector->stage++;
    }
    for (int i = 0; on_host && i < kernel->swaps.count; i++) buffers_swap(simulation, kernel->swaps.items[i]);
    VEC_PUSH(&simulation->arena, collector->kernels, (int)(launcher - simulation->launchers));
    for (int i = 0; i < launcher->slots.count; i++)
        VEC_PUSH(&simulation->arena, collector->slots_seen, launcher->slots_seen[i]);
    if (--collector->launches_left > 0) return true;
    collector->pass = NULL;
    raise_to(&simulation->statistics.deepest_pass, pass->steps);
    return on_host ? finish_on_host(simulation, pass, error) : finish_on_device(simulation, pass, error);
}

bool simulation_is_between_passes(const Simulation *simulation) {
    return !simulation->collector.pass;
}

// ---- A failure while collecting, such as a table that runs out

typedef struct {
    Simulation *simulation;
    Error *error;
} Replay;

static bool launch_one_by_one(void *context) {
    const Replay *replay = context;
    Simulation *simulation = replay->simulation;
    size_t bytes = simulation->program->slots.count * sizeof *simulation->slots;
    const double *latest = memcpy(arena_alloc(&simulation->arena, bytes), simulation->slots, bytes);
    const double *seen = simulation->collector.slots_seen.items;
    bool launched = true;
    VEC_EACH (kernel, simulation->collector.kernels) {
        VEC_EACH (slot, simulation->launchers[*kernel].slots) simulation->slots[*slot] = *seen++;
        launched = launched && kernel_launch_again(simulation, *kernel, replay->error);
    }
    memcpy(simulation->slots, latest, bytes);
    return launched;
}

static void undo_swaps(Simulation *simulation) {
    const Collector *collector = &simulation->collector;
    for (int i = collector->kernels.count - 1; i >= 0; i--) {
        const Kernel *kernel = &simulation->program->kernels.items[collector->kernels.items[i]];
        for (int k = kernel->swaps.count - 1; k >= 0; k--) buffers_swap(simulation, kernel->swaps.items[k]);
    }
}

void fused_abandon(Simulation *simulation, Error *failure) {
    const FusedPass *pass = simulation->collector.pass;
    if (!pass) return;
    simulation->collector.pass = NULL;
    if (!pass->code.entry) undo_swaps(simulation);
    simulation_forget_halos(simulation); // those that were planned for the pass never came
    // Any other failure may be this rank's alone.
    if (failure->status == STATUS_WRONG_RESULT)
        arena_protect(&simulation->arena, launch_one_by_one, &(Replay){simulation, failure}, failure);
}
