// Launching a kernel: its range and parameters, its reductions' results, and its swaps.
#include "runtime/fold.h"
#include "runtime/ranks/hooks.h"
#include "runtime/reduce.h"
#include "templates/cpu_rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool outgrows_caches(const Device *device, int64_t bytes) {
    return sc_outgrows_caches((double)bytes, device->info.threads * (double)device->info.limits.cache_bytes,
                              (double)device->last_cache_bytes);
}

// ---- What never changes

static void note_array(Arena *arena, Launcher *launcher, int array) {
    VEC_EACH (known, launcher->arrays)
        if (*known == array) return;
    VEC_PUSH(arena, launcher->arrays, array);
}

static void find_arrays(Simulation *simulation, Launcher *launcher) {
    Arena *arena = &simulation->arena;
    const Kernel *kernel = launcher->launch.kernel;
    const KernelCode *code = launcher->launch.code;
    for (int i = 0; !code && i < kernel->stores.count; i++)
        note_array(arena, launcher, kernel->stores.items[i].into);
    VEC_EACH (reduction, kernel->reductions)
        if (kernel->kept_axes) note_array(arena, launcher, reduction->target);
    if (code) {
        for (int i = 0; i < code->parameters.count; i++) {
            const KernelParameter *parameter = &code->parameters.items[i];
            if (parameter->kind == PARAMETER_ARRAY) note_array(arena, launcher, parameter->ref);
            if (parameter->kind == PARAMETER_ARRAY || parameter->kind == PARAMETER_PARTIALS ||
                parameter->kind == PARAMETER_ARRAY_START)
                VEC_PUSH(arena, launcher->pointers, i);
        }
        return;
    }
    const Graph *graph = &simulation->program->graph;
    NodeList roots = kernel_roots(kernel, arena);
    NodeList nodes = graph_reachable(graph, arena, roots.items, roots.count);
    VEC_EACH (id, nodes)
        if (graph_node(graph, *id)->op == OP_LOAD) note_array(arena, launcher, graph_node(graph, *id)->ref);
}

static void find_slots(Simulation *simulation, Launcher *launcher) {
    Arena *arena = &simulation->arena;
    const Kernel *kernel = launcher->launch.kernel;
    const Graph *graph = &simulation->program->graph;
    NodeList nodes = kernel_scalars(simulation->program, kernel, arena);
    VEC_EACH (id, nodes)
        if (graph_node(graph, *id)->op == OP_SLOT)
            VEC_PUSH(arena, launcher->slots, graph_node(graph, *id)->ref);
    launcher->slots_seen = ARENA_NEW(arena, double, launcher->slots.count);
}

void launcher_set_up(Simulation *simulation, int number) {
    const Program *program = simulation->program;
    const FusedPass *pass = number < program->kernels.count
                                ? NULL
                                : &simulation->code->passes.items[number - program->kernels.count];
    const Kernel *of = &program->kernels.items[pass ? pass->stages.items[0].kernel : number];
    const KernelCode *code = pass               ? &pass->code
                             : simulation->code ? &simulation->code->kernels[number]
                                                : NULL;
    Launcher *launcher = &simulation->launchers[number];
    *launcher = (Launcher){.arguments = ARENA_NEW(&simulation->arena, double, of->arguments.count)};
    launcher->launch = (Launch){
        .code = code,
        .pass = pass,
        .parameters = ARENA_NEW(&simulation->arena, Word, code ? code->parameters.count : 0),
        .program = simulation->program,
        .kernel = of,
        .grid = simulation->grid,
        .windows = simulation->windows,
        .buffers = simulation->buffers,
        .arguments = launcher->arguments,
    };
    find_arrays(simulation, launcher);
    find_slots(simulation, launcher);
}

// ---- What changes with the slots

// NaN gives `low`.
static double clamped(double value, double low, double high) {
    return value > low ? MIN(value, high) : low;
}

static bool work_out_range(Simulation *simulation, Launcher *launcher, Error *error) {
    Launch *launch = &launcher->launch;
    const Kernel *kernel = launch->kernel;
    unsigned whole_axes = 0;
    if (kernel->copies_rest && kernel->stores.count)
        whole_axes = simulation->program->arrays.items[kernel->stores.items[0].array].axes;
    launcher->cells = kernel->stores.count || kernel->reductions.count;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        double cells = (double)level_cells(simulation->program, simulation->grid, kernel->level, axis);
        double low = 0, high = cells;
        if (kernel->low[axis] != NO_NODE && !scalar_value(simulation, kernel->low[axis], &low, error))
            return false;
        if (kernel->high[axis] != NO_NODE && !scalar_value(simulation, kernel->high[axis], &high, error))
            return false;
        launch->box_low[axis] = (int32_t)clamped(low, 0, cells);
        launch->box_high[axis] = isnan(low) ? 0 : (int32_t)clamped(high, 0, cells);
        bool is_whole = whole_axes >> axis & 1;
        launch->low[axis] = is_whole ? 0 : launch->box_low[axis];
        launch->high[axis] = is_whole ? (int32_t)cells : launch->box_high[axis];
        launcher->cells *= MAX(launch->high[axis] - launch->low[axis], 0);
    }
    double cell_bytes = 0;
    VEC_EACH (array, launcher->arrays)
        cell_bytes += storage_bytes(simulation->program->arrays.items[*array].storage);
    launch->bytes = (int64_t)MIN(launcher->cells * MAX(cell_bytes, sizeof(float)), 0x1p50);
    return true;
}

static bool work_out_arguments(Simulation *simulation, Launcher *launcher, Error *error) {
    const Kernel *kernel = launcher->launch.kernel;
    for (int i = 0; i < kernel->arguments.count; i++) {
        const Argument *argument = &kernel->arguments.items[i];
        double value = 0;
        if (!scalar_value(simulation, argument->scalar, &value, error)) return false;
        switch (argument->kind) {
        case ARGUMENT_REAL: value = kernel->precision == PRECISION_F32 ? (float)value : value; break;
        case ARGUMENT_INT: value = trunc(clamped(value, INT32_MIN, INT32_MAX)); break;
        case ARGUMENT_TRUTH: value = value != 0; break;
        case ARGUMENT_SEED: value = clamped(value, -0x1p63, nextafter(0x1p63, 0)); break;
        }
        launcher->arguments[i] = value;
    }
    return true;
}

static void set_argument(const Launch *launch, int argument, Word *word) {
    double value = launch->arguments[argument];
    ArgumentKind kind = launch->kernel->arguments.items[argument].kind;
    if (kind == ARGUMENT_SEED)
        word->i64 = (int64_t)value;
    else if (kind != ARGUMENT_REAL)
        word->i32 = (int32_t)value;
    else if (launch->kernel->precision == PRECISION_F32)
        word->f32 = (float)value;
    else
        word->f64 = value;
}

void launch_set_parameter(const Simulation *simulation, const Launch *launch, KernelParameter parameter,
                          Word *word) {
    int axis = parameter.axis;
    switch (parameter.kind) {
    case PARAMETER_ARGUMENT: set_argument(launch, parameter.ref, word); break;
    case PARAMETER_CELLS:
        word->i32 = level_cells(simulation->program, simulation->grid, parameter.ref, axis);
        break;
    case PARAMETER_STRIDE: word->i64 = array_layout(simulation, parameter.ref).stride[axis]; break;
    case PARAMETER_BOX_LOW: word->i32 = launch->box_low[axis]; break;
    case PARAMETER_BOX_HIGH: word->i32 = launch->box_high[axis]; break;
    case PARAMETER_RANGE_LOW: word->i32 = launch->low[axis]; break;
    case PARAMETER_RANGE_HIGH: word->i32 = launch->high[axis]; break;
    case PARAMETER_TILE: word->i32 = launch->code->tile[axis]; break;
    case PARAMETER_STREAMING: word->i32 = outgrows_caches(simulation->device, launch->bytes); break;
    case PARAMETER_WINDOW_FIRST: word->i32 = (int32_t)simulation->windows[parameter.ref].first; break;
    case PARAMETER_WINDOW_PLANES: word->i32 = (int32_t)simulation->windows[parameter.ref].planes; break;
    case PARAMETER_PADDING: // only standalone kernels have it
    case PARAMETER_ARRAY:
    case PARAMETER_ARRAY_START:
    case PARAMETER_PARTIALS:
    case PARAMETER_RINGS:
    case PARAMETER_FIRST_TILE: break; // set at each launch
    }
}

static bool bring_up_to_date(Simulation *simulation, Launcher *launcher, Error *error) {
    for (int i = 0; i < launcher->slots.count; i++) {
        Word now = {.f64 = simulation->slots[launcher->slots.items[i]]},
             seen = {.f64 = launcher->slots_seen[i]};
        if (now.i64 != seen.i64) launcher->is_up_to_date = false;
        launcher->slots_seen[i] = now.f64;
    }
    if (launcher->is_up_to_date) return true;
    if (!work_out_range(simulation, launcher, error)) return false;
    if (launcher->cells > 0 && !work_out_arguments(simulation, launcher, error)) return false;
    const Launch *launch = &launcher->launch;
    for (int i = 0; launch->code && i < launch->code->parameters.count; i++)
        launch_set_parameter(simulation, launch, launch->code->parameters.items[i], &launch->parameters[i]);
    launcher->is_up_to_date = true;
    return true;
}

// ---- Launching

bool launcher_bind_buffers(Simulation *simulation, Launcher *launcher, Error *error) {
    VEC_EACH (array, launcher->arrays)
        if (!simulation->buffers[*array].handle && !array_allocate(simulation, *array, error)) return false;
    Launch *launch = &launcher->launch;
    launch->partials = launcher->partials ? launcher->partials : simulation->partials.handle;
    VEC_EACH (i, launcher->pointers) {
        const KernelParameter *parameter = &launch->code->parameters.items[*i];
        Word *word = &launch->parameters[*i];
        if (parameter->kind == PARAMETER_PARTIALS)
            word->pointer = launch->partials;
        else if (parameter->kind == PARAMETER_ARRAY)
            word->pointer = simulation->buffers[parameter->ref].handle;
        else
            word->i64 = simulation->buffers[parameter->ref].start /
                        storage_bytes(simulation->program->arrays.items[parameter->ref].storage);
    }
    return true;
}

static bool launch_counted_as_compiling(Simulation *simulation, Launch *launch, Error *error) {
    Device *device = simulation->device;
    if (!device->ops->finish(device, error)) return false;
    pace_charge(simulation, &simulation->statistics.seconds);
    bool done = device->ops->launch(device, launch, error) && device->ops->finish(device, error);
    pace_charge(simulation, &simulation->statistics.compile_seconds);
    return done;
}

bool launcher_launch(Simulation *simulation, Launcher *launcher, Error *error) {
    Device *device = simulation->device;
    bool is_first = !launcher->has_run;
    launcher->has_run = true;
    if (!launcher_bind_buffers(simulation, launcher, error)) return false;
    if (device->compiles_at_first_launch && is_first)
        return launch_counted_as_compiling(simulation, &launcher->launch, error);
    return device->ops->launch(device, &launcher->launch, error);
}

static bool launch_on_device(Simulation *simulation, int kernel, Error *error) {
    Launcher *launcher = &simulation->launchers[kernel];
    if (simulation->one_copy && launcher->cells > 0) return slide_launch(simulation, kernel, error);
    return launcher->cells == 0 ||
           (simulation->slabs ? slabs_launch : launcher_launch)(simulation, launcher, error);
}

bool partials_reserve(Simulation *simulation, int64_t bytes, Error *error) {
    if (simulation->partials.bytes >= bytes) return true;
    device_release(simulation->device, &simulation->partials);
    free(simulation->host_partials);
    simulation->host_partials = malloc(bytes);
    if (!simulation->host_partials) return error_out_of_memory(error);
    return device_allocate(simulation->device, bytes, "a reduction", &simulation->partials, error);
}

static bool reduce_now(Simulation *simulation, Launcher *launcher, Pieces pieces, Error *error) {
    Device *device = simulation->device;
    const Kernel *kernel = launcher->launch.kernel;
    int64_t bytes = pieces_total(&pieces) * kernel->reductions.count * (int64_t)sizeof(double);
    if (!partials_reserve(simulation, bytes, error) || !launcher_launch(simulation, launcher, error) ||
        !device->ops->read(device, &simulation->partials, 0, bytes, simulation->host_partials, error))
        return false;
    reduce_into_slots(kernel, simulation->host_partials, &pieces, simulation->slots);
    return true;
}

static bool reduce_and_fold(Simulation *simulation, Launcher *launcher, Pieces pieces, Error *error) {
    Device *device = simulation->device;
    const Kernel *kernel = launcher->launch.kernel;
    int64_t bytes = pieces_total(&pieces) * kernel->reductions.count * (int64_t)sizeof(double), offset = 0;
    Buffer place;
    launcher->partials = NULL;
    if (!partials_reserve(simulation, 2 * bytes, error) || !launcher_launch(simulation, launcher, error) ||
        !fold_partials(device, kernel, &simulation->partials, &pieces, &offset, error) ||
        !backlog_add_reduction(simulation, kernel, pieces, &place, error))
        return false;
    Buffer folded = device_view(device, &simulation->partials, offset, place.bytes);
    return device->ops->copy(device, &place, &folded, error);
}

// An OpenCL kernel writes its partials only at the start of a buffer, so they may have to be moved.
static bool reduce_later(Simulation *simulation, Launcher *launcher, Pieces pieces, Error *error) {
    Device *device = simulation->device;
    Buffer place;
    if (!backlog_add_reduction(simulation, launcher->launch.kernel, pieces, &place, error)) return false;
    launcher->partials = place.start == 0 ? place.handle : NULL;
    if (launcher->partials) return launcher_launch(simulation, launcher, error);
    if (!partials_reserve(simulation, place.bytes, error)) return false;
    Buffer written = device_view(device, &simulation->partials, 0, place.bytes);
    return launcher_launch(simulation, launcher, error) && device->ops->copy(device, &place, &written, error);
}

static bool reduce_to_slots(Simulation *simulation, int kernel, Error *error) {
    Launcher *launcher = &simulation->launchers[kernel];
    const Launch *launch = &launcher->launch;
    if (launcher->cells == 0) {
        if (!backlog_clear(simulation, error)) return false;
        VEC_EACH (reduction, launch->kernel->reductions)
            simulation->slots[reduction->target] = reduce_identity(reduction->kind);
        return true;
    }
    if (slabs_share_launch(simulation, launcher))
        return backlog_clear(simulation, error) && slabs_reduce(simulation, launcher, error);
    Pieces pieces = reduction_pieces(simulation->program->grid.dims, launch->low, launch->high);
    if (simulation->device->is_host) return reduce_now(simulation, launcher, pieces, error);
    return (fold_pays(launch->kernel, &pieces) ? reduce_and_fold : reduce_later)(simulation, launcher, pieces,
                                                                                 error);
}

// The kernel writes only the results that its range reaches. The others are those of no cells at all.
static bool reduce_to_arrays(Simulation *simulation, int kernel, Error *error) {
    const Launcher *launcher = &simulation->launchers[kernel];
    const Launch *launch = &launcher->launch;
    bool reaches_all = launcher->cells > 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (launch->kernel->kept_axes >> axis & 1)
            reaches_all &= launch->high[axis] - launch->low[axis] ==
                           level_cells(simulation->program, simulation->grid, launch->kernel->level, axis);
    VEC_EACH (reduction, launch->kernel->reductions)
        if (!reaches_all &&
            !array_fill(simulation, reduction->target, reduce_identity(reduction->kind), error))
            return false;
    return launch_on_device(simulation, kernel, error);
}

void buffers_swap(Simulation *simulation, Swap swap) {
    Buffer first = simulation->buffers[swap.a];
    simulation->buffers[swap.a] = simulation->buffers[swap.b];
    simulation->buffers[swap.b] = first;
}

static bool launch_alone(Simulation *simulation, int kernel, Error *error) {
    const Kernel *of = &simulation->program->kernels.items[kernel];
    bool launched = !of->reductions.count ? launch_on_device(simulation, kernel, error)
                    : of->kept_axes       ? reduce_to_arrays(simulation, kernel, error)
                                          : reduce_to_slots(simulation, kernel, error);
    for (int i = 0; launched && i < of->swaps.count; i++) buffers_swap(simulation, of->swaps.items[i]);
    return launched;
}

bool kernel_launch_again(Simulation *simulation, int kernel, Error *error) {
    return bring_up_to_date(simulation, &simulation->launchers[kernel], error) &&
           launch_alone(simulation, kernel, error);
}

bool kernel_launch(Simulation *simulation, int kernel, Error *error) {
    Launcher *launcher = &simulation->launchers[kernel];
    if (!bring_up_to_date(simulation, launcher, error)) return false;
    if (!(simulation->collector.pass ? fused_collect(simulation, launcher, error)
                                     : launch_alone(simulation, kernel, error)))
        return false;
    simulation->statistics.launches++;
    simulation->kernel_launches[kernel]++;
    simulation->kernel_cells[kernel] += launcher->cells;
    return pace_work(simulation, launcher->launch.bytes, error);
}
