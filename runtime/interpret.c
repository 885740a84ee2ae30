// The plan's interpreter.
#include "runtime/state.h"

#include <string.h>

static bool assign(Simulation *simulation, const Instruction *instruction, Error *error) {
    const double *values = simulation->overrides[instruction - simulation->program->instructions.items];
    int count = instruction->assignments.count;
    for (int i = 0; !values && i < count; i++)
        if (!scalar_value(simulation, instruction->assignments.items[i].value, &simulation->values[i], error))
            return false;
    if (!values) values = simulation->values;
    for (int i = 0; i < count; i++) simulation->slots[instruction->assignments.items[i].slot] = values[i];
    return true;
}

// A loop with no launch in it must still report progress and flush its rows.
static bool jump(Simulation *simulation, int target, Error *error) {
    bool goes_back = target < simulation->position.instruction;
    simulation->position.instruction = target;
    return !goes_back || (finite_after_round(simulation, error) && pace_work(simulation, 0, error));
}

static bool branch(Simulation *simulation, const Instruction *instruction, Error *error) {
    bool holds = false;
    if (!scalar_condition(simulation, instruction->value, instruction->site, &holds, error)) return false;
    return holds || jump(simulation, instruction->target, error);
}

static bool start_repeat(Simulation *simulation, const Instruction *instruction, Error *error) {
    double count = 0;
    if (!scalar_value(simulation, instruction->value, &count, error)) return false;
    simulation->slots[instruction->ref] = count;
    simulation->position.repeat_counts[instruction - simulation->program->instructions.items] = count;
    return count > 0 || jump(simulation, instruction->target, error);
}

static bool print(Simulation *simulation, const Instruction *instruction, Error *error) {
    const char *line = template_string(simulation, &instruction->text, error);
    if (line && simulation->options.print) simulation->options.print(simulation->options.context, line);
    return line;
}

static bool expect(Simulation *simulation, const Instruction *instruction, Error *error) {
    double holds = 1;
    if (!simulation->options.no_expects && !scalar_value(simulation, instruction->value, &holds, error))
        return false;
    if (holds != 0) return true;
    const char *reason = template_string(simulation, &instruction->text, error);
    return reason && error_at_site(simulation->program, instruction->site, error, STATUS_WRONG_RESULT,
                                   "expect failed%s%s", *reason ? ": " : "", reason);
}

bool instruction_execute(Simulation *simulation, const Instruction *instruction, Error *error) {
    const Program *program = simulation->program;
    switch (instruction->kind) {
    case INSTRUCTION_ASSIGN: return assign(simulation, instruction, error);
    case INSTRUCTION_GRID: return grid_take_effect(simulation, instruction->site, error);
    case INSTRUCTION_LAUNCH:
        return kernel_launch(simulation, instruction->ref, error) &&
               finite_after_launch(simulation, instruction->ref, error);
    case INSTRUCTION_JUMP: return jump(simulation, instruction->target, error);
    case INSTRUCTION_BRANCH: return branch(simulation, instruction, error);
    case INSTRUCTION_REPEAT: return start_repeat(simulation, instruction, error);
    case INSTRUCTION_END_REPEAT:
        return --simulation->slots[instruction->ref] <= 0 || jump(simulation, instruction->target, error);
    case INSTRUCTION_STEP: simulation->statistics.steps++; return finite_after_round(simulation, error);
    case INSTRUCTION_PRINT: return print(simulation, instruction, error);
    case INSTRUCTION_EXPECT: return expect(simulation, instruction, error);
    case INSTRUCTION_WRITE:
    case INSTRUCTION_RECORD:
    case INSTRUCTION_LOAD: return file_instruction(simulation, instruction, error);
    case INSTRUCTION_RELEASE: {
        const Field *field = &program->fields.items[instruction->ref];
        arrays_release(simulation, field->first_array, field->components);
        return true;
    }
    case INSTRUCTION_RETURN:
        simulation->position.times_done++;
        simulation->position.instruction = program->routines.items[simulation->position.routine].first;
        return finite_at_return(simulation, error);
    }
    return error_set(error, STATUS_SYSTEM, "internal error: the plan has an unknown instruction");
}

static bool execute_or_defer(Simulation *simulation, const Instruction *instruction, Error *error) {
    bool deferred = false;
    if (simulation->backlog.entries.count && !backlog_consider(simulation, instruction, &deferred, error))
        return false;
    return deferred || instruction_execute(simulation, instruction, error);
}

// ---- Entry points

typedef struct {
    Simulation *simulation;
    const int *routines;
    int routine_count;
    int *launched; // if not NULL, running ends after one launch, whose kernel goes here
    Error *error;
} Call;

static bool is_told_to_stop(const Simulation *simulation) {
    return simulation->options.stop && *simulation->options.stop && simulation_is_between_passes(simulation);
}

static bool pauses_after(const Simulation *simulation, const Instruction *instruction) {
    int at = (int)(instruction - simulation->program->instructions.items);
    const SimulationOptions *options = &simulation->options;
    return options->pauses && instruction->kind != INSTRUCTION_RETURN &&
           simulation->position.instruction <= at && simulation_is_between_passes(simulation) &&
           options->pauses(options->context, at);
}

static bool interpret(void *context) {
    const Call *call = context;
    Simulation *simulation = call->simulation;
    const Instruction *instructions = simulation->program->instructions.items;
    while (!simulation_is_done(simulation) && !is_told_to_stop(simulation)) {
        fused_begin(simulation);
        const Instruction *instruction = &instructions[simulation->position.instruction++];
        if (!execute_or_defer(simulation, instruction, call->error)) return false;
        if (pauses_after(simulation, instruction)) break;
        if (call->launched && instruction->kind == INSTRUCTION_LAUNCH) {
            *call->launched = instruction->ref;
            return backlog_clear(simulation, call->error);
        }
    }
    return true;
}

static bool settle(Simulation *simulation, Error *error) {
    bool finished =
        backlog_clear(simulation, error) && simulation->device->ops->finish(simulation->device, error);
    pace_charge(simulation, &simulation->statistics.seconds);
    simulation->pace.work = simulation->pace.launches = 0;
    simulation->pace.batch_began = simulation->pace.timed_until;
    bool flushed = finished && outputs_flush(simulation->outputs, error);
    pace_charge(simulation, &simulation->statistics.file_seconds);
    return flushed;
}

// The rows recorded so far are kept. The first failure is the one to report, and deferred work came first.
static void wind_up(Simulation *simulation, Error *error) {
    Error other;
    fused_abandon(simulation, error);
    if (!backlog_clear(simulation, &other) && error->status != STATUS_SYSTEM) *error = other;
    finite_explain_failure(simulation, error);
    simulation->position.times = 0;
    settle(simulation, &other);
}

static bool advance_alone(Simulation *simulation, int *launched, Error *error) {
    Call call = {.simulation = simulation, .launched = launched, .error = error};
    pace_charge(simulation, NULL);
    if (!arena_protect(&simulation->arena, interpret, &call, error)) {
        wind_up(simulation, error);
        return false;
    }
    if (!launched || *launched < 0) return settle(simulation, error);
    pace_charge(simulation, &simulation->statistics.seconds);
    return true;
}

static bool advance(Simulation *simulation, int *launched, Error *error) {
    if (ranks_agree(simulation_ranks(simulation), advance_alone(simulation, launched, error), error))
        return true;
    if (simulation_ranks(simulation)) simulation->position.times = 0;
    return false;
}

static bool prepare(void *context) {
    const Call *call = context;
    Simulation *simulation = call->simulation;
    for (int i = 0; i < call->routine_count; i++) {
        int routine = call->routines[i];
        if (routine < 0 || routine >= simulation->program->routines.count)
            return error_set(call->error, STATUS_BAD_INPUT, "the program has no routine %d", routine);
        kernels_want(simulation, routine);
    }
    // Only a parameter that is overridden can make the grid differ from the guess.
    bool grid_is_known = simulation->has_grid || simulation->options.override_count == 0;
    return (!grid_is_known || arrays_check_room(simulation, call->error)) &&
           kernels_build(simulation, call->error);
}

bool simulation_prepare(Simulation *simulation, const int *routines, int count, Error *error) {
    Call call = {.simulation = simulation, .routines = routines, .routine_count = count, .error = error};
    pace_charge(simulation, NULL);
    return ranks_agree(simulation_ranks(simulation), arena_protect(&simulation->arena, prepare, &call, error),
                       error);
}

bool simulation_begin(Simulation *simulation, int routine, int64_t times, Error *error) {
    if (!simulation_prepare(simulation, &routine, 1, error)) return false;
    const Routine *of = &simulation->program->routines.items[routine];
    double *counts = simulation->position.repeat_counts;
    memset(counts + of->first, 0, (of->last + 1 - of->first) * sizeof *counts);
    simulation->position =
        (Position){.routine = routine, .instruction = of->first, .times = times, .repeat_counts = counts};
    simulation->pace.reported_at = simulation->pace.timed_until;
    return true;
}

bool simulation_continue(Simulation *simulation, Error *error) {
    return advance(simulation, NULL, error);
}

bool simulation_next_launch(Simulation *simulation, int *kernel, Error *error) {
    *kernel = -1;
    return advance(simulation, kernel, error);
}

bool simulation_run(Simulation *simulation, int routine, int64_t times, Error *error) {
    if (!simulation_begin(simulation, routine, times, error)) return false;
    bool is_whole_run = simulation->program->routines.items[routine].kind == ROUTINE_RUN;
    bool ran = (!is_whole_run || simulation_check_outputs(simulation, error)) &&
               simulation_continue(simulation, error);
    return simulation_conclude(simulation, ran && simulation_is_done(simulation), error) && ran;
}

bool simulation_is_done(const Simulation *simulation) {
    return simulation->position.times_done >= simulation->position.times;
}

bool simulation_synchronise(Simulation *simulation, Error *error) {
    pace_charge(simulation, NULL);
    return ranks_agree(simulation_ranks(simulation), settle(simulation, error), error);
}
