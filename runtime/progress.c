// Keeping time, keeping the host close behind the device, and estimating how much of a routine is done.
#include "core/base/clock.h"
#include "runtime/state.h"

enum {
    LAUNCH_COST = 16 << 10, // in bytes: even a launch of one cell takes time
    LEAST_BATCH = 1 << 20,
    MOST_LAUNCHES_IN_BATCH = 4096,
    MOST_BATCH_GROWTH = 8,
};

// Long enough that a GPU's pause between batches is lost in it, short enough to stop promptly.
static const double batch_seconds = 0.03;
static const double usual_progress_seconds = 0.1;

void pace_charge(Simulation *simulation, double *seconds) {
    Pace *pace = &simulation->pace;
    double now = clock_seconds();
    if (seconds) *seconds += now - pace->timed_until;
    if (seconds != &simulation->statistics.seconds) pace->batch_began += now - pace->timed_until;
    pace->timed_until = now;
}

static void report_if_due(Simulation *simulation) {
    const SimulationOptions *options = &simulation->options;
    Pace *pace = &simulation->pace;
    double interval = options->progress_seconds > 0 ? options->progress_seconds : usual_progress_seconds;
    if (!options->progress || pace->timed_until - pace->reported_at < interval) return;
    pace->reported_at = pace->timed_until;
    Statistics statistics = simulation_statistics(simulation);
    options->progress(options->context, &statistics);
    pace_charge(simulation, NULL);
}

bool pace_work(Simulation *simulation, int64_t bytes, Error *error) {
    Pace *pace = &simulation->pace;
    pace->work += bytes + LAUNCH_COST;
    if (simulation->collector.pass) return true;
    if (pace->work < MAX(pace->batch, LEAST_BATCH) && ++pace->launches < MOST_LAUNCHES_IN_BATCH) return true;
    if (!simulation->device->ops->finish(simulation->device, error) || !backlog_clear(simulation, error))
        return false;
    pace_charge(simulation, &simulation->statistics.seconds);
    double taken = pace->timed_until - pace->batch_began; // ranks must end their batches together
    if (!ranks_greatest(simulation_ranks(simulation), &taken, 1, error)) return false;
    double growth = batch_seconds / MAX(taken, batch_seconds / MOST_BATCH_GROWTH);
    pace->batch = (int64_t)((double)pace->work * growth);
    pace->work = pace->launches = 0;
    pace->batch_began = pace->timed_until;
    if (!outputs_flush_if_due(simulation->outputs, error)) return false;
    pace_charge(simulation, &simulation->statistics.file_seconds);
    report_if_due(simulation);
    return true;
}

// ---- The fraction done

typedef struct {
    double done, total; // in instructions run
    bool is_open_ended; // the position is in a `while`, with no `repeat` around it
} Effort;

// A loop that has not yet been reached counts as often as its count now suggests.
static double repeat_count(const Simulation *simulation, int at) {
    if (simulation->position.repeat_counts[at] > 0) return simulation->position.repeat_counts[at];
    double count = 0;
    Error fault;
    // Working out a scalar changes nothing but the store of known values.
    bool known = scalar_value((Simulation *)simulation, simulation->program->instructions.items[at].value,
                              &count, &fault);
    return known && count > 1 ? count : 1;
}

static Effort effort_between(const Simulation *simulation, int first, int end) {
    int position = simulation->position.instruction;
    Effort effort = {0};
    for (int at = first; at < end;) {
        const Instruction *instruction = &simulation->program->instructions.items[at];
        int next = instruction->kind == INSTRUCTION_REPEAT ? instruction->target : at + 1;
        double cost = instruction->kind == INSTRUCTION_LAUNCH ? 1 : 0.01;
        if (instruction->kind == INSTRUCTION_REPEAT) {
            Effort body = effort_between(simulation, at + 1, next);
            double count = repeat_count(simulation, at);
            cost = count * body.total;
            if (at < position && position < next)
                effort.done += (count - simulation->slots[instruction->ref]) * body.total + body.done;
        }
        bool jumps = instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
        if (jumps && instruction->target <= position && position <= at) effort.is_open_ended = true;
        if (next <= position) effort.done += cost;
        effort.total += cost;
        at = next;
    }
    return effort;
}

double fraction_done(const Simulation *simulation) {
    const Position *position = &simulation->position;
    if (simulation_is_done(simulation)) return 1;
    const Routine *routine = &simulation->program->routines.items[position->routine];
    Effort effort = effort_between(simulation, routine->first, routine->last + 1);
    if (effort.is_open_ended && position->times == 1) return -1;
    return ((double)position->times_done + effort.done / effort.total) / (double)position->times;
}
