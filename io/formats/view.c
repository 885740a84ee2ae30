#include "io/formats/view.h"

#include "core/base/half.h"

static int slowest_axis(const Geometry *geometry) {
    return geometry->axes & 4 ? 2 : geometry->axes & 2 ? 1 : 0;
}

Planes geometry_all_planes(const Geometry *geometry) {
    return (Planes){0, geometry->cells[slowest_axis(geometry)]};
}

void planes_as_box(const Geometry *geometry, Planes planes, int64_t low[MAX_AXES], int64_t high[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        bool is_cut = axis == slowest_axis(geometry);
        low[axis] = is_cut ? planes.first : 0;
        high[axis] = is_cut ? planes.first + planes.count : geometry->cells[axis];
    }
}

int geometry_axis_count(const Geometry *geometry) {
    return __builtin_popcount(geometry->axes);
}

int64_t geometry_cell_count(const Geometry *geometry) {
    return geometry->cells[0] * geometry->cells[1] * geometry->cells[2];
}

double geometry_centre(const Geometry *geometry, int axis, int64_t index) {
    return geometry->origin[axis] + ((double)index + 0.5) * geometry->spacing[axis];
}

bool geometry_next_cell(const Geometry *geometry, int64_t cell[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (++cell[axis] < geometry->cells[axis]) return true;
        cell[axis] = 0;
    }
    return false;
}

int item_component_count(const ItemView *item) {
    int count = 1;
    for (int i = 0; i < item->rank; i++) count *= item->shape[i];
    return count;
}

Storage items_file_storage(const ItemView *items, int count) {
    Storage widest = STORAGE_TRUTH;
    for (const ItemView *item = items; item < items + count; item++)
        for (int k = 0; k < item_component_count(item); k++)
            if (item->components[k].storage > widest) widest = item->components[k].storage;
    return widest == STORAGE_F16 ? STORAGE_F32 : widest;
}

static int64_t element_of(const ComponentView *component, const int64_t cell[MAX_AXES]) {
    return cell[0] * component->stride[0] + cell[1] * component->stride[1] + cell[2] * component->stride[2];
}

double component_get(const ComponentView *component, const int64_t cell[MAX_AXES]) {
    int64_t at = element_of(component, cell);
    double stored = 0;
    switch (component->storage) {
    case STORAGE_TRUTH: stored = ((const uint8_t *)component->data)[at]; break;
    case STORAGE_F16: stored = half_to_float(((const uint16_t *)component->data)[at]); break;
    case STORAGE_F32: stored = ((const float *)component->data)[at]; break;
    case STORAGE_F64: stored = ((const double *)component->data)[at]; break;
    }
    return component->bias != 0 ? stored + component->bias : stored; // adding zero would lose a -0
}

void component_set(const ComponentView *component, const int64_t cell[MAX_AXES], double value) {
    int64_t at = element_of(component, cell);
    double stored = value - component->bias;
    switch (component->storage) {
    case STORAGE_TRUTH: ((uint8_t *)component->data)[at] = stored != 0; break;
    case STORAGE_F16: ((uint16_t *)component->data)[at] = half_from_float((float)stored); break;
    case STORAGE_F32: ((float *)component->data)[at] = (float)stored; break;
    case STORAGE_F64: ((double *)component->data)[at] = stored; break;
    }
}
