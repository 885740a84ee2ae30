// Compiling the kernels that are needed: equal sources once, on all cores.
#include "runtime/devices/helpers.h"
#include "runtime/machine/cores.h"
#include "runtime/state/launchers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BUILDERS = 16 };

static int module_for(LaunchState *state, const char *source) {
    for (int i = 0; i < state->modules.count; i++) {
        const char *known = state->modules.items[i].source;
        if (known == source || strcmp(known, source) == 0) return i;
    }
    VEC_PUSH(state->arena, state->modules, (CompiledSource){.source = source});
    return state->modules.count - 1;
}

static void unbind_all(LaunchState *state) {
    for (int i = 0; state->launchers && i < state->plan->groups.count; i++) {
        if (state->launchers[i].launch) device_unbind(state->arrays->device, state->launchers[i].launch);
        device_release(state->arrays->device, &state->launchers[i].table);
    }
}

void launchers_take_plan(LaunchState *state, const Plan *plan) {
    unbind_all(state);
    state->launchers = NULL;
    state->plan = plan;
    state->launchers = ARENA_NEW(state->arena, Launcher, plan->groups.count);
    for (int i = 0; i < plan->groups.count; i++) state->launchers[i].group = &plan->groups.items[i];
}

void launchers_want(LaunchState *state, int routine) {
    const Plan *plan = state->plan;
    InstructionSpan span = plan->spans[plan->program->routines.items[routine].body->number];
    for (int at = span.first; at < span.end; at++) {
        const Instruction *instruction = &plan->instructions.items[at];
        if (instruction->kind != INSTRUCTION_SCALARS || state->launchers[instruction->group].launch) continue;
        const KernelCode *code = &plan->groups.items[instruction->group].code;
        state->launchers[instruction->group].module =
            code->entry && !code->function ? module_for(state, code->source) : -1;
        launcher_set_up(state, instruction->group);
    }
}

// ---- Building modules

typedef struct {
    LaunchState *state;
    CompiledSource **waiting; // the longest first, so that it does not run alone at the end
    int count;
    atomic_int next;
    atomic_bool failed;
    Error *error;
} BuildQueue;

static void *build_waiting_modules(void *context) {
    BuildQueue *queue = context;
    Device *device = queue->state->arrays->device;
    for (int next; !queue->failed && (next = queue->next++) < queue->count;) {
        CompiledSource *module = queue->waiting[next];
        Error error;
        if (device->ops->build(device, module->source, queue->state->wide_offsets, &module->handle, &error))
            continue;
        module->handle = NULL;
        if (!atomic_exchange(&queue->failed, true)) *queue->error = error;
    }
    return NULL;
}

static int longer_first(const void *a, const void *b) {
    size_t first = strlen((*(CompiledSource *const *)a)->source),
           second = strlen((*(CompiledSource *const *)b)->source);
    return (first < second) - (first > second);
}

static bool run_builders(BuildQueue *queue) {
    qsort(queue->waiting, queue->count, sizeof *queue->waiting, longer_first);
    pthread_t helpers[MOST_BUILDERS];
    int cores = queue->state->arrays->device->builds_one_at_a_time ? 1 : cores_usable();
    int wanted = MIN(MIN(queue->count, cores), MOST_BUILDERS) - 1, started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, build_waiting_modules, queue) == 0)
        started++;
    build_waiting_modules(queue);
    while (started > 0) pthread_join(helpers[--started], NULL);
    return !queue->failed;
}

// Only one in every `shares` of them.
static bool build_share(LaunchState *state, int share, int shares, Error *error) {
    BuildQueue queue = {.state = state, .error = error};
    queue.waiting = calloc(state->modules.count + 1, sizeof *queue.waiting);
    if (!queue.waiting) return error_out_of_memory(error);
    VEC_EACH (module, state->modules)
        if (!module->handle && (module - state->modules.items) % shares == share)
            queue.waiting[queue.count++] = module;
    bool built =
        queue.count == 0 || (device_ready_compiler(state->arrays->device, error) && run_builders(&queue));
    free(queue.waiting);
    return built;
}

// The ranks on a machine compile some each, and then find the others in the cache.
static bool build_modules(LaunchState *state, Error *error) {
    Ranks *ranks = state->arrays->device->request.ranks;
    Standing standing = ranks_standing(ranks);
    return ranks_agree(ranks, build_share(state, standing.local_rank, standing.local_size, error), error) &&
           (!ranks || build_share(state, 0, 1, error));
}

// ---- Binding kernels

static bool needs_wide_offsets(const LaunchState *state) {
    for (int i = 0; !state->arrays->device->is_host && i < state->plan->program->arrays.count; i++)
        if (array_layout(state->arrays, i).elements > INT32_MAX) return true;
    return false;
}

static bool check_precision(const LaunchState *state, Error *error) {
    const DeviceInfo *info = &state->arrays->device->info;
    for (int i = 0; !info->has_f64 && i < state->plan->groups.count; i++) {
        const Kernel *kernel = group_kernel(state->launchers[i].group);
        if (!state->launchers[i].launch || !group_launches(state->launchers[i].group)) continue;
        if (kernel->reductions.count)
            return error_set(error, STATUS_SYSTEM,
                             "%s has no f64, which reductions need; choose another device", info->name);
        if (kernel->precision == PRECISION_F64)
            return error_set(error, STATUS_SYSTEM,
                             "%s has no f64, which the kernel %s needs; try --precision f32", info->name,
                             kernel->name);
    }
    return true;
}

static bool bind_kernels(LaunchState *state, Error *error) {
    Device *device = state->arrays->device;
    for (Launcher *launcher = state->launchers; launcher < state->launchers + state->plan->groups.count;
         launcher++) {
        if (!launcher->launch || launcher->launch->function || launcher->group->skews ||
            !group_launches(launcher->group))
            continue;
        void *module = launcher->module < 0 ? NULL : state->modules.items[launcher->module].handle;
        if (!device->ops->bind(device, module, launcher->launch, error)) return false;
    }
    return true;
}

// The helpers would be compiled when first needed, but that would count as stepping.
bool launchers_build(LaunchState *state, bool needs_helpers, Error *error) {
    Device *device = state->arrays->device;
    stopwatch_charge(state->stopwatch, SPENT_RUNNING);
    bool wide = needs_wide_offsets(state);
    if (wide != state->wide_offsets) launchers_unload(state);
    state->wide_offsets = wide;
    CoreBinding binding = cores_unbind();
    bool built = check_precision(state, error) && build_modules(state, error) && bind_kernels(state, error) &&
                 (device->is_host || !needs_helpers || helpers_of(device, error));
    cores_bind_again(&binding);
    stopwatch_charge(state->stopwatch, SPENT_COMPILING);
    return built;
}

void launchers_unload(LaunchState *state) {
    unbind_all(state);
    VEC_EACH (module, state->modules) {
        if (module->handle) state->arrays->device->ops->unload(state->arrays->device, module->handle);
        module->handle = NULL;
    }
}
