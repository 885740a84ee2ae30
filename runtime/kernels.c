// Compiling the kernels that are needed: equal sources once, on all cores.
#include "runtime/devices/cores.h"
#include "runtime/helpers.h"
#include "runtime/state.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BUILDERS = 16 };

static bool launches_anything(const Kernel *kernel) {
    return kernel->stores.count || kernel->reductions.count;
}

static int module_for(Simulation *simulation, const char *source) {
    for (int i = 0; i < simulation->modules.count; i++) {
        const char *known = simulation->modules.items[i].source;
        if (known == source || strcmp(known, source) == 0) return i;
    }
    VEC_PUSH(&simulation->arena, simulation->modules, (Module){.source = source});
    return simulation->modules.count - 1;
}

static void want(Simulation *simulation, int number) {
    Launcher *launcher = &simulation->launchers[number];
    if (launcher->is_wanted) return;
    launcher_set_up(simulation, number);
    const KernelCode *code = launcher->launch.code;
    launcher->module = code && code->entry && !code->function ? module_for(simulation, code->source) : -1;
    launcher->is_wanted = true;
}

void kernels_want(Simulation *simulation, int routine) {
    const Program *program = simulation->program;
    const Routine *of = &program->routines.items[routine];
    for (int at = of->first; at <= of->last; at++)
        if (program->instructions.items[at].kind == INSTRUCTION_LAUNCH)
            want(simulation, program->instructions.items[at].ref);
    for (int number = program->kernels.count; number < simulation->launcher_count; number++) {
        const FusedPass *pass = &simulation->code->passes.items[number - program->kernels.count];
        if (pass->code.entry && pass->first >= of->first && pass->first <= of->last) want(simulation, number);
    }
}

// ---- Building modules

typedef struct {
    Simulation *simulation;
    Module **waiting; // the longest first, so that it does not run alone at the end
    int count, next;
    bool failed;
    Error *error;
    pthread_mutex_t lock;
} BuildQueue;

static Module *take_module(BuildQueue *queue) {
    pthread_mutex_lock(&queue->lock);
    Module *module = !queue->failed && queue->next < queue->count ? queue->waiting[queue->next++] : NULL;
    pthread_mutex_unlock(&queue->lock);
    return module;
}

static void *build_waiting_modules(void *context) {
    BuildQueue *queue = context;
    Device *device = queue->simulation->device;
    for (Module *module; (module = take_module(queue));) {
        Error error;
        if (device->ops->build(device, module->source, queue->simulation->wide_offsets, &module->handle,
                               &error))
            continue;
        module->handle = NULL;
        pthread_mutex_lock(&queue->lock);
        if (!queue->failed) *queue->error = error;
        queue->failed = true;
        pthread_mutex_unlock(&queue->lock);
    }
    return NULL;
}

static int longer_first(const void *a, const void *b) {
    size_t first = strlen((*(Module *const *)a)->source), second = strlen((*(Module *const *)b)->source);
    return (first < second) - (first > second);
}

static bool run_builders(BuildQueue *queue) {
    qsort(queue->waiting, queue->count, sizeof *queue->waiting, longer_first);
    pthread_t helpers[MOST_BUILDERS];
    int cores = queue->simulation->device->builds_one_at_a_time ? 1 : cores_usable();
    int wanted = MIN(MIN(queue->count, cores), MOST_BUILDERS) - 1, started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, build_waiting_modules, queue) == 0)
        started++;
    build_waiting_modules(queue);
    while (started > 0) pthread_join(helpers[--started], NULL);
    return !queue->failed;
}

// Only one in every `shares` of them.
static bool build_share(Simulation *simulation, int share, int shares, Error *error) {
    BuildQueue queue = {.simulation = simulation, .error = error, .lock = PTHREAD_MUTEX_INITIALIZER};
    queue.waiting = calloc(simulation->modules.count + 1, sizeof *queue.waiting);
    if (!queue.waiting) return error_out_of_memory(error);
    VEC_EACH (module, simulation->modules)
        if (!module->handle && (module - simulation->modules.items) % shares == share)
            queue.waiting[queue.count++] = module;
    bool built =
        queue.count == 0 || (device_ready_compiler(simulation->device, error) && run_builders(&queue));
    free(queue.waiting);
    return built;
}

// The ranks on a machine compile some each, and then find the others in the cache.
static bool build_modules(Simulation *simulation, Error *error) {
    Ranks *ranks = simulation_ranks(simulation);
    Standing standing = ranks_standing(ranks);
    return ranks_agree(ranks, build_share(simulation, standing.local_rank, standing.local_size, error),
                       error) &&
           (!ranks || build_share(simulation, 0, 1, error));
}

// ---- Binding kernels

static bool needs_wide_offsets(const Simulation *simulation) {
    for (int i = 0; !simulation->device->is_host && i < simulation->program->arrays.count; i++)
        if (array_layout(simulation, i).elements > INT32_MAX) return true;
    return false;
}

static bool check_precision(const Simulation *simulation, Error *error) {
    const DeviceInfo *info = &simulation->device->info;
    for (int i = 0; !info->has_f64 && i < simulation->program->kernels.count; i++) {
        const Kernel *kernel = &simulation->program->kernels.items[i];
        if (!simulation->launchers[i].is_wanted || !launches_anything(kernel)) continue;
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

static bool bind_kernels(Simulation *simulation, Error *error) {
    Device *device = simulation->device;
    for (int i = 0; i < simulation->launcher_count; i++) {
        Launcher *launcher = &simulation->launchers[i];
        if (!launcher->is_wanted || launcher->launch.function || !launches_anything(launcher->launch.kernel))
            continue;
        void *module = launcher->module < 0 ? NULL : simulation->modules.items[launcher->module].handle;
        if (!device->ops->bind(device, module, &launcher->launch, error)) return false;
    }
    return true;
}

// They would be compiled when first needed, but that would count as stepping.
static bool build_helpers(Simulation *simulation, Error *error) {
    return simulation->device->is_host || !(simulation->finite.arrays.count || simulation->one_copy) ||
           helpers_of(simulation->device, error);
}

bool kernels_build(Simulation *simulation, Error *error) {
    pace_charge(simulation, &simulation->statistics.seconds);
    bool wide = needs_wide_offsets(simulation);
    if (wide != simulation->wide_offsets) kernels_unload(simulation);
    simulation->wide_offsets = wide;
    CoreBinding binding = cores_unbind();
    bool built = check_precision(simulation, error) && build_modules(simulation, error) &&
                 bind_kernels(simulation, error) && build_helpers(simulation, error);
    cores_bind_again(&binding);
    pace_charge(simulation, &simulation->statistics.compile_seconds);
    return built;
}

void kernels_unload(Simulation *simulation) {
    Device *device = simulation->device;
    for (int i = 0; simulation->launchers && i < simulation->launcher_count; i++) {
        Launch *launch = &simulation->launchers[i].launch;
        if (launch->function) device->ops->unbind(device, launch);
        launch->function = NULL;
    }
    VEC_EACH (module, simulation->modules) {
        if (module->handle) device->ops->unload(device, module->handle);
        module->handle = NULL;
    }
}
