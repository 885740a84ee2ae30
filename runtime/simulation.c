// Making and ending a simulation, and what can be asked of it.
#include "core/base/clock.h"
#include "runtime/ranks/hooks.h"

#include <stdlib.h>

typedef struct {
    Simulation *simulation;
    Error *error;
} Creation;

// Overrides are kept in the order of the initialiser's assignments.
static bool take_override(Simulation *simulation, const ParameterOverride *override, Error *error) {
    const Program *program = simulation->program;
    if (override->parameter < 0 || override->parameter >= program->parameters.count)
        return error_set(error, STATUS_BAD_INPUT, "the program has no parameter %d", override->parameter);
    const Parameter *parameter = &program->parameters.items[override->parameter];
    const Instruction *initialiser = &program->instructions.items[parameter->initialiser];
    double *values = ARENA_NEW(&simulation->arena, double, initialiser->assignments.count);
    for (int i = 0; i < initialiser->assignments.count; i++)
        values[i] = override->values[initialiser->assignments.items[i].slot - parameter->first_slot];
    simulation->overrides[parameter->initialiser] = values;
    return true;
}

// Until the grid takes effect, this is the best guess at it.
static bool guess_grid(Simulation *simulation, Error *error) {
    const Grid *grid = &simulation->program->grid;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int64_t given = simulation->options.grid[axis];
        if (axis >= grid->dims && given != 0 && given != 1)
            return error_set(error, STATUS_BAD_INPUT,
                             "the grid has no %c axis, but %lld cells were asked for along it", "xyz"[axis],
                             (long long)given);
        int64_t cells = axis >= grid->dims ? 1 : given ? given : grid->known_cells[axis];
        simulation->grid[axis] = most(1, least(cells, MAX_CELLS_PER_AXIS));
    }
    return true;
}

static bool set_up(void *context) {
    const Creation *creation = context;
    Simulation *simulation = creation->simulation;
    const Program *program = simulation->program;
    Arena *arena = &simulation->arena;
    int most_values = 0;
    VEC_EACH (instruction, program->instructions)
        most_values = MAX(most_values, MAX(instruction->assignments.count, instruction->columns.count));
    simulation->values = ARENA_NEW(arena, double, most_values);
    simulation->names = ARENA_NEW(arena, const char *, most_values);
    simulation->text = (Text){.arena = arena};
    simulation->slots = ARENA_NEW(arena, double, program->slots.count);
    simulation->buffers = ARENA_NEW(arena, Buffer, program->arrays.count);
    simulation->scalars = ARENA_NEW(arena, KnownScalar, program->graph.nodes.count);
    simulation->position.repeat_counts = ARENA_NEW(arena, double, program->instructions.count);
    simulation->overrides = ARENA_NEW(arena, const double *, program->instructions.count);
    simulation->launcher_count =
        program->kernels.count + (simulation->code ? simulation->code->passes.count : 0);
    simulation->launchers = ARENA_NEW(arena, Launcher, simulation->launcher_count);
    simulation->is_spare = spare_arrays(program, arena);
    fused_set_up(simulation);
    finite_set_up(simulation);
    simulation->kernel_launches = ARENA_NEW(arena, int64_t, program->kernels.count);
    simulation->kernel_cells = ARENA_NEW(arena, double, program->kernels.count);
    simulation->pace.timed_until = simulation->pace.batch_began = clock_seconds();
    for (int i = 0; i < simulation->options.override_count; i++)
        if (!take_override(simulation, &simulation->options.overrides[i], creation->error)) return false;
    simulation->outputs = outputs_open(simulation->options.output_folder);
    if (!simulation->outputs) return error_out_of_memory(creation->error);
    outputs_keep_inputs(simulation);
    return guess_grid(simulation, creation->error) && slabs_set_up(simulation, creation->error);
}

Simulation *simulation_create(const Program *program, const ProgramCode *code, Device *device,
                              const SimulationOptions *options, Error *error) {
    bool interprets = device->info.backend == BACKEND_REF;
    if (!interprets && (!code || code->dialect != device->info.dialect)) {
        error_set(error, STATUS_BAD_INPUT, "this program has no code for the %s back end",
                  backend_name(device->info.backend));
        return NULL;
    }
    if (!program_check_outputs(program, error)) return NULL;
    Simulation *simulation = malloc(sizeof *simulation);
    if (!simulation) {
        error_out_of_memory(error);
        return NULL;
    }
    *simulation = (Simulation){.program = program, .code = interprets ? NULL : code, .device = device};
    if (options) simulation->options = *options;
    Creation creation = {simulation, error};
    if (arena_protect(&simulation->arena, set_up, &creation, error)) return simulation;
    simulation_destroy(simulation);
    return NULL;
}

void simulation_destroy(Simulation *simulation) {
    if (!simulation) return;
    Error ignored; // running has reported any failure
    simulation->device->ops->finish(simulation->device, &ignored);
    if (simulation->outputs) outputs_close(simulation->outputs, &ignored);
    files_forget_paths(simulation);
    kernels_unload(simulation);
    slabs_close(simulation);
    if (simulation->buffers) arrays_release(simulation, 0, simulation->program->arrays.count);
    device_release(simulation->device, &simulation->partials);
    free(simulation->host_partials);
    backlog_free(simulation);
    arena_free(&simulation->arena);
    free(simulation);
}

Statistics simulation_statistics(const Simulation *simulation) {
    Statistics statistics = simulation->statistics;
    statistics.cell_updates = (double)statistics.steps;
    for (int axis = 0; axis < MAX_AXES; axis++) statistics.cell_updates *= (double)simulation->grid[axis];
    statistics.kernel_launches = simulation->kernel_launches;
    statistics.kernel_cells = simulation->kernel_cells;
    statistics.fraction_done = fraction_done(simulation);
    statistics.path_count = simulation->paths.count;
    statistics.paths = simulation->paths.items;
    return statistics;
}

bool simulation_is_a_launch_ahead(const Simulation *simulation) {
    return simulation->box_is_in_place;
}

const double *simulation_slots(const Simulation *simulation) {
    return simulation->slots;
}

void simulation_set_slot(Simulation *simulation, int slot, double value) {
    simulation->slots[slot] = value;
}
