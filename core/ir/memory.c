#include "core/ir/memory.h"

#include "core/base/integer.h"

#include <math.h>

// The driver, the system and reductions need some too.
static const double usable_share = 0.95;

enum { GPU_GRAIN = 2 }; // a thread's usual count of planes; on a CPU, each thread gets equally many

static Layout layout_for(const MemorySetting *setting, int array) {
    return layout_in_window(setting->program, setting->grid, NULL, array, setting->on_host);
}

double memory_of_layout(const Program *program, int array, const Layout *layout) {
    double elements = (double)layout->stride[2] * (double)layout->cells[2];
    return elements * storage_bytes(program->arrays.items[array].storage);
}

double memory_of_array(const MemorySetting *setting, int array) {
    Layout layout = layout_for(setting, array);
    return memory_of_layout(setting->program, array, &layout);
}

SlabSizes memory_slabs(const MemorySetting *setting, const OneCopyPlan *plan, int array, int reach) {
    Layout layout = layout_for(setting, array);
    return one_copy_slabs(setting->program, plan, &layout,
                          setting->on_host ? setting->limits->compute_units : GPU_GRAIN, reach);
}

static double plane_bytes(const MemorySetting *setting, int array) {
    const Program *program = setting->program;
    return (double)layout_for(setting, array).stride[cut_axis(program)] *
           storage_bytes(program->arrays.items[array].storage);
}

double memory_of_room(const MemorySetting *setting, const OneCopyPlan *plan, int array) {
    if (!plan || !plan->has_room[array]) return 0;
    SlabSizes slabs = memory_slabs(setting, plan, array, 0);
    return (double)(slabs.planes + slabs.room) * plane_bytes(setting, array) -
           memory_of_array(setting, array);
}

// ---- Temporaries

static int field_count_of(const Action *action) {
    return action->kind == ACTION_WRITE ? action->write->items.count + 2 : action->kind == ACTION_LOAD;
}

// One of the fields of a `write` or `load`, or -1.
static int field_of(const Action *action, int number) {
    if (action->kind == ACTION_LOAD) return action->field;
    const Write *write = action->write;
    return number == 0 ? write->hide : number == 1 ? write->lic : write->items.items[number - 2].field;
}

bool field_evicts_spares(const Program *program, int field) {
    const Field *of = &program->fields.items[field];
    if (of->role != FIELD_TEMPORARY ||
        program->arrays.items[of->first_array].axes != (1U << program->grid.dims) - 1)
        return false;
    ACTION_EACH (action, program->root)
        for (int i = 0; i < field_count_of(action); i++)
            if (field_of(action, i) == field) return true;
    return false;
}

static double temporary_bytes(const MemorySetting *setting, const OneCopyPlan *plan, int field) {
    const Program *program = setting->program;
    const Field *of = &program->fields.items[field];
    if (of->role != FIELD_TEMPORARY) return 0;
    if (!plan || plan->waiting_kernel[field] < 0)
        return of->components * memory_of_array(setting, of->first_array);
    int64_t planes = one_copy_piece(program, setting->grid[cut_axis(program)]);
    return of->components * (double)planes * plane_bytes(setting, of->first_array);
}

static bool takes_deposits(const Program *program, int array) {
    if (program->fields.items[program->arrays.items[array].field].role != FIELD_TEMPORARY) return false;
    ACTION_EACH (action, program->root)
        if (action->kind == ACTION_DEPOSIT && action->array == array) return true;
    return false;
}

// The temporaries of one action are in use together.
static double temporary_peak(const MemorySetting *setting, const OneCopyPlan *plan, double spares) {
    const Program *program = setting->program;
    double peak = 0;
    ACTION_EACH (action, program->root) {
        double evicting = 0, others = 0;
        for (int i = 0; i < field_count_of(action); i++) {
            int field = field_of(action, i);
            if (field < 0) continue;
            bool evicts = field_evicts_spares(program, field) && !(plan && plan->waiting_kernel[field] >= 0);
            *(evicts ? &evicting : &others) += temporary_bytes(setting, plan, field);
        }
        peak = fmax(peak, others + fmax(evicting - spares, 0));
    }
    VEC_EACH (kernel, program->kernels) {
        int array = kernel->stores.count ? kernel->stores.items[0].array
                    : kernel->kept_axes  ? kernel->reductions.items[0].target
                                         : -1;
        int field = array < 0 ? -1 : program->arrays.items[array].field;
        if (field >= 0 && !field_evicts_spares(program, field) && !takes_deposits(program, array))
            peak = fmax(peak, temporary_bytes(setting, plan, field));
    }
    return peak;
}

// ---- Added arrays

static void note_routine(const Plan *plan, const Routine *routine, const OneCopyPlan *one_copy,
                         bool *is_used) {
    InstructionSpan span = plan->spans[routine->body->number];
    for (int at = span.first; at < span.end; at++) {
        const Instruction *launch = &plan->instructions.items[at];
        if (launch->kind != INSTRUCTION_LAUNCH) continue;
        const Group *group = &plan->groups.items[launch->group];
        if (one_copy && (group_is_fused(group) || one_copy->groups[launch->group].slides.count)) continue;
        VEC_EACH (array, group->chain->written) is_used[*array] = true;
    }
}

// The keys that deposits are sorted by, and the temporaries that they are summed in, stay once they are made.
static double deposit_bytes(const MemorySetting *setting, Arena *arena) {
    const Program *program = setting->program;
    bool *is_counted = ARENA_NEW(arena, bool, program->arrays.count);
    double keys = 0, sums = 0;
    ACTION_EACH (action, program->root) {
        if (action->kind != ACTION_DEPOSIT) continue;
        int level = program->arrays.items[program->fields.items[action->field].first_array].level;
        keys = fmax(keys, 2.0 * sizeof(uint64_t) * level_size(program, setting->grid, level));
        if (!is_counted[action->array])
            sums += temporary_bytes(setting, NULL, program->arrays.items[action->array].field);
        is_counted[action->array] = true;
    }
    return keys + sums;
}

Memory memory_count(const MemorySetting *setting, const Plan *plan, const OneCopyPlan *one_copy,
                    Arena *arena) {
    const Program *program = setting->program;
    bool *is_used = ARENA_NEW(arena, bool, program->arrays.count), *is_spare = spare_arrays(program, arena);
    bool has_run = program_find_routine(program, ROUTINE_RUN, NULL) >= 0;
    VEC_EACH (routine, program->routines)
        if (!has_run || (routine->kind != ROUTINE_KERNEL && routine->kind != ROUTINE_PROC))
            note_routine(plan, routine, one_copy, is_used);
    Memory memory = {0};
    double spares = 0;
    for (int array = 0; array < program->arrays.count; array++) {
        int field = program->arrays.items[array].field;
        if (field < 0 ? !is_used[array] : program->fields.items[field].role == FIELD_TEMPORARY) continue;
        *(field >= 0        ? &memory.fields
          : is_spare[array] ? &spares
                            : &memory.derived) += memory_of_array(setting, array);
        memory.second += memory_of_room(setting, one_copy, array);
    }
    memory.derived += deposit_bytes(setting, arena);
    memory.second += spares;
    memory.temporary = temporary_peak(setting, one_copy, spares);
    return memory;
}

double memory_peak(Memory memory) {
    return memory.fields + memory.derived + memory.second + memory.temporary;
}

double memory_usable(const DeviceLimits *limits) {
    double all = limits->memory_bytes ? (double)limits->memory_bytes : INFINITY;
    return usable_share * (limits->free_bytes ? fmin(all, (double)limits->free_bytes) : all);
}

// Each rank gathers the whole of an array that is read by data, beside its own slab of it.
static double gathered_bytes(const MemorySetting *setting, const Plan *plan) {
    double bytes = 0;
    for (int array = 0; array < plan->program->arrays.count; array++) {
        bool is_gathered = false;
        VEC_EACH (group, plan->groups) is_gathered |= chain_reads_by_data(group->chain, array);
        if (is_gathered) bytes += memory_of_array(setting, array);
    }
    return bytes;
}

// Ranks must all come to the same answer, and they agree only on how much memory they have in all.
bool memory_fits(const MemorySetting *setting, const Plan *plan, Arena *arena) {
    DeviceLimits limits = *setting->limits;
    double bytes = memory_peak(memory_count(setting, plan, NULL, arena));
    if (limits.ranks <= 1) return bytes <= memory_usable(&limits);
    int axis = cut_axis(plan->program), reach = 0;
    VEC_EACH (group, plan->groups) {
        const Halo *halo = &group->chain->stages.items[0].reach;
        raise_to(&reach, (int)most(halo->low[axis], halo->high[axis]));
    }
    int64_t planes = ceil_div(setting->grid[axis], limits.ranks) + 2 * (int64_t)reach;
    limits.free_bytes = 0;
    bytes *= (double)planes / (double)setting->grid[axis];
    return bytes + gathered_bytes(setting, plan) <= memory_usable(&limits);
}

const OneCopyPlan *memory_choose(const MemorySetting *setting, const Plan *plan, Arena *arena) {
    const DeviceLimits *limits = setting->limits;
    if (limits->copies == 2 || limits->ranks > 1 || plan->program->gradients.count) return NULL;
    double two = limits->copies == 1
                     ? INFINITY
                     : memory_peak(memory_count(setting, plan_without_fusion(arena, plan), NULL, arena));
    if (limits->copies == 0 && two <= memory_usable(limits)) return NULL;
    OneCopyPlan *one = ARENA_NEW(arena, OneCopyPlan, 1);
    *one = one_copy_plan(plan, one_copy_most_reach(plan->program, setting->grid[cut_axis(plan->program)]),
                         NULL, arena);
    if (memory_peak(memory_count(setting, plan, one, arena)) > memory_usable(limits))
        *one = one_copy_plan(plan, -1, NULL, arena);
    return one->has_slides && memory_peak(memory_count(setting, plan, one, arena)) < two ? one : NULL;
}
