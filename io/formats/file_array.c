#include "io/formats/file_array.h"

#include "core/base/half.h"
#include "core/base/integer.h"

#include <string.h>

Planes planes_within(Planes planes, int64_t extent) {
    int64_t first = least(planes.first, extent);
    return (Planes){first, least(planes.count, extent - first)};
}

FileArray file_array_of_doubles(FileShape shape, int64_t first_plane, double *values) {
    FileArray array = {.shape = shape,
                       .kind = ELEMENT_FLOAT,
                       .element_bytes = sizeof *values,
                       .first_plane = first_plane,
                       .data = (const unsigned char *)values,
                       .owned = values};
    file_array_set_strides(&array, false);
    return array;
}

void file_array_set_strides(FileArray *array, bool first_index_fastest) {
    int64_t stride = 1;
    for (int i = 0; i < array->shape.rank; i++) {
        int index = first_index_fastest ? i : array->shape.rank - 1 - i;
        array->stride[index] = stride;
        stride *= array->shape.extent[index];
    }
}

typedef union {
    unsigned char bytes[16];
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    long double extended;
} Element;

double file_array_get(const FileArray *array, int64_t element) {
    int size = array->element_bytes;
    const unsigned char *source = array->data + element * size;
    Element e = {{0}};
    if (array->swapped)
        for (int i = 0; i < size; i++) e.bytes[i] = source[size - 1 - i];
    else
        memcpy(e.bytes, source, (size_t)size);
    switch (array->kind) {
    case ELEMENT_BOOL: return e.u8 != 0;
    case ELEMENT_SIGNED: return (double)(size == 1 ? e.i8 : size == 2 ? e.i16 : size == 4 ? e.i32 : e.i64);
    case ELEMENT_UNSIGNED: return (double)(size == 1 ? e.u8 : size == 2 ? e.u16 : size == 4 ? e.u32 : e.u64);
    case ELEMENT_FLOAT: break;
    }
    return size == 2 ? half_to_float(e.u16) : size == 4 ? e.f32 : size == 8 ? e.f64 : (double)e.extended;
}

FileShape file_shape_of(const Geometry *geometry, const ItemView *item) {
    FileShape shape = {0};
    for (int axis = MAX_AXES - 1; axis >= 0; axis--)
        if (geometry->axes >> axis & 1) shape.extent[shape.rank++] = geometry->cells[axis];
    for (int i = 0; i < item->rank; i++) shape.extent[shape.rank++] = item->shape[i];
    return shape;
}

bool bad_file(Error *error, const char *path, const char *format, ...) {
    FORMAT_TEXT(reason, 1024, format);
    return error_set(error, STATUS_BAD_INPUT, "cannot read %s: %s", path, reason);
}
