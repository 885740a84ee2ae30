#include "backends/code.h"

#include "backends/unit.h"
#include "core/base/identifier.h"
#include "gen/lower/formula.h"
#include "gen/schedule/planner.h"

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
    const CodeRequest *request;
    Unit library;
    VEC(Printed) printed; // the library's functions
    Plan *plan;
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
    addressed.addressing = generator->plan->addressing;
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

bool code_generate(Arena *arena, const Program *program, const CodeRequest *request, Plan *plan,
                   Error *error) {
    Target target = {request->dialect, request->limits, request->schedule,
                     .grid_is_known = !request->library_prefix};
    if (!schedule_program(arena, program, target, plan, error)) return false;
    Generator generator = {arena,        program,
                           request,      {.dialect = request->dialect, .functions.arena = arena},
                           .plan = plan, .error = error};
    VEC_EACH (group, plan->groups) {
        const Group *twin = group->loop ? &plan->groups.items[program->kernels.count] : group;
        while (twin->chain != group->chain) twin++;
        if (twin < group)
            group->code = twin->code;
        else if (group->schedule && !generate_chain(&generator, group->chain, group->schedule, &group->code))
            return false;
    }
    const char *shared = request->library_prefix ? unit_source(&generator.library) : NULL;
    VEC_EACH (group, plan->groups)
        if (shared) group->code.source = shared;
    return true;
}
