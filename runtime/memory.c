// The memory of a simulation's arrays: one copy or two, whether they fit, and allocating them.
#include "runtime/state.h"

#include <stdio.h>

MemorySetting memory_setting_of(const Simulation *simulation) {
    const Device *device = simulation->device;
    return (MemorySetting){simulation->program, simulation->grid, device->is_host, &device->info.limits};
}

static bool choose_copies(Simulation *simulation, Error *error) {
    const Device *device = simulation->device;
    DeviceLimits limits = device->info.limits;
    limits.memory_bytes = MAX(device->info.memory_bytes - device->allocated_bytes, 1);
    if (limits.free_bytes) limits.free_bytes = MAX(limits.free_bytes - device->allocated_bytes, 1);
    MemorySetting setting = memory_setting_of(simulation);
    setting.limits = &limits;
    simulation->one_copy = memory_choose(&setting, &simulation->arena);
    if (!simulation->one_copy || device->is_host || simulation->code->addressing.slabs) return true;
    simulation->one_copy = NULL;
    return limits.copies != 1 ||
           error_set(error, STATUS_BAD_INPUT,
                     "these kernels cannot work with one copy; generate them with --copies 1");
}

static double bytes_with_room(const Simulation *simulation, int array) {
    Layout layout = array_layout(simulation, array);
    MemorySetting setting = memory_setting_of(simulation);
    return memory_of_layout(simulation->program, array, &layout) +
           memory_of_room(&setting, simulation->one_copy, array);
}

// In one-copy mode no pass runs, and a sliding kernel's second buffers are only names.
static bool launcher_needs(const Simulation *simulation, int launcher, int array) {
    const Program *program = simulation->program;
    int field = program->arrays.items[array].field;
    if (field >= 0) return program->fields.items[field].role != FIELD_TEMPORARY;
    if (!simulation->one_copy) return true;
    if (launcher >= program->kernels.count) return false;
    const KernelSlides *kernel = &simulation->one_copy->kernels[launcher];
    return !simulation->is_spare[array] || !(kernel->slides.count || kernel->copies_back);
}

static bool needs_array(const Simulation *simulation, int array) {
    for (int i = 0; i < simulation->launcher_count; i++)
        VEC_EACH (used, simulation->launchers[i].arrays)
            if (*used == array && launcher_needs(simulation, i, array)) return true;
    return false;
}

bool arrays_check_room(Simulation *simulation, Error *error) {
    const Program *program = simulation->program;
    bool holds_any = false;
    for (int array = 0; array < program->arrays.count; array++)
        holds_any |= simulation->buffers[array].handle != NULL;
    if (!holds_any && !choose_copies(simulation, error)) return false;
    double bytes = 0;
    for (int array = 0; array < program->arrays.count; array++)
        if (!simulation->buffers[array].handle && needs_array(simulation, array))
            bytes += bytes_with_room(simulation, array);
    return device_check_room(simulation->device, bytes,
                             simulation->one_copy ? "even with one copy, this run" : "this run", error);
}

// Between steps second buffers hold nothing, and the next step that needs them allocates them again.
static void evict_spares(Simulation *simulation, int array) {
    const Program *program = simulation->program;
    int field = program->arrays.items[array].field;
    if (simulation->keeps_spares || field < 0 || !field_evicts_spares(program, field)) return;
    double wanted = bytes_with_room(simulation, array);
    for (int spare = 0; spare < program->arrays.count && wanted > 0; spare++) {
        if (!simulation->is_spare[spare]) continue;
        wanted -= (double)simulation->buffers[spare].bytes;
        arrays_release(simulation, spare, 1);
    }
}

void memory_note_peak(Simulation *simulation, int64_t besides) {
    int64_t held = besides;
    for (const Buffer *buffer = simulation->buffers;
         buffer < simulation->buffers + simulation->program->arrays.count; buffer++)
        held += buffer->room_before + buffer->bytes + buffer->room_after;
    simulation->statistics.array_bytes = MAX(simulation->statistics.array_bytes, held);
}

bool array_allocate(Simulation *simulation, int array, Error *error) {
    Buffer *buffer = &simulation->buffers[array];
    if (buffer->handle) return true;
    if (!simulation->has_grid)
        return error_set(error, STATUS_BAD_INPUT, "fields cannot be used before the simulation has started");
    evict_spares(simulation, array);
    char what[128];
    snprintf(what, sizeof what, "the array %s", simulation->program->arrays.items[array].name);
    double bytes = bytes_with_room(simulation, array);
    if (!device_check_room(simulation->device, bytes, what, error) ||
        !device_allocate(simulation->device, (int64_t)bytes, what, buffer, error))
        return false;
    MemorySetting setting = memory_setting_of(simulation);
    buffer->room_after = (int64_t)memory_of_room(&setting, simulation->one_copy, array);
    buffer->bytes -= buffer->room_after;
    memory_note_peak(simulation, 0);
    return true;
}

void arrays_release(Simulation *simulation, int first, int count) {
    for (int i = first; i < first + count; i++) device_release(simulation->device, &simulation->buffers[i]);
}
