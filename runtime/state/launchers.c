#include "runtime/state/launchers.h"

#include "templates/cpu_rules.h"
#include "templates/launch_rules.h"

#include <stdlib.h>

// ---- What never changes

// An array that a kernel writes in place counts once.
static double cell_bytes_of(const Chain *single) {
    double bytes = 0;
    for (int i = 0; i < single->versions.count; i++)
        if (single->versions.items[i].overwrites == NO_VERSION)
            bytes += storage_bytes(version_storage(single, i));
    return MAX(bytes, sizeof(float));
}

// A reduction counts its pieces within its box, so that follows the region too.
static bool varies(ParameterKind kind, const Kernel *kernel) {
    if (kind == PARAMETER_BOX_LOW || kind == PARAMETER_BOX_HIGH) return kernel->reductions.count;
    return kind == PARAMETER_ARRAY || kind == PARAMETER_WHOLE_ARRAY || kind == PARAMETER_ARRAY_START ||
           kind == PARAMETER_PARTIALS || kind == PARAMETER_TABLE || kind == PARAMETER_RANGE_LOW ||
           kind == PARAMETER_RANGE_HIGH || kind == PARAMETER_NONTEMPORAL || kind == PARAMETER_STORES_ALL ||
           kind == PARAMETER_SPARSE_TABLE || kind == PARAMETER_BACKGROUND;
}

// `stage` is NULL unless it is a wavefront's, which finds its arrays as the earlier stages' swaps leave them.
static void give_code(LaunchState *state, Launcher *launcher, int number, const KernelCode *code,
                      const Stage *stage) {
    Launch *launch = &launcher->launches[number];
    launch->code = code;
    launch->parameters = ARENA_NEW(state->arena, Word, code->parameters.count);
    for (int i = 0; i < code->parameters.count; i++) {
        KernelParameter parameter = code->parameters.items[i];
        if (stage ? parameter.kind > PARAMETER_WHOLE_ARRAY : !varies(parameter.kind, launch->kernel))
            continue;
        int buffer = stage ? stage_buffer(launcher->group->chain, stage, parameter.ref) : parameter.ref;
        VEC_PUSH(state->arena, launcher->setups[number].varying, (VaryingParameter){i, buffer});
    }
}

static void note_scalars(LaunchState *state, Launcher *launcher, NodeList roots, SlotList *slots) {
    const Graph *graph = &state->plan->program->graph;
    NodeList nodes = graph_reachable(graph, state->arena, roots.items, roots.count);
    VEC_EACH (id, nodes) launcher->can_fail |= op_can_stop_run(graph_node(graph, *id)->op);
    slots_add(state->arena, graph, nodes, slots);
}

static void find_awaited(LaunchState *state, Launcher *launcher, const Kernel *kernel, LaunchSetup *setup) {
    NodeList on_host = {0}, awaited = {0};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        VEC_PUSH(state->arena, on_host, kernel->low[axis]);
        VEC_PUSH(state->arena, on_host, kernel->high[axis]);
    }
    VEC_EACH (argument, kernel->arguments)
        VEC_PUSH(state->arena, *(argument->is_awaited ? &awaited : &on_host), argument->scalar);
    launcher->awaits |= awaited.count > 0;
    note_scalars(state, launcher, on_host, &setup->needed_on_host);
    note_scalars(state, launcher, awaited, &(SlotList){0});
}

static void set_up_stage(LaunchState *state, Launcher *launcher, int number) {
    const Program *program = state->plan->program;
    const Stage *stage = &launcher->group->chain->stages.items[number];
    const Group *single = &state->plan->groups.items[stage->kernel - program->kernels.items];
    LaunchSetup *setup = &launcher->setups[number];
    setup->cell_bytes = cell_bytes_of(single->chain);
    if (stage->shares_scalars_with < number)
        setup->slots = launcher->setups[stage->shares_scalars_with].slots;
    else
        slots_add(state->arena, &program->graph, kernel_scalars(program, stage->kernel, state->arena),
                  &setup->slots);
    if (awaits_by_table(state->plan->dialect, state->plan->addressing))
        find_awaited(state, launcher, stage->kernel, setup);
    setup->slots_seen = ARENA_NEW(state->arena, double, setup->slots.count);
    launcher->launches[number] =
        (Launch){.program = program,
                 .kernel = stage->kernel,
                 .grid = state->scalars->grid,
                 .windows = state->arrays->windows,
                 .buffers = state->arrays->buffers,
                 .wholes = state->arrays->wholes,
                 .arguments = ARENA_NEW(state->arena, double, stage->kernel->arguments.count)};
    if (launcher->group->skews) give_code(state, launcher, number, &single->code, stage);
}

static void find_slots(LaunchState *state, Launcher *launcher) {
    const Chain *chain = launcher->group->chain;
    for (int number = 0; number < chain->stages.count / chain->steps; number++)
        VEC_EACH (slot, launcher->setups[number].slots) VEC_PUSH(state->arena, launcher->slots, *slot);
    VEC_EACH (action, launcher->group->leaves) {
        note_scalars(state, launcher, action_scalars(*action, state->arena), &launcher->slots);
        VEC_EACH (assignment, (*action)->assignments)
            VEC_PUSH(state->arena, launcher->slots, assignment->slot);
    }
    launcher->slots_saved = ARENA_NEW(state->arena, double, launcher->slots.count);
}

void launcher_set_up(LaunchState *state, int number) {
    Launcher *launcher = &state->launchers[number];
    const Group *group = launcher->group;
    int stages = group->chain->stages.count, last = group_is_fused(group) ? stages : 0;
    launcher->launches = ARENA_NEW(state->arena, Launch, last + 1);
    launcher->setups = ARENA_NEW(state->arena, LaunchSetup, last + 1);
    for (int stage = 0; stage < stages; stage++) set_up_stage(state, launcher, stage);
    if (group_is_fused(group))
        launcher->launches[last] =
            (Launch){.fused = group, .stages = launcher->launches, .kernel = group_kernel(group)};
    if (state->plan->dialect != DIALECT_COUNT) give_code(state, launcher, last, &group->code, NULL);
    VEC_EACH (version, group->chain->versions)
        if (version->producer == FROM_MEMORY) VEC_PUSH(state->arena, launcher->arrays, version->array);
    VEC_EACH (array, group->chain->written) VEC_PUSH(state->arena, launcher->arrays, *array);
    find_slots(state, launcher);
    launcher->launch = &launcher->launches[last];
    if (group_kernel(group)->points.count) gather_set_up(state, launcher);
}

// ---- What changes with the slots

// Such a comparison is false in every cell, so a body or a source would be missing without a sign.
static bool refuse_compared_nan(const LaunchState *state, const Kernel *kernel, Error *error) {
    return error_at_site(state->plan->program, kernel->site, error, STATUS_WRONG_RESULT,
                         "this compares its cells with a scalar that is NaN; look at the parameters and "
                         "variables that it uses");
}

static bool work_out_range(LaunchState *state, Launch *launch, LaunchSetup *setup, Error *error) {
    const Kernel *kernel = launch->kernel;
    unsigned whole_axes = 0;
    if (kernel->copies_rest && kernel->stores.count)
        whole_axes = state->plan->program->arrays.items[kernel->stores.items[0].array].axes;
    setup->cells = kernel->stores.count || kernel->reductions.count;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int32_t cells = (int32_t)level_cells(state->plan->program, state->scalars->grid, kernel->level, axis);
        double low = 0, high = cells;
        if (kernel->low[axis] != NO_NODE && !scalar_value(state->scalars, kernel->low[axis], &low, error))
            return false;
        if (kernel->high[axis] != NO_NODE && !scalar_value(state->scalars, kernel->high[axis], &high, error))
            return false;
        if (isunordered(low, high) && state->stops_on_nan) return refuse_compared_nan(state, kernel, error);
        launch->box_high[axis] = cells;
        sc_cut_to_box(&launch->box_low[axis], &launch->box_high[axis], low, high);
        bool is_whole = whole_axes >> axis & 1;
        launch->low[axis] = is_whole ? 0 : launch->box_low[axis];
        launch->high[axis] = is_whole ? cells : launch->box_high[axis];
        setup->cells *= MAX(launch->high[axis] - launch->low[axis], 0);
    }
    launch->bytes = (int64_t)MIN(setup->cells * setup->cell_bytes, 0x1p50);
    return true;
}

// A GPU's host never sees an awaited argument, and all devices must stop alike.
static bool may_be_nan(LaunchState *state, const Kernel *kernel, LaunchSetup *setup, int argument) {
    if (!state->stops_on_nan || kernel->arguments.items[argument].is_awaited) return true;
    if (!setup->compares)
        setup->compares = kernel_compared_arguments(&state->plan->program->graph, kernel, state->arena);
    return !setup->compares[argument];
}

static bool work_out_arguments(LaunchState *state, Launch *launch, LaunchSetup *setup, Error *error) {
    const Kernel *kernel = launch->kernel;
    for (int i = 0; i < kernel->arguments.count; i++) {
        const Argument *argument = &kernel->arguments.items[i];
        double value = 0;
        if (!scalar_value(state->scalars, argument->scalar, &value, error)) return false;
        if (isnan(value) && !may_be_nan(state, kernel, setup, i))
            return refuse_compared_nan(state, kernel, error);
        switch (argument->kind) {
        case ARGUMENT_REAL: value = kernel->precision == PRECISION_F32 ? (float)value : value; break;
        case ARGUMENT_INT: value = sc_int_argument(value); break;
        case ARGUMENT_TRUTH: value = value != 0; break;
        case ARGUMENT_SEED: value = (double)sc_seed_argument(value); break;
        }
        launch->arguments[i] = value;
    }
    return true;
}

static void set_real(const Launch *launch, double value, Word *word) {
    if (launch->kernel->precision == PRECISION_F32)
        word->f32 = (float)value;
    else
        word->f64 = value;
}

static void set_argument(const Launch *launch, int argument, Word *word) {
    double value = launch->arguments[argument];
    ArgumentKind kind = launch->kernel->arguments.items[argument].kind;
    if (kind == ARGUMENT_SEED)
        word->i64 = (int64_t)value;
    else if (kind != ARGUMENT_REAL)
        word->i32 = (int32_t)value;
    else
        set_real(launch, value, word);
}

// A fused group takes each box and argument from its stage.
void launch_set_parameters(const LaunchState *state, const Launch *launch) {
    for (int i = 0; launch->code && i < launch->code->parameters.count; i++) {
        KernelParameter parameter = launch->code->parameters.items[i];
        const Launch *stage = launch->fused ? &launch->stages[parameter.stage] : launch;
        Word *word = &launch->parameters[i];
        int axis = parameter.axis;
        switch (parameter.kind) {
        case PARAMETER_ARGUMENT: set_argument(stage, parameter.ref, word); break;
        case PARAMETER_BOX_LOW: word->i32 = stage->box_low[axis]; break;
        case PARAMETER_BOX_HIGH: word->i32 = stage->box_high[axis]; break;
        case PARAMETER_CELLS:
            word->i32 = (int32_t)level_cells(state->plan->program, state->scalars->grid, parameter.ref, axis);
            break;
        case PARAMETER_STRIDE: word->i64 = array_layout(state->arrays, parameter.ref).stride[axis]; break;
        case PARAMETER_TILE: word->i32 = launch->code->tile[axis]; break;
        case PARAMETER_WINDOW_FIRST: word->i32 = (int32_t)state->arrays->windows[parameter.ref].first; break;
        case PARAMETER_WINDOW_PLANES:
            word->i32 = (int32_t)state->arrays->windows[parameter.ref].planes;
            break;
        default: break;
        }
    }
}

bool setup_is_up_to_date(const LaunchState *state, LaunchSetup *setup) {
    for (int i = 0; i < setup->slots.count; i++) {
        Word now = {.f64 = state->scalars->slots[setup->slots.items[i]]},
             seen = {.f64 = setup->slots_seen[i]};
        if (now.i64 != seen.i64) setup->is_up_to_date = false;
        setup->slots_seen[i] = now.f64;
    }
    return setup->is_up_to_date;
}

bool launcher_work_out_stage(LaunchState *state, Launcher *launcher, int number, Error *error) {
    LaunchSetup *setup = &launcher->setups[number];
    Launch *launch = &launcher->launches[number];
    if (setup_is_up_to_date(state, setup)) return true;
    launcher->setups[launcher->launch - launcher->launches].is_up_to_date = false;
    if (!work_out_range(state, launch, setup, error) ||
        (setup->cells > 0 && !work_out_arguments(state, launch, setup, error)))
        return false;
    launch_set_parameters(state, launch);
    return setup->is_up_to_date = true;
}

static bool work_out_hooked(LaunchState *state, Launcher *launcher, const ScalarHooks *hooks, int stage,
                            Error *error) {
    return (!hooks || hooks->before_stage(hooks->context, launcher, stage, error)) &&
           launcher_work_out_stage(state, launcher, stage, error);
}

// `*stage` goes past the kernel's stage, or those of its parts.
static bool work_out_kernel(LaunchState *state, Launcher *launcher, const ScalarHooks *hooks, int *stage,
                            Error *error) {
    const Program *program = state->plan->program;
    for (bool is_complete = false; !is_complete; ++*stage) {
        if (!work_out_hooked(state, launcher, hooks, *stage, error)) return false;
        is_complete = kernel_completed_by(
                          program, (int)(launcher->launches[*stage].kernel - program->kernels.items)) >= 0;
    }
    return true;
}

static bool work_out_rounds(LaunchState *state, Launcher *launcher, const ScalarHooks *hooks, Error *error) {
    const Program *program = state->plan->program;
    const Chain *chain = launcher->group->chain;
    for (int step = 0, stage = 0; step < chain->steps; step++)
        VEC_EACH (each, launcher->group->leaves) {
            const Action *action = *each;
            if (action->kind == ACTION_ASSIGN &&
                !(hooks ? hooks->assign(hooks->context, action, error)
                        : scalars_assign(state->scalars, action, NULL, error)))
                return false;
            if (action->kind == ACTION_STAGE && program->kernels.items[action->kernel].stores.count &&
                !work_out_kernel(state, launcher, hooks, &stage, error))
                return false;
        }
    LaunchSetup *whole = &launcher->setups[chain->stages.count];
    if (whole->is_up_to_date) return true;
    for (int axis = 0; axis < MAX_AXES; axis++)
        launcher->launch->high[axis] =
            (int32_t)level_cells(program, state->scalars->grid, chain->level, axis);
    launch_set_parameters(state, launcher->launch);
    return whole->is_up_to_date = true;
}

bool launcher_work_out(LaunchState *state, Launcher *launcher, const ScalarHooks *hooks, Error *error) {
    if (launcher->points) return gather_work_out(state, launcher, error);
    if (!group_is_fused(launcher->group)) return work_out_hooked(state, launcher, hooks, 0, error);
    double *slots = state->scalars->slots;
    for (int i = 0; i < launcher->slots.count; i++)
        launcher->slots_saved[i] = slots[launcher->slots.items[i]];
    if (work_out_rounds(state, launcher, hooks, error)) return true;
    for (int i = 0; i < launcher->slots.count; i++)
        slots[launcher->slots.items[i]] = launcher->slots_saved[i];
    return false;
}

void launchers_forget_scalars(LaunchState *state) {
    for (Launcher *launcher = state->launchers; launcher < state->launchers + state->plan->groups.count;
         launcher++) {
        for (int i = 0; launcher->launch && i <= launcher->launch - launcher->launches; i++)
            launcher->setups[i].is_up_to_date = false;
        for (int i = 0; launcher->points && i < kernel_point_count(group_kernel(launcher->group)); i++)
            launcher->points[i].setups->is_up_to_date = false;
    }
}

bool launcher_has_cells(const Launcher *launcher) {
    return group_is_fused(launcher->group) || launcher->setups->cells > 0;
}

Slab launcher_range(const Launcher *launcher, int axis) {
    return (Slab){launcher->launch->low[axis], launcher->launch->high[axis]};
}

// ---- Launching

static bool outgrows_caches(const Device *device, int64_t bytes) {
    return sc_outgrows_caches((double)bytes, device->info.threads * (double)device->info.limits.cache_bytes,
                              (double)device->last_cache_bytes);
}

static void set_varying(const LaunchState *state, const Launch *launch, const LaunchSetup *setup) {
    const ArrayState *arrays = state->arrays;
    VEC_EACH (varying, setup->varying) {
        KernelParameter parameter = launch->code->parameters.items[varying->number];
        Word *word = &launch->parameters[varying->number];
        switch (parameter.kind) {
        case PARAMETER_ARRAY: word->pointer = arrays->buffers[varying->buffer].handle; break;
        case PARAMETER_WHOLE_ARRAY: word->pointer = array_whole(arrays, varying->buffer)->handle; break;
        case PARAMETER_ARRAY_START:
            word->i64 = arrays->buffers[varying->buffer].start /
                        storage_bytes(arrays->program->arrays.items[varying->buffer].storage);
            break;
        case PARAMETER_SPARSE_TABLE: word->pointer = arrays->sparse.tables[parameter.ref].handle; break;
        case PARAMETER_BACKGROUND: set_real(launch, sparse_background(arrays, parameter.ref), word); break;
        case PARAMETER_STORES_ALL: word->i32 = launch->stores_all; break;
        case PARAMETER_TABLE: word->pointer = launch->table; break;
        case PARAMETER_PARTIALS: word->pointer = launch->partials; break;
        case PARAMETER_BOX_LOW:
        case PARAMETER_RANGE_LOW: word->i32 = launch->low[parameter.axis]; break;
        case PARAMETER_BOX_HIGH:
        case PARAMETER_RANGE_HIGH: word->i32 = launch->high[parameter.axis]; break;
        default: word->i32 = outgrows_caches(arrays->device, launch->bytes);
        }
    }
}

bool launcher_is_listed(const Launcher *launcher) {
    return kernel_is_listed(launcher->group->chain->sparsity, group_kernel(launcher->group));
}

bool launcher_allocate(LaunchState *state, const Launcher *launcher, Error *error) {
    if (state->plan->sparsity)
        VEC_EACH (array, launcher->arrays)
            sparse_fit_spare(state->arrays, *array, launcher_is_listed(launcher));
    VEC_EACH (array, launcher->arrays)
        if (!state->arrays->buffers[*array].handle && !array_allocate(state->arrays, *array, error))
            return false;
    return true;
}

// False if no cell is left.
static bool narrow(Launch *launch, Region region) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        Slab range = {launch->low[axis], launch->high[axis]}, part = slab_meet(range, region.along[axis]);
        if (slab_is_empty(part)) return false;
        if (part.low == range.low && part.high == range.high) continue;
        launch->bytes = launch->bytes / (range.high - range.low) * (part.high - part.low);
        launch->low[axis] = (int32_t)part.low;
        launch->high[axis] = (int32_t)part.high;
    }
    return true;
}

// A listed kernel's range is the entries of its planes. False if they have none.
static bool take_entries(const ArrayState *arrays, Launch *launch, double cell_bytes) {
    int axis = cut_axis(arrays->program);
    Slab entries = sparse_entries(arrays, (Slab){launch->low[axis], launch->high[axis]});
    for (axis = 0; axis < MAX_AXES; axis++) {
        launch->low[axis] = axis ? 0 : (int32_t)entries.low;
        launch->high[axis] = axis ? 1 : (int32_t)entries.high;
    }
    launch->bytes = (int64_t)((double)(entries.high - entries.low) * cell_bytes);
    return !slab_is_empty(entries);
}

static bool launch_counted_as_compiling(LaunchState *state, Launch *launch, Error *error) {
    Device *device = state->arrays->device;
    if (!device->ops->finish(device, error)) return false;
    stopwatch_charge(state->stopwatch, SPENT_RUNNING);
    bool done = device_launch(device, launch, error) && device->ops->finish(device, error);
    stopwatch_charge(state->stopwatch, SPENT_COMPILING);
    return done;
}

bool launcher_launch(LaunchState *state, Launcher *launcher, Region region, Error *error) {
    Device *device = state->arrays->device;
    Launch launch = *launcher->launch;
    if (!narrow(&launch, region)) return true;
    if (!launcher_allocate(state, launcher, error)) return false;
    if (launcher_is_listed(launcher) && !take_entries(state->arrays, &launch, launcher->setups->cell_bytes))
        return true;
    if (!launch.partials) launch.partials = state->partials.handle;
    for (Launch *stage = launcher->launches; launcher->group->skews && stage < launcher->launch; stage++) {
        stage->function = state->launchers[stage->kernel - stage->program->kernels.items].launch->function;
        set_varying(state, stage, &launcher->setups[stage - launcher->launches]);
    }
    set_varying(state, &launch, &launcher->setups[launcher->launch - launcher->launches]);
    bool compiles = device->compiles_at_first_launch && !launcher->has_run;
    launcher->has_run = true;
    return compiles ? launch_counted_as_compiling(state, &launch, error)
                    : device_launch(device, &launch, error);
}

double *launcher_reduce(LaunchState *state, Launcher *launcher, Region region, int64_t bytes, Error *error) {
    Device *device = state->arrays->device;
    bool done = partials_reserve(state, bytes, error) && launcher_launch(state, launcher, region, error) &&
                device->ops->read(device, &state->partials, 0, bytes, state->host_partials, error);
    return done ? state->host_partials : NULL;
}

// ---- Memory

bool partials_reserve(LaunchState *state, int64_t bytes, Error *error) {
    if (state->partials.bytes >= bytes) return true;
    device_release(state->arrays->device, &state->partials);
    free(state->host_partials);
    state->host_partials = malloc(bytes);
    if (!state->host_partials) return error_out_of_memory(error);
    return device_allocate(state->arrays->device, bytes, "a reduction", &state->partials, error);
}

// In one-copy mode, a sliding group's second buffers are only names.
static bool needs(const ArrayState *arrays, int group, const Launcher *launcher, int array) {
    int field = arrays->program->arrays.items[array].field;
    if (field >= 0) return arrays->program->fields.items[field].role != FIELD_TEMPORARY;
    if (!arrays->one_copy || !arrays->is_spare[array]) return true;
    const GroupSlides *slides = &arrays->one_copy->groups[group];
    return !(group_is_fused(launcher->group) || slides->slides.count || slides->copies_back);
}

// Among ranks: of the whole array, if a launcher in use has yet to gather it.
static double bytes_to_gather(const LaunchState *state, int array) {
    const ArrayState *arrays = state->arrays;
    if (!array_is_cut(arrays, array) || arrays->wholes[array].handle) return 0;
    for (int group = 0; group < state->plan->groups.count; group++)
        if (state->launchers[group].arrays.count &&
            chain_reads_by_data(state->launchers[group].group->chain, array))
            return (double)array_whole_bytes(arrays, array);
    return 0;
}

// Of the arrays that the launchers in use need, and that have no memory yet.
static double bytes_to_allocate(const LaunchState *state, bool with_rivals) {
    const ArrayState *arrays = state->arrays;
    double bytes = 0;
    for (int array = 0; array < arrays->program->arrays.count; array++) {
        if (arrays->may_be_sparse && arrays->may_be_sparse[array]) continue;
        bytes += bytes_to_gather(state, array);
        bool is_needed = false, is_listed = false;
        for (int group = 0; !arrays->buffers[array].handle && !is_needed && group < state->plan->groups.count;
             group++) {
            const Launcher *launcher = &state->launchers[group];
            if (launcher->group->is_rival && !with_rivals) continue;
            VEC_EACH (used, launcher->arrays)
                is_needed |= *used == array && needs(arrays, group, launcher, array);
            is_listed = launcher_is_listed(launcher);
        }
        if (is_needed)
            bytes += is_listed && arrays->is_spare[array] ? sparse_bytes(arrays, array)
                                                          : array_bytes_with_room(arrays, array);
    }
    return bytes;
}

bool launchers_check_room(LaunchState *state, Error *error) {
    const double share_for_rivals = 0.85; // the rest is for files, reductions and the driver
    ArrayState *arrays = state->arrays;
    const Device *device = arrays->device;
    bool holds_any = false;
    for (int array = 0; array < arrays->program->arrays.count; array++)
        holds_any |= arrays->buffers[array].handle != NULL;
    if (!holds_any && !state->plan->sparsity &&
        !arrays_choose_copies(arrays, state->plan, state->arena, error))
        return false;
    double room = (double)device->info.memory_bytes, bytes = bytes_to_allocate(state, false);
    if (device->info.limits.free_bytes) room = MIN(room, (double)device->info.limits.free_bytes);
    double with_rivals = bytes_to_allocate(state, true);
    state->lacks_room_for_rivals |=
        with_rivals > bytes && (double)device->allocated_bytes + with_rivals > share_for_rivals * room;
    return device_check_room(
        device, bytes,
        arrays->one_copy && !state->plan->sparsity ? "even with one copy, this run" : "this run", error);
}
