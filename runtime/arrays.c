// The grid, and the arrays on it: their layout, and moving their contents to and from the caller.
#include "runtime/ranks/hooks.h"

#include <stdlib.h>
#include <string.h>

enum { STAGING_BYTES = 16 << 20 };

// ---- The grid

static bool count_cells(Simulation *simulation, int axis, int site, int64_t *cells, Error *error) {
    double count = (double)simulation->options.grid[axis];
    if (count == 0 && !scalar_value(simulation, simulation->program->grid.cells[axis], &count, error))
        return false;
    if (nearly_whole(count, cells) && *cells >= 1 && *cells <= MAX_CELLS_PER_AXIS) return true;
    return error_at_site(simulation->program, site, error, STATUS_BAD_INPUT,
                         "the grid has %.15g cells along %c, but it needs a whole number from 1 to %d", count,
                         "xyz"[axis], MAX_CELLS_PER_AXIS);
}

static bool check_levels(const Simulation *simulation, int axis, int64_t cells, int site, Error *error) {
    VEC_EACH (level, simulation->program->levels) {
        long long factor = level_multiple(simulation->program, level, axis);
        long long least = (long long)level->least_cells[axis] << level->halvings[axis];
        if (cells % factor != 0)
            return error_at_site(
                simulation->program, site, error, STATUS_BAD_INPUT,
                "the grid has %lld cells along %c, but its coarse levels need a multiple of %lld",
                (long long)cells, "xyz"[axis], factor);
        if (cells < least)
            return error_at_site(simulation->program, site, error, STATUS_BAD_INPUT,
                                 "the grid is too thin along %c: it has %lld, and with fewer than %lld cells "
                                 "%s",
                                 "xyz"[axis], (long long)cells, least,
                                 level -> least_cells[axis] > 1
                                              ? "a boundary rule reads beyond the opposite face"
                                              : "a coarse level has none");
    }
    return true;
}

static bool measure_axis(Simulation *simulation, int axis, Error *error) {
    const Grid *grid = &simulation->program->grid;
    double *origin = &simulation->origin[axis], *extent = &simulation->extent[axis];
    *origin = 0;
    *extent = (double)simulation->grid[axis];
    return (grid->origin[axis] == NO_NODE || scalar_value(simulation, grid->origin[axis], origin, error)) &&
           (grid->extent[axis] == NO_NODE || scalar_value(simulation, grid->extent[axis], extent, error));
}

bool grid_take_effect(Simulation *simulation, int site, Error *error) {
    const Program *program = simulation->program;
    int dims = MIN(program->grid.dims, MAX_AXES);
    int64_t cells[MAX_AXES] = {1, 1, 1};
    for (int axis = 0; axis < dims; axis++)
        if (!count_cells(simulation, axis, site, &cells[axis], error) ||
            !check_levels(simulation, axis, cells[axis], site, error))
            return false;
    if (!slabs_check_grid(simulation, cells, error)) return false;
    arrays_release(simulation, 0, program->arrays.count);
    memcpy(simulation->grid, cells, sizeof cells);
    slabs_cut(simulation);
    simulation->has_grid = true;
    for (int axis = 0; axis < dims; axis++)
        if (!measure_axis(simulation, axis, error)) return false;
    for (int i = 0; i < simulation->launcher_count; i++) simulation->launchers[i].is_up_to_date = false;
    return arrays_check_room(simulation, error) && kernels_build(simulation, error);
}

const int64_t *simulation_grid(const Simulation *simulation) {
    return simulation->grid;
}

// ---- Layout

Layout array_layout(const Simulation *simulation, int array) {
    return layout_in_window(simulation->program, simulation->grid, simulation->windows, array,
                            simulation->device->is_host);
}

static int element_bytes(const Simulation *simulation, int array) {
    return storage_bytes(simulation->program->arrays.items[array].storage);
}

bool simulation_array_is_allocated(const Simulation *simulation, int array) {
    return simulation->buffers[array].handle;
}

int64_t simulation_array_cells(const Simulation *simulation, int array) {
    Part part = simulation_array_part(simulation, array);
    return part.cells[0] * part.cells[1] * part.cells[2];
}

// ---- Contents

// Moves evenly spaced rows between a buffer and a dense array, a batch at a time. Either `to` or `from` is
// NULL.
static bool move_rows(Simulation *simulation, int array, int64_t element, int64_t rows, char *to,
                      const char *from, Error *error) {
    Device *device = simulation->device;
    int64_t size = element_bytes(simulation, array);
    int64_t row = simulation_array_part(simulation, array).cells[0] * size;
    int64_t pitch = array_layout(simulation, array).stride[1] * size;
    Buffer own = device_view(device, &simulation->buffers[array], element * size, (rows - 1) * pitch + row);
    const Buffer *buffer = &own;
    int64_t batch = row == pitch ? rows : MAX(1, MIN(rows, STAGING_BYTES / pitch));
    bool is_direct = row == pitch || batch == 1;
    char *staging = is_direct ? NULL : calloc(batch, pitch);
    if (!is_direct && !staging) return error_out_of_memory(error);
    bool moved = true;
    for (int64_t first = 0; moved && first < rows; first += batch) {
        int64_t count = MIN(batch, rows - first), bytes = (count - 1) * pitch + row;
        if (to) {
            moved = device->ops->read(device, buffer, first * pitch, bytes,
                                      staging ? staging : to + first * row, error);
            for (int64_t i = 0; staging && i < count; i++)
                memcpy(to + (first + i) * row, staging + i * pitch, row);
        } else if (from) {
            for (int64_t i = 0; staging && i < count; i++)
                memcpy(staging + i * pitch, from + (first + i) * row, row);
            moved = device->ops->write(device, buffer, first * pitch, bytes,
                                       staging ? staging : from + first * row, error);
        }
    }
    free(staging);
    return moved;
}

static bool move_cells(Simulation *simulation, int array, char *to, const char *from, Error *error) {
    Part part = simulation_array_part(simulation, array);
    Layout layout = array_layout(simulation, array);
    if (layout.stride[2] == layout.stride[1] * layout.cells[1])
        return move_rows(simulation, array, part.element, part.cells[1] * part.cells[2], to, from, error);
    int64_t plane = part.cells[0] * part.cells[1] * element_bytes(simulation, array);
    bool moved = true;
    for (int64_t z = 0; moved && z < part.cells[2]; z++)
        moved = move_rows(simulation, array, part.element + z * layout.stride[2], part.cells[1],
                          to ? to + z * plane : NULL, from ? from + z * plane : NULL, error);
    return moved;
}

bool simulation_read_bits(Simulation *simulation, int array, void *bits, Error *error) {
    if (simulation->buffers[array].handle) return move_cells(simulation, array, bits, NULL, error);
    memset(bits, 0, simulation_array_cells(simulation, array) * element_bytes(simulation, array));
    return true;
}

bool simulation_write_bits(Simulation *simulation, int array, const void *bits, Error *error) {
    simulation->buffers[array].fresh = (PlaneHalo){0};
    return array_allocate(simulation, array, error) && move_cells(simulation, array, NULL, bits, error);
}

static ComponentView dense_view(const Simulation *simulation, int array, void *bits) {
    const Array *of = &simulation->program->arrays.items[array];
    return (ComponentView){.data = bits, .storage = of->storage, .stride = {1}, .bias = of->bias};
}

bool simulation_read_values(Simulation *simulation, int array, double *values, Error *error) {
    int64_t cells = simulation_array_cells(simulation, array);
    ComponentView view = dense_view(simulation, array, malloc(cells * element_bytes(simulation, array)));
    if (!view.data) return error_out_of_memory(error);
    bool read = simulation_read_bits(simulation, array, view.data, error);
    for (int64_t cell[MAX_AXES] = {0}; read && cell[0] < cells; cell[0]++)
        values[cell[0]] = component_get(&view, cell);
    free(view.data);
    return read;
}

bool simulation_write_values(Simulation *simulation, int array, const double *values, Error *error) {
    int64_t cells = simulation_array_cells(simulation, array);
    ComponentView view = dense_view(simulation, array, malloc(cells * element_bytes(simulation, array)));
    if (!view.data) return error_out_of_memory(error);
    for (int64_t cell[MAX_AXES] = {0}; cell[0] < cells; cell[0]++)
        component_set(&view, cell, values[cell[0]]);
    bool written = simulation_write_bits(simulation, array, view.data, error);
    free(view.data);
    return written;
}

bool array_fill(Simulation *simulation, int array, double value, Error *error) {
    int64_t cells = simulation_array_cells(simulation, array);
    double *values = malloc(cells * sizeof *values);
    if (!values) return error_out_of_memory(error);
    for (int64_t i = 0; i < cells; i++) values[i] = value;
    bool written = simulation_write_bits(simulation, array, values, error);
    free(values);
    return written;
}
