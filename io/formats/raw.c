#include "io/formats/raw.h"

#include "core/base/integer.h"

enum { CHUNK_VALUES = 4096 };

typedef struct {
    FILE *stream;
    Storage storage;
    size_t count;
    union {
        double f64[CHUNK_VALUES]; // first, so that an initialiser zeroes all
        float f32[CHUNK_VALUES];
        uint8_t truth[CHUNK_VALUES];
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

// Tells whether a single item needs only its components interleaved.
static bool is_as_stored(const ItemView *item, int zeros, Storage storage) {
    int count = item_component_count(item);
    for (const ComponentView *component = item->components; component < item->components + count; component++)
        if (component->storage != storage || component->bias != 0 || component->stride[0] != 1) return false;
    return count + zeros <= CHUNK_VALUES && (storage != STORAGE_TRUTH || count + zeros == 1);
}

// The chunk's other values stay zero.
static void interleave(Chunk *chunk, const ItemView *item, int width, const int64_t cell[MAX_AXES],
                       int cells) {
    for (int k = 0, count = item_component_count(item); k < count; k++) {
        const ComponentView *component = &item->components[k];
        int64_t first = cell[0] + cell[1] * component->stride[1] + cell[2] * component->stride[2];
        if (chunk->storage == STORAGE_F64)
            for (int i = 0; i < cells; i++)
                chunk->values.f64[i * width + k] = ((double *)component->data)[first + i];
        else
            for (int i = 0; i < cells; i++)
                chunk->values.f32[i * width + k] = ((float *)component->data)[first + i];
    }
    chunk->count = (size_t)cells * width;
}

static void write_rows_interleaved(Chunk *chunk, const Geometry *geometry, const ItemView *item, int width) {
    int most_cells = CHUNK_VALUES / width;
    for (int64_t iz = 0; iz < geometry->cells[2]; iz++)
        for (int64_t iy = 0; iy < geometry->cells[1] && !ferror(chunk->stream); iy++)
            for (int64_t ix = 0; ix < geometry->cells[0]; ix += most_cells) {
                interleave(chunk, item, width, (int64_t[]){ix, iy, iz},
                           (int)least(most_cells, geometry->cells[0] - ix));
                flush(chunk);
            }
}

void raw_write_cells(FILE *stream, const Geometry *geometry, const ItemView *items, int item_count, int zeros,
                     Storage storage) {
    Chunk chunk = {.stream = stream, .storage = storage};
    if (item_count == 1 && is_as_stored(items, zeros, storage)) {
        int width = item_component_count(items) + zeros;
        if (width == 1)
            write_rows_as_stored(stream, geometry, items->components);
        else
            write_rows_interleaved(&chunk, geometry, items, width);
        return;
    }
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
