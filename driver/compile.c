// Every phase of the compiler, in order. docs/internals/phases.md follows a small spec through them.
#include "driver/compile.h"

#include "backends/code.h"
#include "backends/library/c_text.h"
#include "core/ir/dump.h"
#include "gen/gradient/gradient.h"
#include "gen/passes/pass.h"
#include "gen/schedule/loops.h"
#include "gen/schedule/planner.h"
#include "runtime/simulation.h"

#include <string.h>

const char *precision_label(Precision precision) {
    return precision == PRECISION_F32 ? "f32" : "f64";
}

// What the phases are given, and what they hand on.
typedef struct {
    const char *first, *last; // of the phases to run
    Arena *arena;
    Error *error;
    CompileOptions options;
    const EvaluateRequest *request;
    Evaluation *evaluation;
    Program *program;
    Arena scratch;          // of the passes
    const Kernel *formulas; // for gradients
    Target target;
    const char *library_prefix;
    Plan *plan;
    const Function *functions;
} Compilation;

static bool parse(Compilation *c) {
    return parse_spec(c->arena, c->request, c->evaluation, c->error);
}

static bool evaluate(Compilation *c) {
    if (!evaluate_spec(c->evaluation, c->error)) return false;
    c->program = c->evaluation->program;
    for (int i = 0; c->options.all_in_f64 && i < c->program->arrays.count; i++)
        if (c->program->arrays.items[i].storage != STORAGE_TRUTH)
            c->program->arrays.items[i].storage = STORAGE_F64;
    VEC_EACH (kernel, c->program->kernels)
        if (c->options.all_in_f64) kernel->precision = PRECISION_F64;
    return program_check_outputs(c->program, c->error);
}

static Passes passes_of(Compilation *c) {
    return (Passes){c->program, &c->program->graph, c->arena, &c->scratch, c->options.is_standalone};
}

static bool note_formulas(Compilation *c) {
    Passes passes = passes_of(c);
    c->formulas = keep_formulas(&passes);
    return true;
}

static bool add_gradients(Compilation *c);

static bool reserve_spares(Compilation *c) {
    loops_reserve_buffers(c->program);
    return check_frozen(c->program, &c->scratch, c->error);
}

static bool schedule(Compilation *c) {
    c->plan = ARENA_NEW(c->arena, Plan, 1);
    if (!schedule_program(c->arena, c->program, c->target, c->plan, c->error)) return false;
    const ScheduleRequest *asked = &c->target.request;
    c->plan->is_as_asked = asked->shape || asked->fuse > 1 || asked->tile[0] || asked->patch[0];
    c->plan->target = memcpy(ARENA_NEW(c->arena, Target, 1), &c->target, sizeof c->target);
    return true;
}

static bool lower(Compilation *c) {
    c->functions = lower_plan(c->arena, c->plan);
    return true;
}

static bool print(Compilation *c) {
    return print_plan(c->arena, c->plan, c->functions, c->library_prefix, c->error);
}

typedef enum { DUMP_PROGRAM, DUMP_SYNTAX, DUMP_PLAN, DUMP_FUNCTIONS, DUMP_ROUTES, DUMP_SOURCES } DumpKind;

typedef struct {
    const char *name;
    bool (*run)(Compilation *c);
    DumpKind dump;
    // A pass changes the program in place, and cannot fail.
    void (*on_kernel)(Passes *passes, Kernel *kernel);
    void (*on_program)(Passes *passes);
    bool simplifies; // it may change how results round
} Phase;

static const Phase phases[] = {
    // The same for every device:
    {"parse", parse, .dump = DUMP_SYNTAX},
    {"evaluate", .run = evaluate},
    {"pack", .on_program = pack_stores},
    {"dither", .on_kernel = dither_stores},
    {"box", .on_kernel = find_box},
    {"formulas", .run = note_formulas},
    {"ints", .on_kernel = type_indices},
    {"wholes", .on_kernel = widen_wholes},
    {"powers", .on_kernel = expand_powers, .simplifies = true},
    {"cancel", .on_kernel = cancel_against_packing, .simplifies = true},
    {"deviations", .on_kernel = separate_deviations, .simplifies = true},
    {"sums", .on_kernel = add_partial_sums, .simplifies = true},
    {"simplify", .on_kernel = simplify_kernel, .simplifies = true},
    {"hoist", .on_kernel = hoist_scalars},
    {"zeros", .on_kernel = cancel_zeros, .simplifies = true},
    {"gradient", .run = add_gradients},
    {"unpack", .on_program = unpack_loads},
    {"checks", .on_program = hoist_checks},
    {"bodies", .on_program = box_sums_over_bodies},
    {"postpone", .on_program = postpone_stores},
    {"join", .on_program = join_kernels},
    {"split", .on_program = split_kernels},
    {"turns", .on_program = give_points_turns},
    {"masks", .on_program = put_masks_first},
    {"rough", .on_program = derive_near_mask},
    {"buffers", .on_program = assign_buffers},
    {"dead", .on_program = drop_dead_stores},
    {"awaited", .on_program = mark_awaited},
    {"order", .on_kernel = order_stores},
    {"spares", .run = reserve_spares},
    // For one device:
    {"schedule", schedule, .dump = DUMP_PLAN},
    {"lower", lower, .dump = DUMP_FUNCTIONS},
    {"routes", .dump = DUMP_ROUTES},
    {"print", print, .dump = DUMP_SOURCES},
};

const char *phase_name(int number) {
    return number < COUNT_OF(phases) ? phases[number].name : NULL;
}

static void dump(const Compilation *c, DumpKind kind, Text *text) {
    switch (kind) {
    case DUMP_SYNTAX: dump_syntax(text, c->evaluation->syntax); break;
    case DUMP_PROGRAM: dump_program(text, c->program); break;
    case DUMP_PLAN: dump_plan(text, c->plan); break;
    case DUMP_FUNCTIONS: dump_functions(text, c->plan, c->functions); break;
    case DUMP_ROUTES: dump_routes(text, c->plan); break;
    case DUMP_SOURCES:
        VEC_EACH (group, c->plan->groups)
            if (group->code.source)
                text_format(text, "// Group %d\n%s\n", (int)(group - c->plan->groups.items),
                            group->code.source);
    }
}

// A pass on kernels starts at the one of this number.
static void run_pass(Compilation *c, const Phase *phase, int first_kernel) {
    Passes passes = passes_of(c);
    if (phase->simplifies && c->options.skip_simplifier) return;
    if (phase->on_program) phase->on_program(&passes);
    for (int k = first_kernel; phase->on_kernel && k < c->program->kernels.count; k++) {
        phase->on_kernel(&passes, &c->program->kernels.items[k]);
        arena_free(&c->scratch);
    }
    arena_free(&c->scratch);
}

// The new kernels catch up on the passes that the spec's own have been through since their formulas were
// kept.
static bool add_gradients(Compilation *c) {
    Passes passes = passes_of(c);
    int first_kernel = reverse_gradients(&passes, c->formulas);
    arena_free(&c->scratch);
    const Phase *phase = phases;
    while (phase->run != note_formulas) phase++;
    for (; phase->run != add_gradients; phase++) run_pass(c, phase, first_kernel);
    return true;
}

static bool run_phases(void *context) {
    Compilation *c = context;
    const Phase *phase = phases;
    while (strcmp(phase->name, c->first) != 0) phase++;
    for (bool is_last = false; !is_last; phase++) {
        c->scratch.on_full = c->arena->on_full;
        if (phase->run && !phase->run(c)) return false;
        if (phase->on_kernel || phase->on_program) run_pass(c, phase, 0);
        PhaseDump *wanted = c->options.dump;
        if (wanted && strcmp(wanted->after, phase->name) == 0) {
            dump(c, phase->dump, &wanted->text);
            return wanted->is_done = true;
        }
        is_last = strcmp(phase->name, c->last) == 0;
    }
    return true;
}

static bool compile(Compilation *c, const CompileOptions *options) {
    if (options) c->options = *options;
    bool compiled = arena_protect(c->arena, run_phases, c, c->error);
    arena_free(&c->scratch);
    return compiled;
}

bool compile_spec(Arena *arena, EvaluateRequest request, const CompileOptions *options, Evaluation *result,
                  Error *error) {
    request.samples_apart = options && options->is_standalone;
    if (!request.reader.source) request.reader = disk_reader;
    return compile(&(Compilation){"parse", "spares", arena, error, .request = &request, .evaluation = result},
                   options);
}

bool compile_passes(Program *program, const CompileOptions *options, Error *error) {
    return compile(&(Compilation){"pack", "spares", program->graph.arena, error, .program = program},
                   options);
}

static const Plan *make_sparse(Arena *arena, const Plan *dense, const struct Sparsity *sparsity,
                               Error *error) {
    Target target = *dense->target;
    target.sparsity = sparsity;
    const Plan *plan = compile_plan(arena, dense->program, target, NULL, NULL, error);
    return plan && !plan_is_fused(dense) ? plan_without_fusion(arena, plan) : plan;
}

Plan *compile_plan(Arena *arena, const Program *program, Target target, const char *library_prefix,
                   const CompileOptions *options, Error *error) {
    target.grid_is_known = !library_prefix;
    Compilation c = {"schedule",
                     "print",
                     arena,
                     error,
                     .program = (Program *)program,
                     .target = target,
                     .library_prefix = library_prefix};
    if (!compile(&c, options)) return NULL;
    if (!library_prefix) c.plan->make_sparse = make_sparse;
    return c.plan;
}

Target device_target(const DeviceInfo *device, ScheduleRequest schedule) {
    Target target = {device->dialect, device->limits, .request = schedule};
    target.limits.memory_bytes = device->memory_bytes;
    return target;
}

bool compile_code(Arena *arena, const Program *program, const DeviceInfo *device, ScheduleRequest schedule,
                  const Plan **plan, Error *error) {
    *plan = device->dialect == DIALECT_COUNT
                ? NULL
                : compile_plan(arena, program, device_target(device, schedule), NULL, NULL, error);
    return *plan || device->dialect == DIALECT_COUNT;
}

Plan *compile_library(Arena *arena, const Program *program, const LibraryRequest *request, Dialect dialect,
                      Error *error) {
    Target target = {dialect, typical_limits(dialect), .request = request->schedule};
    target.limits.addressing.windows = request->for_ranks;
    target.limits.copies = request->for_one_copy;
    return compile_plan(arena, program, target,
                        arena_format(arena, "%s_kernel", c_prefix(arena, program->name)), NULL, error);
}
