#include "runtime/files/raw.h"

enum { CHUNK_VALUES = 4096 };

typedef struct {
    FILE *stream;
    Storage storage;
    size_t count;
    union {
        uint8_t truth[CHUNK_VALUES];
        float f32[CHUNK_VALUES];
        double f64[CHUNK_VALUES];
    } values;
} Chunk;

static void flush(Chunk *chunk) {
    fwrite(&chunk->values, (size_t)storage_bytes(chunk->storage), chunk->count, chunk->stream);
    chunk->count = 0;
}

static void put(Chunk *chunk, double value) {
    if (chunk->storage == STORAGE_F64)
        chunk->values.f64[chunk->count] = value;
    else if (chunk->storage == STORAGE_F32)
        chunk->values.f32[chunk->count] = (float)value;
    else
        chunk->values.truth[chunk->count] = value != 0;
    if (++chunk->count == CHUNK_VALUES) flush(chunk);
}

static void write_rows_as_stored(FILE *stream, const Geometry *geometry, const ComponentView *component) {
    int size = storage_bytes(component->storage);
    for (int64_t iz = 0; iz < geometry->cells[2]; iz++)
        for (int64_t iy = 0; iy < geometry->cells[1] && !ferror(stream); iy++) {
            int64_t first = iy * component->stride[1] + iz * component->stride[2];
            fwrite((const char *)component->data + first * size, (size_t)size, (size_t)geometry->cells[0],
                   stream);
        }
}

void raw_write_cells(FILE *stream, const Geometry *geometry, const ItemView *items, int item_count, int zeros,
                     Storage storage) {
    const ComponentView *only = item_count == 1 && items->rank == 0 && zeros == 0 ? items->components : NULL;
    if (only && only->storage == storage && only->bias == 0 && only->stride[0] == 1) {
        write_rows_as_stored(stream, geometry, only);
        return;
    }
    Chunk chunk = {.stream = stream, .storage = storage};
    int64_t cell[MAX_AXES] = {0};
    do {
        for (const ItemView *item = items; item < items + item_count; item++)
            for (int k = 0, count = item_component_count(item); k < count; k++)
                put(&chunk, component_get(&item->components[k], cell));
        for (int k = 0; k < zeros; k++) put(&chunk, 0);
    } while (geometry_next_cell(geometry, cell) && !ferror_unlocked(stream));
    flush(&chunk);
}

void raw_write_items(FILE *stream, const WriteRequest *request, const ItemView *items, int item_count,
                     int zeros, Storage storage) {
    const JointWriting *joint = request->joint;
    if (joint)
        joint->write_cells(joint->context, items, item_count, zeros, storage);
    else
        raw_write_cells(stream, &request->geometry, items, item_count, zeros, storage);
}
