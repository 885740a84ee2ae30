#include "runtime/state/arrays.h"

#include "io/formats/view.h"

#include <stdio.h>
#include <stdlib.h>

// ---- Where an array lies

Layout array_layout(const ArrayState *arrays, int array) {
    return layout_in_window(arrays->program, arrays->grid, arrays->windows, array, arrays->device->is_host);
}

bool array_is_cut(const ArrayState *arrays, int array) {
    const Array *of = &arrays->program->arrays.items[array];
    return arrays->owned && !slab_is_empty(arrays->owned[of->level]) &&
           of->axes >> cut_axis(arrays->program) & 1;
}

int64_t level_planes(const ArrayState *arrays, int level) {
    return level_cells(arrays->program, arrays->grid, level, cut_axis(arrays->program));
}

int64_t plane_in_window(const ArrayState *arrays, int level, int64_t plane) {
    return floor_mod(plane - arrays->windows[level].first, level_planes(arrays, level));
}

int64_t array_plane_bytes(const ArrayState *arrays, int array) {
    return array_layout(arrays, array).stride[cut_axis(arrays->program)] *
           storage_bytes(arrays->program->arrays.items[array].storage);
}

Part array_part(const ArrayState *arrays, int array) {
    Layout layout = array_layout(arrays, array);
    Part part = {.cells = {layout.cells[0], layout.cells[1], layout.cells[2]}};
    part.whole_cells = part.cells[0] * part.cells[1] * part.cells[2];
    if (!array_is_cut(arrays, array)) return part;
    int axis = cut_axis(arrays->program), level = arrays->program->arrays.items[array].level;
    Slab own = arrays->owned[level];
    int64_t plane = part.whole_cells / part.cells[axis];
    part.is_cut = true;
    part.whole_cells = plane * level_planes(arrays, level);
    part.cells_before = plane * own.low;
    part.first[axis] = own.low;
    part.cells[axis] = own.high - own.low;
    part.element = plane_in_window(arrays, level, own.low) * layout.stride[axis];
    return part;
}

void arrays_swap(ArrayState *arrays, Swap swap) {
    Buffer first = arrays->buffers[swap.a];
    arrays->buffers[swap.a] = arrays->buffers[swap.b];
    arrays->buffers[swap.b] = first;
}

void array_note_written(ArrayState *arrays, int array) {
    arrays->buffers[array].fresh = (PlaneHalo){0};
    arrays->buffers[array].whole_copy = 0;
}

int64_t array_whole_bytes(const ArrayState *arrays, int array) {
    return array_plane_bytes(arrays, array) *
           level_planes(arrays, arrays->program->arrays.items[array].level);
}

const Buffer *array_whole(const ArrayState *arrays, int array) {
    return &(array_is_cut(arrays, array) ? arrays->wholes : arrays->buffers)[array];
}

// ---- Memory

MemorySetting arrays_memory_setting(const ArrayState *arrays) {
    const Device *device = arrays->device;
    return (MemorySetting){arrays->program, arrays->grid, device->is_host, &device->info.limits};
}

bool arrays_choose_copies(ArrayState *arrays, const Plan *plan, Arena *arena, Error *error) {
    const Device *device = arrays->device;
    DeviceLimits limits = device->info.limits;
    if (limits.copies == 1 && arrays->program->gradients.count)
        return error_set(error, STATUS_BAD_INPUT, "a `gradient` needs two copies, so leave out --copies 1");
    limits.memory_bytes = MAX(device->info.memory_bytes - device->allocated_bytes, 1);
    if (limits.free_bytes) limits.free_bytes = MAX(limits.free_bytes - device->allocated_bytes, 1);
    MemorySetting setting = arrays_memory_setting(arrays);
    setting.limits = &limits;
    arrays->one_copy = memory_choose(&setting, plan, arena);
    if (!arrays->one_copy || device->is_host || plan->addressing.slabs) return true;
    arrays->one_copy = NULL;
    return limits.copies != 1 ||
           error_set(error, STATUS_BAD_INPUT,
                     "these kernels cannot work with one copy; generate them with --copies 1");
}

double array_bytes_with_room(const ArrayState *arrays, int array) {
    if (array_is_sparse(arrays, array)) return sparse_bytes(arrays, array);
    Layout layout = array_layout(arrays, array);
    MemorySetting setting = arrays_memory_setting(arrays);
    return memory_of_layout(arrays->program, array, &layout) +
           memory_of_room(&setting, arrays->one_copy, array);
}

// Between steps second buffers hold nothing, and the next step that needs them allocates them again.
static void evict_spares(ArrayState *arrays, int array) {
    const Program *program = arrays->program;
    int field = program->arrays.items[array].field;
    if (arrays->keeps_spares || field < 0 || !field_evicts_spares(program, field)) return;
    double wanted = array_bytes_with_room(arrays, array);
    for (int spare = 0; spare < program->arrays.count && wanted > 0; spare++) {
        if (!arrays->is_spare[spare]) continue;
        wanted -= (double)arrays->buffers[spare].bytes;
        arrays_release(arrays, spare, 1);
    }
}

void arrays_note_peak(ArrayState *arrays, int64_t besides) {
    int64_t held = besides;
    for (const Buffer *buffer = arrays->buffers; buffer < arrays->buffers + arrays->program->arrays.count;
         buffer++)
        held += buffer->room_before + buffer->bytes + buffer->room_after;
    for (int i = 0; i < SPARSE_TABLES; i++) held += arrays->sparse.tables[i].bytes;
    for (int i = 0; arrays->sparse.parked && i < arrays->program->arrays.count; i++)
        held += arrays->sparse.parked[i].bytes;
    for (int i = 0; arrays->wholes && i < arrays->program->arrays.count; i++) held += arrays->wholes[i].bytes;
    arrays->peak_bytes = MAX(arrays->peak_bytes, held);
}

static bool fill_table(ArrayState *arrays, int array, const Table *table, Error *error) {
    Storage storage = arrays->program->arrays.items[array].storage;
    int64_t bytes = (int64_t)table->count * storage_bytes(storage);
    ComponentView view = {malloc(bytes), storage, .stride = {1}};
    if (!view.data) return error_out_of_memory(error);
    for (int64_t entry[MAX_AXES] = {0}; entry[0] < table->count; entry[0]++)
        component_set(&view, entry, table_value(table, entry[0]));
    bool written =
        arrays->device->ops->write(arrays->device, &arrays->buffers[array], 0, bytes, view.data, error);
    free(view.data);
    if (!written) arrays_release(arrays, array, 1);
    return written;
}

bool array_allocate(ArrayState *arrays, int array, Error *error) {
    Buffer *buffer = &arrays->buffers[array];
    if (buffer->handle) return true;
    if (!arrays->has_grid)
        return error_set(error, STATUS_BAD_INPUT, "fields cannot be used before the simulation has started");
    evict_spares(arrays, array);
    char what[128];
    snprintf(what, sizeof what, "the array %s", arrays->program->arrays.items[array].name);
    double bytes = array_bytes_with_room(arrays, array);
    if (!device_check_room(arrays->device, bytes, what, error) ||
        !device_allocate(arrays->device, (int64_t)bytes, what, buffer, error))
        return false;
    MemorySetting setting = arrays_memory_setting(arrays);
    if (!array_is_sparse(arrays, array))
        buffer->room_after = (int64_t)memory_of_room(&setting, arrays->one_copy, array);
    buffer->bytes -= buffer->room_after;
    arrays_note_peak(arrays, 0);
    const Program *program = arrays->program;
    int field = program->arrays.items[array].field;
    return field < 0 || program->fields.items[field].role != FIELD_TABLE ||
           fill_table(arrays, array, &program->tables.items[program->fields.items[field].table], error);
}

void arrays_release(ArrayState *arrays, int first, int count) {
    for (int i = first; i < first + count; i++) {
        device_release(arrays->device, &arrays->buffers[i]);
        if (arrays->wholes) device_release(arrays->device, &arrays->wholes[i]);
    }
}
