// Searching for NaNs among ranks. Each looks at its own planes, and all learn what any has found.
#include "runtime/ranks/slabs.h"

// From the elements of the whole array to those of this rank's that are among them. Gives the planes between.
static int64_t localise(const Simulation *simulation, Search *search) {
    int array = (int)(search->buffer - simulation->buffers), axis = simulation->slabs->axis;
    if (!array_is_cut(simulation, array)) return 0;
    Part part = simulation_array_part(simulation, array);
    search->layout = array_layout(simulation, array);
    int64_t stride = search->layout.stride[axis], shift = part.first[axis] * stride - part.element;
    search->first = most(search->first - shift, part.element);
    search->end = most(least(search->end - shift, part.element + part.cells[axis] * stride), search->first);
    return shift / stride;
}

static bool find_among_ranks(Simulation *simulation, Search search, Marks *marks, Error *error) {
    int axis = simulation->slabs->axis, shift = (int)localise(simulation, &search);
    *marks = (Marks){0};
    if (search.first < search.end && !non_finite_find(simulation->device, &search, 1, marks, error))
        return false;
    if (marks->above[axis]) {
        marks->below[axis] -= shift;
        marks->above[axis] += shift;
    }
    double bounds[2 * MAX_AXES];
    for (int i = 0; i < MAX_AXES; i++) bounds[i] = marks->below[i], bounds[MAX_AXES + i] = marks->above[i];
    if (!ranks_greatest(simulation->slabs->ranks, bounds, COUNT_OF(bounds), error)) return false;
    for (int i = 0; i < MAX_AXES; i++) {
        marks->below[i] = (int32_t)bounds[i];
        marks->above[i] = (int32_t)bounds[MAX_AXES + i];
    }
    return true;
}

bool slabs_find(Simulation *simulation, const Search *searches, int count, Marks *marks, Error *error) {
    if (!simulation->slabs) return non_finite_find(simulation->device, searches, count, marks, error);
    for (int i = 0; i < count; i++)
        if (!find_among_ranks(simulation, searches[i], &marks[i], error)) return false;
    return true;
}

bool slabs_read_found(Simulation *simulation, Search search, void *bits, Error *error) {
    int64_t size = storage_bytes(search.storage);
    if (simulation->slabs) localise(simulation, &search);
    bool has_it = search.first < search.end;
    double owner = has_it ? ranks_standing(simulation_ranks(simulation)).rank : 0;
    return (!has_it || simulation->device->ops->read(simulation->device, search.buffer, search.first * size,
                                                     size, bits, error)) &&
           ranks_greatest(simulation_ranks(simulation), &owner, 1, error) &&
           ranks_broadcast(simulation_ranks(simulation), (int)owner, bits, size, error);
}
