#include "backends/code.h"

#include "backends/unit.h"
#include "core/base/identifier.h"
#include "core/base/integer.h"
#include "core/ir/memory.h"
#include "gen/lower/formula.h"
#include "gen/schedule/fusion.h"
#include "gen/schedule/tuning.h"

#include <string.h>

DeviceLimits code_default_limits(Dialect dialect) {
    if (dialect == DIALECT_OMP) return (DeviceLimits){.compute_units = 8, .cache_bytes = 1 << 19};
    if (dialect == DIALECT_CUDA)
        return (DeviceLimits){.compute_units = 128,
                              .group_threads = 1024,
                              .shared_bytes = 48 << 10,
                              .is_gpu = true,
                              .has_lane_shift = true};
    return (DeviceLimits){
        .compute_units = 128, .group_threads = 256, .shared_bytes = 32 << 10, .is_gpu = true};
}

typedef struct {
    const char *text, *entry;
} Printed;

typedef struct {
    Arena *arena;
    const Program *program;
    const Program *whole; // with the grid that schedules are remembered under
    const CodeRequest *request;
    Target target;
    Unit library;
    VEC(Printed) printed; // the library's functions
    ProgramCode *code;
    Error *error;
} Generator;

static const char *title_of(const Generator *generator, const Chain *chain) {
    const char *title = kernel_title(generator->arena, generator->program, chain->stages.items[0].kernel);
    if (chain->stages.count > 1)
        title = arena_format(generator->arena, "%d steps in one pass, starting with %s", chain->steps, title);
    return title;
}

// A source of its own does not say where its kernel is from, so that equal kernels share one.
// In a library, equal kernels share the first one's function.
static bool generate_chain(Generator *generator, const Chain *stages, const Schedule *schedule,
                           KernelCode *code) {
    Arena *arena = generator->arena;
    Chain addressed = *stages, *chain = &addressed;
    addressed.addressing = generator->code->addressing;
    const char *prefix = generator->request->library_prefix;
    const char *name = name_as_identifier(arena, chain->stages.items[0].kernel->name);
    if (chain->stages.count > 1) name = arena_format(arena, "%s_fused%d", name, chain->steps);
    code->entry = arena_format(arena, "kernel_%s", name);
    Unit own = {.dialect = generator->request->dialect, .functions.arena = arena, .is_stripped = true};
    if (!unit_add(&own, chain, schedule, code, generator->error)) return false;
    if (!prefix) {
        code->source = unit_source(&own);
        return true;
    }
    const char *text = text_string(&own.functions);
    VEC_EACH (earlier, generator->printed) {
        if (strcmp(earlier->text, text) != 0) continue;
        code->entry = earlier->entry;
        return true;
    }
    *code = (KernelCode){.entry = arena_format(arena, "%s%d_%s", prefix, generator->printed.count, name)};
    VEC_PUSH(arena, generator->printed, (Printed){text, code->entry});
    text_format(&generator->library.functions, "\n// %s\n", title_of(generator, chain));
    return unit_add(&generator->library, chain, schedule, code, generator->error);
}

static bool generate_kernel(Generator *generator, const Kernel *kernel, KernelCode *code) {
    code->shape = code->summary = "none";
    if (kernel->stores.count + kernel->reductions.count == 0) return true;
    Chain chain = chain_of_kernel(generator->arena, generator->program, kernel);
    Schedule schedule;
    Target target = tuning_for_kernel(generator->arena, generator->whole, kernel, &generator->target);
    return schedule_choose(generator->arena, &chain, &target, &schedule, generator->error) &&
           generate_chain(generator, &chain, &schedule, code);
}

// A kernel's own routine and the `repeat` around its call usually come to the same passes.
static bool reuse_passes(Generator *generator, const Loops *loops, const Loop *loop, LoopReport *report) {
    ProgramCode *code = generator->code;
    for (const Loop *earlier = loops->items; earlier < loop; earlier++) {
        if (!loops_are_alike(earlier, loop)) continue;
        const LoopReport *same = &code->loops.items[earlier - loops->items];
        *report = (LoopReport){report->site, report->is_routine, same->steps, same->summary, same->table};
        for (int i = 0, count = code->passes.count; i < count; i++) {
            FusedPass pass = code->passes.items[i];
            if (pass.first != earlier->first) continue;
            pass.first = loop->first;
            pass.counter = loop->counter;
            VEC_PUSH(generator->arena, code->passes, pass);
        }
        return true;
    }
    return false;
}

static bool generate_passes(Generator *generator, const Loop *loop, LoopReport *report) {
    Target target = tuning_for_loop(generator->arena, generator->whole, loop, &generator->target);
    if (generator->code->addressing.slabs) {
        report->summary = "the fields have only one copy";
        return true;
    }
    Fusion fusion = fusion_choose(generator->arena, generator->program, loop, &target);
    bool tuned_to_one = target.request.fuse == 1 && generator->target.request.fuse != 1;
    report->summary = tuned_to_one && !loop->obstacle ? "`tune` chose single steps" : fusion.remark;
    VEC_EACH (plan, fusion.plans) {
        if (plan->chain && !generate_chain(generator, plan->chain, &plan->schedule, &plan->pass.code))
            return false;
        VEC_PUSH(generator->arena, generator->code->passes, plan->pass);
        if (plan > fusion.plans.items) continue;
        report->steps = plan->pass.steps;
        report->summary = arena_format(generator->arena, "%s%s%s", plan->pass.code.summary,
                                       fusion.remark ? "; " : "", fusion.remark ? fusion.remark : "");
        report->table = plan->table;
    }
    return true;
}

static bool generate_loops(Generator *generator) {
    Loops loops = loops_find(generator->arena, generator->program);
    VEC_EACH (loop, loops) {
        LoopReport report = {.site = loop->site, .is_routine = loop->counter < 0, .steps = 1};
        if (!reuse_passes(generator, &loops, loop, &report) && !generate_passes(generator, loop, &report))
            return false;
        VEC_PUSH(generator->arena, generator->code->loops, report);
    }
    return true;
}

// Schedules are chosen for the part of the grid that one rank or launch has. A row's length must stay exact.
static const Program *with_one_slab(Arena *arena, const Program *program, int ranks) {
    Program *slab = ARENA_NEW(arena, Program, 1);
    *slab = *program;
    int64_t *planes = &slab->grid.known_cells[cut_axis(program)];
    if (program->grid.dims < 2) return slab;
    *planes = ceil_div(*planes, ranks);
    VEC_EACH (level, program->levels)
        *planes = most(*planes, (int64_t)1 << level->halvings[cut_axis(program)]);
    return slab;
}

bool code_generate(Arena *arena, const Program *program, const CodeRequest *request, ProgramCode *code,
                   Error *error) {
    KernelCode *kernels = ARENA_NEW(arena, KernelCode, program->kernels.count);
    *code = (ProgramCode){
        .dialect = request->dialect, .addressing = request->limits.addressing, .kernels = kernels};
    MemorySetting setting = {program, program->grid.known_cells, request->dialect == DIALECT_OMP,
                             &request->limits};
    bool has_one_copy = memory_choose(&setting, arena);
    code->addressing.slabs = has_one_copy;
    // Elsewhere the pointer itself moves.
    code->addressing.starts = (code->addressing.starts || has_one_copy) && request->dialect == DIALECT_OPENCL;
    const Program *whole = program;
    if (has_one_copy) program = with_one_slab(arena, program, ROOM_DIVISOR);
    if (request->limits.ranks > 1) program = with_one_slab(arena, program, request->limits.ranks);
    Generator generator = {
        arena,
        program,
        whole,
        request,
        {request->dialect, request->limits, request->schedule, .grid_is_known = !request->library_prefix},
        {.dialect = request->dialect, .functions.arena = arena},
        .code = code,
        .error = error};
    for (int i = 0; i < program->kernels.count; i++)
        if (!generate_kernel(&generator, &program->kernels.items[i], &kernels[i])) return false;
    if (!generate_loops(&generator)) return false;
    if (!request->library_prefix) return true;
    const char *source = unit_source(&generator.library);
    for (int i = 0; i < program->kernels.count; i++) kernels[i].source = source;
    VEC_EACH (pass, code->passes) pass->code.source = source;
    return true;
}
