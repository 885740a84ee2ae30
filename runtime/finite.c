// Stopping a run that has gone non-finite. Checks fall due by the work launched, not by the clock, so that a
// run always stops at the same step.
#include "core/base/clock.h"
#include "runtime/interpreter.h"
#include "runtime/provenance.h"

#include <math.h>

enum {
    WORK_PER_CHECK = 256, // times a check's own
    IN_CACHE_FACTOR = 4,  // there, kernels outrun the host's search, which has no wide vectors
    MOST_FUSED_GAIN = 8,
    FIRST_LOOK_LAUNCHES = 4,
    // The time of a launch, and of waiting for a GPU, as the bytes that could be moved instead.
    HOST_LAUNCH_BYTES = 4 << 10,
    GPU_LAUNCH_BYTES = 8 << 20,
    LAUNCHES_PER_WAIT = 8,
};

// ---- What is watched: the declared fields that change after their initialisers

static bool is_wanted(const Simulation *simulation) {
    return !simulation->options.allow_non_finite && !simulation->options.no_expects;
}

static bool is_declared_number(const Program *program, int number) {
    const Array *array = &program->arrays.items[number];
    return array->storage != STORAGE_TRUTH && array->field >= 0 &&
           program->fields.items[array->field].role == FIELD_DECLARED;
}

static void note_changes(Simulation *simulation, const Routine *routine, bool *changes) {
    const Program *program = simulation->program;
    ACTION_EACH (action, routine->body) {
        if (action->kind == ACTION_DEPOSIT)
            changes[action->array] = is_declared_number(program, action->array);
        if (action->kind == ACTION_COPY_TO)
            VEC_EACH (array, action->choices) changes[*array] = is_declared_number(program, *array);
        if (action->kind != ACTION_STAGE) continue;
        const Kernel *kernel = &program->kernels.items[action->kernel];
        bool *is_watched = &simulation->finite.is_watched[action->kernel];
        VEC_EACH (store, kernel->stores)
            *is_watched |= changes[store->array] = is_declared_number(program, store->array);
        VEC_EACH (swap, kernel->swaps) {
            *is_watched |= changes[swap->a] = is_declared_number(program, swap->a);
            *is_watched |= changes[swap->b] = is_declared_number(program, swap->b);
        }
    }
}

void finite_set_up(Simulation *simulation) {
    const Program *program = simulation->program;
    Arena *arena = &simulation->arena;
    FiniteWatch *watch = &simulation->finite;
    simulation->launches.stops_on_nan = is_wanted(simulation);
    bool *changes = ARENA_NEW(arena, bool, program->arrays.count);
    watch->is_watched = ARENA_NEW(arena, bool, program->kernels.count);
    VEC_EACH (routine, program->routines)
        if (routine->kind != ROUTINE_START && is_wanted(simulation))
            note_changes(simulation, routine, changes);
    for (int i = 0; i < program->arrays.count; i++)
        if (changes[i]) VEC_PUSH(arena, watch->arrays, i);
    watch->searches = ARENA_NEW(arena, Search, watch->arrays.count);
    watch->marks = ARENA_NEW(arena, Marks, watch->arrays.count);
}

void finite_note_change(Simulation *simulation, int array) {
    simulation->finite.has_changed |= simulation->position.routine != 0 && is_wanted(simulation) &&
                                      is_declared_number(simulation->program, array);
}

// A step is counted at its end, which may come after its `write`s.
static int64_t steps_begun(const Simulation *simulation) {
    const Instruction *instructions = simulation->launches.plan->instructions.items;
    bool will_end = false;
    for (int at = simulation->position.instruction;
         simulation->finite.step_has_begun && !will_end && at < routine_span(simulation).end; at++)
        will_end = instructions[at].action->kind == ACTION_STEP;
    return simulation->statistics.steps + will_end;
}

// ---- Searching

Search search_of_array(const Simulation *simulation, int array) {
    Search search = {&simulation->arrays.buffers[array], simulation->program->arrays.items[array].storage,
                     .layout = layout_in_window(simulation->program, simulation->scalars.grid, NULL, array,
                                                simulation->device->is_host)};
    if (search.buffer->handle) search.end = search.layout.elements;
    return search;
}

bool search_read(Simulation *simulation, Search search, double *value, Error *error) {
    double bits = 0;
    if (!slabs_read_found(&simulation->slabs, search, &bits, error)) return false;
    *value = component_get(&(ComponentView){&bits, .storage = search.storage}, (int64_t[MAX_AXES]){0});
    return true;
}

static int64_t lowest(const Marks *marks, int axis) {
    return INT32_MAX - marks->below[axis];
}

// Trouble spreads from where it began, so this takes the first cell from the middle on, axis by axis.
static bool find_middle(Simulation *simulation, Search *search, Marks marks, int64_t cell[MAX_AXES],
                        Error *error) {
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        int64_t start = search->first, stride = search->layout.stride[axis];
        search->first += (lowest(&marks, axis) + marks.above[axis] - 1) / 2 * stride;
        if (!slabs_find(&simulation->slabs, search, 1, &marks, error)) return false;
        cell[axis] = lowest(&marks, axis);
        search->first = start + cell[axis] * stride;
        search->end = search->first + stride;
        if (!slabs_find(&simulation->slabs, search, 1, &marks, error)) return false;
    }
    return true;
}

// ---- The report

// "ix = 3, iy = 4", or with a `last` cell "ix = 3..5, iy = 4".
static void add_cells(Text *text, const char *names, unsigned axes, const int64_t first[MAX_AXES],
                      const int64_t last[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!(axes >> axis & 1)) continue;
        text_format(text, "%si%c = %lld", axes & ((1U << axis) - 1) ? ", " : "", names[axis],
                    (long long)first[axis]);
        if (last[axis] > first[axis]) text_format(text, "..%lld", (long long)last[axis]);
    }
}

// What a search has found in an array, and one cell from the middle of that.
typedef struct {
    int array;
    Marks marks;
    int64_t cell[MAX_AXES];
    double value;
} Finding;

static bool examine(Simulation *simulation, Search search, Finding *finding, Error *error) {
    return find_middle(simulation, &search, finding->marks, finding->cell, error) &&
           search_read(simulation, search, &finding->value, error);
}

// `what` follows the field's name.
static bool report(Simulation *simulation, const Finding *finding, const char *what, Error *error) {
    const Array *of = &simulation->program->arrays.items[finding->array];
    const Field *field = &simulation->program->fields.items[of->field];
    bool is_list = level_is_list(simulation->program, of->level);
    const char *names = is_list ? "p" : "xyz";
    Text text = {.arena = &simulation->arena};
    text_format(&text, "`%s` %s: ", field->name, what);
    if (field->rank) text_format(&text, "its component %d", finding->array - field->first_array);
    text_format(&text, "%s is %s %s ", field->rank ? "" : "it", isnan(finding->value) ? "NaN" : "infinite",
                is_list ? "at the point" : "in the cell");
    add_cells(&text, names, of->axes, finding->cell, finding->cell);
    int64_t low[MAX_AXES], high[MAX_AXES];
    bool has_spread = false;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        low[axis] = lowest(&finding->marks, axis);
        high[axis] = finding->marks.above[axis] - 1;
        has_spread |= high[axis] > low[axis];
    }
    if (has_spread) text_add(&text, ", amid others in ");
    if (has_spread) add_cells(&text, names, of->axes, low, high);
    return error_at_site(simulation->program, field->site, error, STATUS_WRONG_RESULT, "%s",
                         text_string(&text));
}

// ---- Initialisers
//
// They may pass on the NaNs of a file, which mark missing data, and may give an exact infinity such as 1 / 0.
// One NaN and one infinity stand for all in their array.

static bool check_start(Simulation *simulation, int kernel, const Store *store, bool only_nans, bool *has_any,
                        Error *error) {
    Search search = search_of_array(simulation, store->array);
    search.only_nans = only_nans;
    Finding finding = {.array = store->array};
    Provenance provenance;
    if (!slabs_find(&simulation->slabs, &search, 1, &finding.marks, error)) return false;
    *has_any = finding.marks.above[0];
    if (!*has_any) return true;
    if (!examine(simulation, search, &finding, error) ||
        !provenance_of(simulation, kernel, store, finding.cell, &provenance, error))
        return false;
    if (provenance == PROVENANCE_INVALID)
        return report(simulation, &finding, "starts with a NaN that its initialiser makes from finite values",
                      error);
    const char *overflows = arena_format(&simulation->arena, "starts with a value too large for %s",
                                         storage_name(search.storage));
    return provenance != PROVENANCE_OVERFLOW || report(simulation, &finding, overflows, error);
}

bool finite_after_initialiser(Simulation *simulation, int kernel, Error *error) {
    const Program *program = simulation->program;
    if (!is_wanted(simulation)) return true;
    VEC_EACH (store, program->kernels.items[kernel].stores) {
        bool has_any = false;
        if (!is_declared_number(program, store->array)) continue;
        if (!check_start(simulation, kernel, store, false, &has_any, error) ||
            (has_any && !check_start(simulation, kernel, store, true, &has_any, error)))
            return false;
    }
    return true;
}

// ---- Checking

static bool check(Simulation *simulation, Error *error) {
    FiniteWatch *watch = &simulation->finite;
    for (int i = 0; i < watch->arrays.count; i++)
        watch->searches[i] = search_of_array(simulation, watch->arrays.items[i]);
    watch->checked_at = steps_begun(simulation);
    watch->checked_launches = simulation->statistics.launches;
    watch->has_changed = false;
    if (!slabs_find(&simulation->slabs, watch->searches, watch->arrays.count, watch->marks, error))
        return false;
    for (int i = 0; i < watch->arrays.count; i++) {
        if (!watch->marks[i].above[0]) continue;
        Finding finding = {watch->arrays.items[i], .marks = watch->marks[i]};
        const char *what =
            watch->checked_at == watch->finite_at
                ? "went non-finite"
                : arena_format(&simulation->arena, "went non-finite between steps %lld and %lld",
                               (long long)watch->finite_at, (long long)watch->checked_at);
        return examine(simulation, watch->searches[i], &finding, error) &&
               report(simulation, &finding, what, error);
    }
    watch->finite_at = watch->checked_at;
    return true;
}

bool simulation_check_finite(Simulation *simulation, Error *error) {
    if (!simulation->device->ops->finish(simulation->device, error)) return false;
    double began = clock_seconds();
    bool is_finite = simulation_protect(simulation, check, error);
    simulation->statistics.check_seconds += clock_seconds() - began;
    return is_finite;
}

static bool has_news(const Simulation *simulation) {
    RoutineKind kind = simulation->program->routines.items[simulation->position.routine].kind;
    return simulation->finite.has_changed && kind != ROUTINE_FINISH;
}

// Deferred rows go first, so that a file ends before its first NaN on every device.
static bool check_after_rows(Simulation *simulation, Error *error) {
    return backlog_clear(simulation, error) &&
           (!has_news(simulation) || simulation_check_finite(simulation, error));
}

bool finite_at_return(Simulation *simulation, Error *error) {
    bool ends_run = simulation->program->routines.items[simulation->position.routine].kind == ROUTINE_RUN;
    return ends_run ? check_after_rows(simulation, error) : finite_after_round(simulation, error);
}

// A formula may give NaN on purpose, so doubts bring on only one check between two regular ones.
bool finite_on_doubt(Simulation *simulation, Error *error) {
    if (!has_news(simulation) || simulation->finite.was_doubted) return true;
    simulation->finite.was_doubted = true;
    return simulation_check_finite(simulation, error);
}

bool finite_before_write(Simulation *simulation, const Write *write, Error *error) {
    VEC_EACH (item, write->items) {
        const Field *field = &simulation->program->fields.items[item->field];
        if (piecewise_kernel(&simulation->one_copy, item->field) >= 0) // its values are not there to look at
            return !has_news(simulation) || simulation_check_finite(simulation, error);
        for (int i = 0; i < field->components && has_news(simulation); i++) {
            Search search = search_of_array(simulation, field->first_array + i);
            Marks marks = {0};
            if (search.storage != STORAGE_TRUTH && !slabs_find(&simulation->slabs, &search, 1, &marks, error))
                return false;
            if (marks.above[0]) return finite_on_doubt(simulation, error);
        }
    }
    return true;
}

void finite_explain_failure(Simulation *simulation, Error *error) {
    Error finding;
    if (error->status != STATUS_WRONG_RESULT || !has_news(simulation)) return;
    if (simulation_check_finite(simulation, &finding) || finding.status != STATUS_WRONG_RESULT) return;
    bool located = error->located;
    error_set(error, STATUS_WRONG_RESULT, "%s\n%s", error->message, finding.message);
    error->located = located;
}

// ---- When a regular check is due

static double launch_cost(const Simulation *simulation, double bytes) {
    return fmax(bytes, device_is_gpu(&simulation->device->info) ? GPU_LAUNCH_BYTES : HOST_LAUNCH_BYTES);
}

void finite_note_launches(Simulation *simulation, int kernel, int count, int64_t bytes) {
    FiniteWatch *watch = &simulation->finite;
    watch->has_changed |= watch->is_watched[kernel];
    watch->step_has_begun |= watch->is_watched[kernel];
    watch->work += count * launch_cost(simulation, (double)bytes);
}

// A fused group does the work of several steps in the time of one.
static double work_between_checks(const Simulation *simulation) {
    const Program *program = simulation->program;
    double cost = LAUNCHES_PER_WAIT * launch_cost(simulation, 0);
    VEC_EACH (array, simulation->finite.arrays)
        cost +=
            launch_cost(simulation, (double)layout_of(program, simulation->scalars.grid, *array).elements *
                                        storage_bytes(program->arrays.items[*array].storage));
    bool is_in_cache = cost < (double)simulation->device->last_cache_bytes;
    return cost * WORK_PER_CHECK *
           MAX(MIN(simulation->statistics.most_fused, MOST_FUSED_GAIN), is_in_cache ? IN_CACHE_FACTOR : 1);
}

bool finite_after_round(Simulation *simulation, Error *error) {
    FiniteWatch *watch = &simulation->finite;
    int64_t launches = simulation->statistics.launches;
    if (launches < watch->next_look || !has_news(simulation) || !fields_are_whole(simulation)) return true;
    double per_launch = watch->work / (double)(launches - watch->looked_at);
    bool is_first = watch->looked_at == 0;
    watch->work = 0;
    watch->looked_at = launches;
    watch->next_look = launches + FIRST_LOOK_LAUNCHES;
    if (is_first || per_launch <= 0) return true;
    int64_t interval = (int64_t)ceil(work_between_checks(simulation) / per_launch);
    bool is_due = launches - watch->checked_launches >= interval;
    // The launches may grow heavier, so the pace is measured again long before.
    watch->next_look = least((is_due ? launches : watch->checked_launches) + interval, 2 * launches);
    if (!is_due) return true;
    bool is_finite = check_after_rows(simulation, error);
    watch->was_doubted = false;
    return is_finite;
}
