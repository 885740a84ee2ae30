// Steps simulations together, launch by launch.
//
// Reading arrays back costs more than most launches, so a kernel that has been launched often is compared
// ever more rarely. If such a comparison fails, a second pass replays the run in single steps to find the
// launch at fault. If those agree, a third replays it with its fused passes.
#include "driver/verify/verify.h"

#include "core/base/integer.h"
#include "driver/bench.h"
#include "driver/fields.h"
#include "driver/verify/compare.h"

#include <math.h>

// A kernel is compared after each of its first launches, then this often while their number doubles.
enum { COMPARISONS_PER_DOUBLING = 32 };

// Random fields stay clear of zero, so that roots, logarithms and quotients are defined.
static const double RANDOM_LOW = 0.5, RANDOM_HIGH = 1.5;

// A yardstick's run.
typedef struct {
    Simulation *simulation; // NULL if there is none, or once it has failed
    bool has_parted;        // it has launched other kernels than the reference
} Follower;

typedef struct {
    Arena *arena;
    const VerifyRequest *request;
    const Program *program;
    VerifyReport *report;
    Error *error;
    int64_t replay_from, replay_to; // in a replay, the launches to compare; else 0
    bool single_steps;
    int extra_times; // that a routine is run, to reach its fused passes

    Simulation **simulations; // one for each contender
    Follower followers[YARDSTICK_COUNT];
    Comparer comparer;
    bool *written;         // for each array, since the last comparison
    bool is_due;           // a comparison, as soon as the contenders are in step
    int64_t last_compared; // a launch
    int64_t last_launch;   // 0 for no limit
    int kernel;            // of the latest launch
    double start;
    double first_launch_seconds; // beside the budget, since some drivers compile a kernel only then
    bool ended;
} Pass;

// Ranks must run out of time together.
static double now(const Pass *pass) {
    return ranks_clock(simulation_ranks(pass->simulations[0]));
}

static bool end(Pass *pass, VerifyEnding ending) {
    pass->report->ending = ending;
    pass->ended = true;
    return true;
}

static bool contender_failed(Pass *pass, int contender) {
    Error *error = pass->error;
    return error_set(error, error->status, "on %s: %s", pass->request->contenders[contender].label,
                     error->message);
}

static bool out_of_time(const Pass *pass) {
    double budget = pass->request->budget_seconds;
    return !pass->replay_to && budget > 0 && now(pass) - pass->start > budget + pass->first_launch_seconds;
}

// ---- The yardsticks follow along. Their failures are noted, and fail nothing.

static void drop_yardstick(Pass *pass, int yardstick, const char *reason) {
    pass->report->yardstick_failures[yardstick] = arena_format(pass->arena, "%s", reason);
    simulation_destroy(pass->followers[yardstick].simulation);
    pass->followers[yardstick].simulation = NULL;
}

static bool is_under_way(const Follower *follower) {
    return follower->simulation && !simulation_is_done(follower->simulation);
}

// `expected` is the kernel that the reference has just launched, or -1.
static void advance_yardstick(Pass *pass, int yardstick, int expected) {
    Follower *follower = &pass->followers[yardstick];
    int kernel = -1;
    if (is_under_way(follower) && !simulation_next_launch(follower->simulation, &kernel, pass->error))
        drop_yardstick(pass, yardstick, pass->error->message);
    follower->has_parted |= kernel != expected;
}

// Rounding may change how often a loop goes round, so two runs need not end at the same launch.
static void catch_up_yardstick(Pass *pass, int yardstick) {
    const Follower *follower = &pass->followers[yardstick];
    while (is_under_way(follower) && !pass->ended && !out_of_time(pass))
        advance_yardstick(pass, yardstick, -1);
    if (follower->simulation && follower->has_parted && (pass->ended || is_under_way(follower)))
        drop_yardstick(pass, yardstick, "it took another path through the spec");
}

// ---- Comparing

static bool differ(Pass *pass, Difference difference) {
    difference.launch = pass->report->launches;
    difference.earliest_launch = least(pass->last_compared + 1, difference.launch);
    difference.step = simulation_statistics(pass->simulations[0]).steps;
    difference.kernel = pass->kernel;
    pass->report->difference = difference;
    return end(pass, VERIFY_DIFFERED);
}

// Only then do their arrays stand for the same launch.
static bool all_in_step(const Pass *pass) {
    for (int c = 0; c < pass->request->contender_count; c++)
        if (!simulation_is_between_passes(pass->simulations[c]) ||
            simulation_is_a_launch_ahead(pass->simulations[c]))
            return false;
    return true;
}

static bool compare_written(Pass *pass) {
    pass->is_due = false;
    for (int array = 0; array < pass->program->arrays.count; array++) {
        if (!pass->written[array]) continue;
        pass->written[array] = false;
        if (!simulation_array_is_allocated(pass->simulations[0], array)) continue;
        bool found = false;
        Difference difference;
        if (!compare_array(&pass->comparer, pass->request->contenders, pass->simulations,
                           pass->request->contender_count, array, &found, &difference))
            return false;
        // Random fields need not survive many steps.
        if (found && !(pass->extra_times && difference.contender == 0)) return differ(pass, difference);
    }
    pass->report->compared_launches += pass->last_compared < pass->report->launches;
    pass->last_compared = pass->report->launches;
    return true;
}

// A contender that is held to a tolerance then takes the reference's result, so that both take one path.
static void compare_slot(Pass *pass, int slot) {
    double expected = simulation_slots(pass->simulations[0])[slot];
    for (int c = 0; c < pass->request->contender_count && !pass->ended; c++) {
        double actual = simulation_slots(pass->simulations[c])[slot];
        double tolerance = pass->request->contenders[c].tolerance;
        if (!values_agree(expected, actual, tolerance > 0 ? tolerance * fmax(1, fabs(expected)) : 0))
            differ(pass, (Difference){DIFFERENCE_REDUCTION, c, .target = slot, .expected = expected,
                                      .actual = actual});
        else if (tolerance > 0)
            simulation_set_slot(pass->simulations[c], slot, expected);
    }
}

// A spare buffer's contents mean nothing, so only fields count among the arrays of a swap.
static void note_written(Pass *pass, const Kernel *kernel) {
    const Array *arrays = pass->program->arrays.items;
    VEC_EACH (store, kernel->stores) pass->written[store->array] = true;
    VEC_EACH (swap, kernel->swaps) {
        pass->written[swap->a] |= arrays[swap->a].field >= 0;
        pass->written[swap->b] |= arrays[swap->b].field >= 0;
    }
    VEC_EACH (reduction, kernel->reductions) {
        if (kernel->kept_axes)
            pass->written[reduction->target] = true;
        else
            compare_slot(pass, reduction->target);
    }
}

static bool comparison_is_due(const Pass *pass, int64_t kernel_launches) {
    if (pass->replay_to) return pass->report->launches >= pass->replay_from;
    int64_t interval = 1;
    while (kernel_launches / interval >= 2 * COMPARISONS_PER_DOUBLING) interval *= 2;
    return kernel_launches % interval == 0;
}

// ---- Stepping

static bool reference_failed(Pass *pass) {
    if (pass->error->status != STATUS_WRONG_RESULT) return false;
    Error *failure = ARENA_NEW(pass->arena, Error, 1);
    *failure = *pass->error;
    pass->report->failure = failure;
    return end(pass, VERIFY_SPEC_FAILED);
}

static bool launch_next(Pass *pass) {
    const VerifyRequest *request = pass->request;
    double began = now(pass);
    int kernel;
    if (!simulation_next_launch(pass->simulations[0], &kernel, pass->error)) return reference_failed(pass);
    if (kernel >= 0) {
        pass->kernel = kernel;
        pass->report->launches++;
    }
    for (int c = 1; c < request->contender_count; c++) {
        int theirs;
        if (!simulation_next_launch(pass->simulations[c], &theirs, pass->error))
            return contender_failed(pass, c);
        if (theirs != kernel) return differ(pass, (Difference){.kind = DIFFERENCE_PATH, .contender = c});
    }
    for (int y = 0; y < YARDSTICK_COUNT; y++) advance_yardstick(pass, y, kernel);
    if (kernel < 0) return true;

    Statistics statistics = simulation_statistics(pass->simulations[0]);
    pass->report->fraction_done = statistics.fraction_done;
    if (request->progress) request->progress(request->context, &statistics);
    note_written(pass, &pass->program->kernels.items[kernel]);
    int64_t kernel_launches = statistics.kernel_launches[kernel];
    pass->is_due |= comparison_is_due(pass, kernel_launches);
    if (!pass->ended && pass->is_due && all_in_step(pass) && !compare_written(pass)) return false;
    if (kernel_launches == 1) pass->first_launch_seconds += now(pass) - began;
    return true;
}

static int same_routine(const Program *in, const Routine *routine) {
    return program_find_routine(in, routine->kind, routine->name);
}

static bool run_routine(Pass *pass, const Routine *routine) {
    const VerifyRequest *request = pass->request;
    int times = 1 + pass->extra_times;
    for (int c = 0; c < request->contender_count; c++)
        if (!simulation_begin(pass->simulations[c], same_routine(pass->program, routine), times, pass->error))
            return contender_failed(pass, c);
    for (int y = 0; y < YARDSTICK_COUNT; y++) {
        Simulation *follower = pass->followers[y].simulation;
        if (follower && !simulation_begin(follower, same_routine(request->yardsticks[y].program, routine),
                                          times, pass->error))
            drop_yardstick(pass, y, pass->error->message);
    }

    while (!pass->ended && !simulation_is_done(pass->simulations[0])) {
        bool may_end = all_in_step(pass);
        if (may_end && request->stop && *request->stop)
            end(pass, VERIFY_INTERRUPTED);
        else if (may_end && pass->last_launch && pass->report->launches >= pass->last_launch)
            end(pass, VERIFY_OUT_OF_LAUNCHES);
        else if (may_end && routine->kind != ROUTINE_START && out_of_time(pass))
            end(pass, VERIFY_OUT_OF_TIME);
        else if (!launch_next(pass))
            return false;
    }
    for (int y = 0; y < YARDSTICK_COUNT; y++) catch_up_yardstick(pass, y);
    VEC_EACH (field, pass->program->fields) // a stray store may have hit one that no kernel names
        for (int i = 0; field->role == FIELD_DECLARED && i < field->components; i++)
            pass->written[field->first_array + i] = true;
    return pass->report->ending == VERIFY_DIFFERED || compare_written(pass);
}

// ---- Fields

static void keep_worse(Deviation *worst, Deviation latest) {
    if (!(latest.linf <= worst->linf)) worst->linf = latest.linf;
    if (!(latest.l2 <= worst->l2)) worst->l2 = latest.l2;
    if (!(latest.l2_of_flow <= worst->l2_of_flow)) worst->l2_of_flow = latest.l2_of_flow;
    worst->same_bits &= latest.same_bits;
}

static void list_fields(Pass *pass) {
    VEC_EACH (field, pass->program->fields) {
        if (field->role != FIELD_DECLARED) continue;
        Deviation *deviations = ARENA_NEW(pass->arena, Deviation, pass->request->contender_count);
        for (int c = 0; c < pass->request->contender_count; c++) deviations[c].same_bits = true;
        FieldReport entry = {.field = (int)(field - pass->program->fields.items), .deviations = deviations};
        for (int y = 0; y < YARDSTICK_COUNT; y++) entry.from_yardsticks[y].same_bits = true;
        VEC_PUSH(pass->arena, pass->report->fields, entry);
    }
}

static bool measure_fields(Pass *pass) {
    Simulation *reference = pass->simulations[0];
    VEC_EACH (entry, pass->report->fields) {
        const Field *field = &pass->program->fields.items[entry->field];
        Deviation deviation;
        for (int c = 1; c < pass->request->contender_count; c++) {
            if (!compare_field(&pass->comparer, reference, pass->program->arrays.items, field,
                               pass->simulations[c], field, &deviation, &entry->l2_norm))
                return contender_failed(pass, c);
            keep_worse(&entry->deviations[c], deviation);
        }
        for (int y = 0; y < YARDSTICK_COUNT; y++) {
            if (!pass->followers[y].simulation) continue;
            const Program *other = pass->request->yardsticks[y].program;
            double norm;
            if (!compare_field(&pass->comparer, pass->followers[y].simulation, other->arrays.items,
                               &other->fields.items[program_find_field(other, field->name)], reference, field,
                               &deviation, &norm))
                return false;
            keep_worse(&entry->from_yardsticks[y], deviation);
        }
    }
    return true;
}

static bool randomise(const Program *program, Simulation *simulation, int64_t seed, Error *error) {
    VEC_EACH (field, program->fields)
        if (field->role == FIELD_DECLARED &&
            !field_randomise(program, simulation, field, seed++, RANDOM_LOW, RANDOM_HIGH, error))
            return false;
    return fields_derive(program, simulation, error);
}

// ---- Passes

static bool is_tried(const Pass *pass, const Routine *routine) {
    if (pass->report->random_fields) return routine->kind == ROUTINE_KERNEL || routine->kind == ROUTINE_PROC;
    return routine->kind == ROUTINE_RUN;
}

static Simulation *start_simulation(Pass *pass, const Contender *contender) {
    bool is_reference = contender == pass->request->contenders;
    SimulationOptions options = {.no_files = true,
                                 .allow_non_finite = true,
                                 .no_expects = !is_reference || pass->report->random_fields,
                                 .context = pass->request->context};
    if (is_reference && !pass->replay_to) options.print = pass->request->print;
    const Program *program = contender->program;
    int *routines = ARENA_NEW(pass->arena, int, program->routines.count);
    int count = 0;
    for (int r = 0; r < program->routines.count; r++)
        if (r == 0 || is_tried(pass, &program->routines.items[r])) routines[count++] = r;

    const ProgramCode *code = contender->code;
    if (code && pass->single_steps) {
        ProgramCode *unfused = ARENA_NEW(pass->arena, ProgramCode, 1);
        *unfused = *code;
        unfused->passes.count = 0;
        code = unfused;
    }
    Simulation *simulation = simulation_create(program, code, contender->device, &options, pass->error);
    if (simulation && simulation_prepare(simulation, routines, count, pass->error)) return simulation;
    simulation_destroy(simulation);
    return NULL;
}

static bool try_routine(Pass *pass, const Routine *routine) {
    const VerifyRequest *request = pass->request;
    if (pass->report->random_fields) {
        int64_t seed = (routine - pass->program->routines.items) * pass->program->fields.count;
        for (int c = 0; c < request->contender_count; c++)
            if (!randomise(pass->program, pass->simulations[c], seed, pass->error))
                return contender_failed(pass, c);
        for (int y = 0; y < YARDSTICK_COUNT; y++) {
            Simulation *follower = pass->followers[y].simulation;
            if (follower && !randomise(request->yardsticks[y].program, follower, seed, pass->error))
                drop_yardstick(pass, y, pass->error->message);
        }
    }
    return run_routine(pass, routine) &&
           ((pass->extra_times && pass->report->ending != VERIFY_DIFFERED) || measure_fields(pass));
}

// Once more, as often as makes the deepest pass and a single step.
static bool try_fused(Pass *pass, const Routine *routine) {
    for (int c = 0; c < pass->request->contender_count; c++) {
        const FusedPass *deepest = deepest_pass_at(pass->request->contenders[c].code, routine->first);
        if (deepest && deepest->counter < 0) raise_to(&pass->extra_times, deepest->steps);
    }
    bool ran = pass->extra_times == 0 || pass->ended || try_routine(pass, routine);
    pass->extra_times = 0;
    return ran;
}

static bool run_pass(void *context) {
    Pass *pass = context;
    const VerifyRequest *request = pass->request;
    VerifyReport *report = pass->report;
    *report = (VerifyReport){.random_fields = program_find_routine(pass->program, ROUTINE_RUN, NULL) < 0,
                             .fraction_done = -1};
    pass->written = ARENA_NEW(pass->arena, bool, pass->program->arrays.count);
    pass->simulations = ARENA_NEW(pass->arena, Simulation *, request->contender_count);
    list_fields(pass);
    for (int c = 0; c < request->contender_count; c++) {
        pass->simulations[c] = start_simulation(pass, &request->contenders[c]);
        if (!pass->simulations[c]) return contender_failed(pass, c);
    }
    for (int y = 0; y < YARDSTICK_COUNT; y++) {
        if (!request->yardsticks[y].program) continue;
        pass->followers[y].simulation = start_simulation(pass, &request->yardsticks[y]);
        if (!pass->followers[y].simulation) drop_yardstick(pass, y, pass->error->message);
    }

    pass->start = now(pass);
    if (!run_routine(pass, &pass->program->routines.items[0])) return false;
    if (pass->replay_to)
        pass->last_launch = pass->replay_to;
    else if (request->max_launches > 0 && request->max_launches < INT64_MAX - report->launches)
        pass->last_launch = report->launches + request->max_launches;
    bool measured = false;
    VEC_EACH (routine, pass->program->routines) {
        if (pass->ended || !is_tried(pass, routine)) continue;
        if (!try_routine(pass, routine) || !try_fused(pass, routine)) return false;
        measured = true;
    }
    report->steps = simulation_statistics(pass->simulations[0]).steps;
    report->seconds = now(pass) - pass->start;
    return measured || report->launches == 0 || measure_fields(pass);
}

static bool make_pass(Pass pass, VerifyReport *report) {
    pass.report = report;
    bool ran = arena_protect(pass.arena, run_pass, &pass, pass.error);
    for (int c = 0; pass.simulations && c < pass.request->contender_count; c++)
        simulation_destroy(pass.simulations[c]);
    for (int y = 0; y < YARDSTICK_COUNT; y++) simulation_destroy(pass.followers[y].simulation);
    comparer_free(&pass.comparer);
    return ran;
}

bool verify_program(Arena *arena, const VerifyRequest *request, VerifyReport *report, Error *error) {
    Pass pass = {
        arena,       request, request->contenders[0].program, .error = error, .comparer.error = error,
        .kernel = -1};
    if (!make_pass(pass, report)) return false;
    const Difference *difference = &report->difference;
    if (report->ending != VERIFY_DIFFERED || difference->earliest_launch >= difference->launch) return true;

    pass.replay_from = difference->earliest_launch - 1; // the last one that is known to be right
    pass.replay_to = difference->launch;
    const ProgramCode *suspect = request->contenders[difference->contender].code,
                      *reference = request->contenders[0].code;
    bool fuses = (suspect && suspect->passes.count) || (reference && reference->passes.count);
    for (int with_passes = 0; with_passes <= fuses; with_passes++) {
        VerifyReport replay;
        pass.single_steps = !with_passes;
        if (!make_pass(pass, &replay)) return false;
        if (replay.ending != VERIFY_DIFFERED) continue;
        replay.difference.only_when_fused = with_passes;
        replay.compared_launches += report->compared_launches;
        replay.seconds += report->seconds;
        *report = replay;
        break;
    }
    return true;
}
