// stencil.h: reading and writing parameters and fields.
#include "driver/api/entry.h"

#include <stdlib.h>

_Static_assert(COUNT_OF(((stencil_shape *)0)->extent) >= MAX_AXES + MAX_RANK, "every shape must fit");

static void add_extent(stencil_shape *shape, int64_t extent) {
    shape->extent[shape->rank++] = extent;
    shape->count *= (size_t)extent;
}

// ---- Parameters

stencil_status stencil_parameter_shape(const stencil_simulation *simulation, const char *name,
                                       stencil_shape *shape, stencil_error *error) {
    Entry entry;
    const Parameter *parameter =
        entry_begin(&entry) ? entry_find_parameter(simulation->compiled, name, NULL, &entry.error) : NULL;
    *shape = (stencil_shape){.type = STENCIL_F64, .count = 1};
    for (int i = 0; parameter && i < parameter->rank; i++) add_extent(shape, parameter->shape[i]);
    return entry_end(&entry, parameter != NULL, error);
}

stencil_status stencil_get_parameter(const stencil_simulation *simulation, const char *name, double *values,
                                     size_t count, stencil_error *error) {
    Entry entry;
    const Parameter *parameter =
        entry_begin(&entry) ? entry_find_parameter(simulation->compiled, name, &count, &entry.error) : NULL;
    for (int i = 0; parameter && i < parameter->components; i++)
        values[i] = simulation_slots(simulation->simulation)[parameter->first_slot + i];
    return entry_end(&entry, parameter != NULL, error);
}

stencil_status stencil_set_parameter(stencil_simulation *simulation, const char *name, const double *values,
                                     size_t count, stencil_error *error) {
    Entry entry;
    const Parameter *parameter =
        entry_begin(&entry) ? entry_find_parameter(simulation->compiled, name, &count, &entry.error) : NULL;
    for (int i = 0; parameter && i < parameter->components; i++)
        simulation_set_slot(simulation->simulation, parameter->first_slot + i, values[i]);
    return entry_end(&entry, parameter != NULL, error);
}

// ---- Fields

// NULL, with the error set, if there is none.
static const Field *find_field(const stencil_simulation *handle, const char *name, stencil_shape *shape,
                               Error *error) {
    const Program *program = handle->program;
    const Field *field = entry_find_field(handle->compiled, name, error);
    if (!field) return NULL;
    const Array *array = &program->arrays.items[field->first_array];
    Part part = simulation_array_part(handle->simulation, field->first_array);
    *shape = (stencil_shape){.type = array->storage == STORAGE_TRUTH ? STENCIL_BOOL
                                     : array->storage == STORAGE_F64 ? STENCIL_F64
                                                                     : STENCIL_F32,
                             .count = 1};
    for (int axis = MAX_AXES - 1; axis >= 0; axis--)
        if (array->axes >> axis & 1) add_extent(shape, part.cells[axis]);
    for (int i = 0; i < field->rank; i++) add_extent(shape, field->shape[i]);
    return field;
}

stencil_status stencil_field_shape(const stencil_simulation *simulation, const char *name,
                                   stencil_shape *shape, stencil_error *error) {
    Entry entry;
    return entry_end(&entry, entry_begin(&entry) && find_field(simulation, name, shape, &entry.error), error);
}

stencil_status stencil_field_slab(const stencil_simulation *simulation, const char *name, int64_t *first,
                                  int64_t *planes, stencil_error *error) {
    Entry entry;
    stencil_shape shape;
    const Field *field = entry_begin(&entry) ? find_field(simulation, name, &shape, &entry.error) : NULL;
    if (!field) return entry_end(&entry, false, error);
    Part part = simulation_array_part(simulation->simulation, field->first_array);
    int axis = cut_axis(simulation->program);
    *first = part.first[axis];
    *planes = part.is_cut ? simulation_grid(simulation->simulation)[axis] : shape.extent[0];
    return entry_end(&entry, true, error);
}

// The caller's array; one of the two pointers is NULL.
typedef struct {
    stencil_type type;
    const void *source;
    void *target;
    size_t count;
} CallersArray;

static double get_element(const CallersArray *callers, size_t i) {
    switch (callers->type) {
    case STENCIL_BOOL: return ((const unsigned char *)callers->source)[i] != 0;
    case STENCIL_F32: return ((const float *)callers->source)[i];
    default: return ((const double *)callers->source)[i];
    }
}

// A kernel adds a lattice's weight in f32, and so a file gets that sum. Rounding the f64 one could differ.
static float as_f32(const Array *array, double value) {
    if (array->bias == 0 || array->storage == STORAGE_F64) return (float)value;
    return (float)(value - array->bias) + (float)array->bias;
}

static void set_element(const CallersArray *callers, size_t i, const Array *array, double value) {
    switch (callers->type) {
    case STENCIL_BOOL: ((bool *)callers->target)[i] = value != 0; break;
    case STENCIL_F32: ((float *)callers->target)[i] = as_f32(array, value); break;
    default: ((double *)callers->target)[i] = value;
    }
}

static bool move_component(stencil_simulation *handle, const Field *field, int component,
                           const CallersArray *callers, double *values, Error *error) {
    size_t stride = (size_t)field->components, cells = callers->count / stride;
    int array = field->first_array + component;
    if (callers->source) {
        for (size_t i = 0; i < cells; i++) values[i] = get_element(callers, i * stride + (size_t)component);
        return simulation_write_values(handle->simulation, array, values, error);
    }
    if (!simulation_read_values(handle->simulation, array, values, error)) return false;
    for (size_t i = 0; i < cells; i++)
        set_element(callers, i * stride + (size_t)component, &handle->program->arrays.items[array],
                    values[i]);
    return true;
}

static bool move_field(stencil_simulation *handle, const char *name, CallersArray callers, Error *error) {
    stencil_shape shape;
    const Field *field = find_field(handle, name, &shape, error);
    if (!field) return false;
    if (callers.count != shape.count)
        return error_set(error, STATUS_BAD_INPUT, "field `%s` has %zu values, not %zu", name, shape.count,
                         callers.count);
    if ((unsigned)callers.type > STENCIL_F64)
        return error_set(error, STATUS_BAD_INPUT, "field `%s` can be copied only as bool, float or double",
                         name);
    if (!callers.source && !callers.target)
        return error_set(error, STATUS_BAD_INPUT, "the array for field `%s` is NULL", name);
    double *values = malloc(shape.count / (size_t)field->components * sizeof *values);
    if (!values) return error_out_of_memory(error);
    bool moved = true;
    for (int component = 0; moved && component < field->components; component++)
        moved = move_component(handle, field, component, &callers, values, error);
    free(values);
    return moved;
}

static bool write_field(stencil_simulation *handle, const char *name, CallersArray callers, Error *error) {
    if (!ranks_agree(handle->ranks, move_field(handle, name, callers, error), error)) return false;
    bool is_mask =
        field_storage(handle->program, entry_find_field(handle->compiled, name, error)) == STORAGE_TRUTH;
    return !is_mask || entry_derive(handle, error);
}

stencil_status stencil_read_field(stencil_simulation *simulation, const char *name, stencil_type type,
                                  void *values, size_t count, stencil_error *error) {
    Entry entry;
    CallersArray callers = {.type = type, .target = values, .count = count};
    return entry_end(&entry,
                     entry_begin_on(&entry, simulation, false) &&
                         move_field(simulation, name, callers, &entry.error),
                     error);
}

stencil_status stencil_write_field(stencil_simulation *simulation, const char *name, stencil_type type,
                                   const void *values, size_t count, stencil_error *error) {
    Entry entry;
    CallersArray callers = {.type = type, .source = values, .count = count};
    return entry_end(&entry,
                     entry_begin_on(&entry, simulation, true) &&
                         write_field(simulation, name, callers, &entry.error),
                     error);
}
