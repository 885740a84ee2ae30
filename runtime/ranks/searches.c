// Searching for NaNs among ranks. Each looks at its own planes, and all learn what any has found.
#include "runtime/ranks/shares.h"

// From the elements of the whole array to those of this rank's that are among them. Gives the planes between.
static int64_t localise(const Slabs *slabs, Search *search) {
    int array = (int)(search->buffer - slabs->arrays->buffers), axis = slabs->axis;
    if (!array_is_cut(slabs->arrays, array)) return 0;
    Part part = array_part(slabs->arrays, array);
    search->layout = array_layout(slabs->arrays, array);
    int64_t stride = search->layout.stride[axis], shift = part.first[axis] * stride - part.element;
    search->first = most(search->first - shift, part.element);
    search->end = most(least(search->end - shift, part.element + part.cells[axis] * stride), search->first);
    return shift / stride;
}

static bool find_among_ranks(Slabs *slabs, Search search, Marks *marks, Error *error) {
    int axis = slabs->axis, shift = (int)localise(slabs, &search);
    *marks = (Marks){0};
    if (search.first < search.end && !non_finite_find(slabs->arrays->device, &search, 1, marks, error))
        return false;
    if (marks->above[axis]) {
        marks->below[axis] -= shift;
        marks->above[axis] += shift;
    }
    double bounds[2 * MAX_AXES];
    for (int i = 0; i < MAX_AXES; i++) bounds[i] = marks->below[i], bounds[MAX_AXES + i] = marks->above[i];
    if (!ranks_greatest(slabs->ranks, bounds, COUNT_OF(bounds), error)) return false;
    for (int i = 0; i < MAX_AXES; i++) {
        marks->below[i] = (int32_t)bounds[i];
        marks->above[i] = (int32_t)bounds[MAX_AXES + i];
    }
    return true;
}

bool slabs_find(Slabs *slabs, const Search *searches, int count, Marks *marks, Error *error) {
    if (!slabs->sharings) return non_finite_find(slabs->arrays->device, searches, count, marks, error);
    for (int i = 0; i < count; i++)
        if (!find_among_ranks(slabs, searches[i], &marks[i], error)) return false;
    return true;
}

bool slabs_read_found(Slabs *slabs, Search search, void *bits, Error *error) {
    int64_t size = storage_bytes(search.storage);
    localise(slabs, &search);
    bool has_it = search.first < search.end;
    double owner = has_it ? ranks_standing(slabs->ranks).rank : 0;
    return (!has_it || slabs->arrays->device->ops->read(slabs->arrays->device, search.buffer,
                                                        search.first * size, size, bits, error)) &&
           ranks_greatest(slabs->ranks, &owner, 1, error) &&
           ranks_broadcast(slabs->ranks, (int)owner, bits, size, error);
}
