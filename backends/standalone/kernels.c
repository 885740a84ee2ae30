#include "backends/standalone/kernels.h"

#include "core/base/embedded.h"
#include "core/base/identifier.h"
#include "core/base/integer.h"
#include "gen/lower/common/formula.h"
#include "gen/lower/lower.h"
#include "gen/schedule/traits.h"
#include "gen/schedule/tuning.h"

enum { ROWS_WITHOUT_PACKS = 4 };

typedef struct {
    const Interface *interface;
    Target target;
    StandaloneKernels *result;
    Error *error;
} VariantMaker;

// templates/standalone/exact.cu says why. Its type and a plain real cannot share a ?: without casts.
static const Spelling *exact_cuda_spelling(Arena *arena) {
    Spelling *spelling = ARENA_NEW(arena, Spelling, 1);
    *spelling = *dialect_spelling(DIALECT_CUDA);
    spelling->real_ops[OP_MUL] = "sc_mul_rn($*)";
    spelling->real_ops[OP_SELECT] = "($0 ? ($T)$1 : ($T)$2)";
    return spelling;
}

static bool add_variant(const VariantMaker *maker, const Chain *chain, const Schedule *schedule,
                        const char *about, KernelVariant *variant) {
    Arena *arena = maker->interface->arena;
    StandaloneKernels *result = maker->result;
    const char *name = chain->stages.items[0].kernel->name;
    variant->number = result->entries.count;
    variant->code.entry = arena_format(arena, "%s_kernel%d_%s", maker->interface->prefix, variant->number,
                                       name_as_identifier(arena, name));
    text_format(&result->unit.functions, "\n// %s%s\n",
                kernel_title(arena, chain->program, chain->stages.items[0].kernel), about);
    if (variant->needs_nvidia) text_add(&result->unit.functions, "#ifdef SC_NVIDIA\n");
    Function function = lower_chain(arena, chain, schedule, result->unit.dialect, &variant->code);
    if (!unit_add(&result->unit, &function, variant->code.entry, maker->error)) return false;
    if (variant->needs_nvidia) text_add(&result->unit.functions, "#endif\n");
    VEC_PUSH(arena, result->entries, *variant);
    return true;
}

static bool add_quicker(const VariantMaker *maker, const Chain *chain, Schedule schedule,
                        StandaloneKernel *standalone) {
    const Halo *reach = &chain->stages.items[0].reach;
    KernelVariant variant = {.pack = schedule.patch[0],
                             .needs_nvidia = maker->target.dialect == DIALECT_OPENCL && schedule.table &&
                                             schedule.table->has_shuffles};
    for (int axis = 0; axis < MAX_AXES && !schedule.wraps_once; axis++)
        if (chain->program->grid.periodic[axis])
            variant.least_cells[axis] = (int)most(reach->low[axis], reach->high[axis]);
    schedule.wraps_once = true;
    // A kernel that can end a row within a pack is a little slower on other rows.
    schedule.whole_packs = traits_of(chain).cells[0] % variant.pack == 0;
    variant.fills_padding = !schedule.whole_packs;
    if (!add_variant(maker, chain, &schedule, variant.needs_nvidia ? ", for NVIDIA's GPUs" : "", &variant))
        return false;
    VEC_PUSH(maker->interface->arena, standalone->quicker, variant);
    return true;
}

// A march gains from NVIDIA's larger groups and from its own instructions.
static bool add_nvidia_variant(const VariantMaker *maker, const Chain *chain, Target target,
                               StandaloneKernel *standalone) {
    Schedule schedule;
    target.limits = typical_limits(DIALECT_CUDA);
    return schedule_choose(maker->interface->arena, chain, &target, &schedule, maker->error) &&
           (schedule.shape == SHAPE_GLOBAL || add_quicker(maker, chain, schedule, standalone));
}

// Unaligned rows of a group share their first and last sector of memory with the next group, so long ones
// waste less.
static ScheduleRequest request_without_packs(const Chain *chain, GpuShape shape) {
    static const int flat[] = {256, 1}, global[] = {64, 1}, column[] = {128, 4};
    Traits traits = traits_of(chain);
    ScheduleRequest request = {.shape = shape, .patch = {1, traits.light ? ROWS_WITHOUT_PACKS : 1}};
    const int *group = traits.dims < 3 ? flat : shape == SHAPE_GLOBAL ? global : column;
    if (traits.light && shape != SHAPE_SHARED && traits.cells[0] >= 2 * group[0])
        request.group[0] = group[0], request.group[1] = group[1];
    return request;
}

static bool add_gpu_variants(const VariantMaker *maker, const Chain *chain, Schedule schedule,
                             StandaloneKernel *standalone) {
    bool has_packs = schedule.patch[0] > 1;
    if ((has_packs || !schedule.wraps_once) && !add_quicker(maker, chain, schedule, standalone)) return false;
    if (has_packs) {
        Target single = maker->target;
        single.request = request_without_packs(chain, schedule.shape);
        if (!schedule_choose(maker->interface->arena, chain, &single, &schedule, maker->error)) return false;
    }
    return add_variant(maker, chain, &schedule,
                       standalone->quicker.count ? ", for any grid and alignment" : "", &standalone->general);
}

static bool add_kernel(const VariantMaker *maker, const Kernel *kernel, StandaloneKernel *standalone) {
    Arena *arena = maker->interface->arena;
    const Program *program = maker->interface->program;
    if (standalone->general.code.entry || kernel->stores.count + kernel->reductions.count == 0) return true;
    Chain chain = chain_of_kernel(arena, program, kernel);
    Schedule schedule;
    Target tuned = tuning_for_kernel(arena, program, kernel, &maker->target);
    if (!schedule_choose(arena, &chain, &tuned, &schedule, maker->error)) return false;
    bool on_host = maker->target.dialect == DIALECT_OMP;
    if (!on_host && kernel->stores.count)
        return (maker->target.dialect == DIALECT_CUDA ||
                add_nvidia_variant(maker, &chain, tuned, standalone)) &&
               add_gpu_variants(maker, &chain, schedule, standalone);

    schedule.caller_owned = on_host;
    if (!add_variant(maker, &chain, &schedule, "", &standalone->general)) return false;
    VEC_EACH (parameter, standalone->general.code.parameters)
        if (parameter->kind == PARAMETER_ARRAY)
            standalone->cell_bytes += storage_bytes(program->arrays.items[parameter->ref].storage);
    if (kernel->stores.count && !tuned.request.tile[1]) {
        Traits traits = traits_of(&chain);
        standalone->plane_bytes = traits.plane_bytes;
        standalone->radius = traits.radius;
    }
    return true;
}

bool standalone_kernels_generate(const Interface *interface, Dialect dialect, const LibraryRequest *request,
                                 StandaloneKernels *result, Error *error) {
    Arena *arena = interface->arena;
    const Program *program = interface->program;
    *result = (StandaloneKernels){.unit = {.dialect = dialect, .functions.arena = arena, .is_static = true},
                                  .kernels = ARENA_NEW(arena, StandaloneKernel, program->kernels.count)};
    if (dialect == DIALECT_CUDA) result->unit.spelling = exact_cuda_spelling(arena);
    if (dialect == DIALECT_OMP) result->unit.templates = embedded_text("templates/standalone/caller_owned.c");
    VariantMaker maker = {
        interface,
        {.dialect = dialect, .limits = typical_limits(dialect), .request = request->schedule},
        result,
        error};
    VEC_EACH (procedure, interface->procedures)
        ACTION_EACH (action, procedure->routine->body)
            if (action->kind == ACTION_STAGE && !add_kernel(&maker, &program->kernels.items[action->kernel],
                                                            &result->kernels[action->kernel]))
                return false;
    return true;
}
