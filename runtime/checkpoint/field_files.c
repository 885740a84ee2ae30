#include "runtime/checkpoint/field_files.h"

#include "io/formats/npy.h"
#include "runtime/interpreter.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static FileShape shape_of(const Simulation *simulation, const Field *field) {
    FileShape shape = {.rank = field->rank};
    for (int i = 0; i < field->rank; i++) shape.extent[i] = field->shape[i];
    Layout layout = layout_of(simulation->program, simulation_grid(simulation), field->first_array);
    for (int axis = MAX_AXES - 1; axis >= 0; axis--)
        if (simulation->program->arrays.items[field->first_array].axes >> axis & 1)
            shape.extent[shape.rank++] = layout.cells[axis];
    return shape;
}

static size_t component_bytes(const Simulation *simulation, const Field *field) {
    return (size_t)simulation_array_cells(simulation, field->first_array) *
           (size_t)storage_bytes(field_storage(simulation->program, field));
}

static bool is_finite(const void *bits, Storage storage, int64_t cells) {
    enum { F16_EXPONENT = 0x7c00 };
    int64_t finite = storage == STORAGE_TRUTH ? cells : 0;
    if (storage == STORAGE_F16)
        for (int64_t i = 0; i < cells; i++)
            finite += (((const uint16_t *)bits)[i] & F16_EXPONENT) != F16_EXPONENT;
    if (storage == STORAGE_F32)
        for (int64_t i = 0; i < cells; i++) finite += isfinite(((const float *)bits)[i]) != 0;
    if (storage == STORAGE_F64)
        for (int64_t i = 0; i < cells; i++) finite += isfinite(((const double *)bits)[i]) != 0;
    return finite == cells;
}

// A declared field that never changes may be so on purpose, as in a run without checkpoints.
static bool must_be_finite(const Simulation *simulation, const Field *field) {
    if (field->role != FIELD_DECLARED) return !simulation->options.allow_non_finite;
    VEC_EACH (watched, simulation->finite.arrays)
        if (*watched >= field->first_array && *watched < field->first_array + field->components) return true;
    return false;
}

static bool check_finite(Simulation *simulation, const Field *field, const void *bits, Error *error) {
    return !must_be_finite(simulation, field) ||
           is_finite(bits, field_storage(simulation->program, field),
                     simulation_array_cells(simulation, field->first_array)) ||
           error_set(error, STATUS_WRONG_RESULT, "`%s` is not finite at step %" PRId64, field->name,
                     simulation_statistics(simulation).steps);
}

// Kernels count on a mask's bytes being 0 or 1.
static bool check_truths(Simulation *simulation, const Field *field, const void *bits, Error *error) {
    if (field_storage(simulation->program, field) != STORAGE_TRUTH) return true;
    unsigned char any = 0;
    for (size_t i = 0, length = component_bytes(simulation, field); i < length; i++)
        any |= ((const unsigned char *)bits)[i];
    return any <= 1 ||
           error_set(error, STATUS_BAD_INPUT, "the mask `%s` needs bytes that are 0 or 1", field->name);
}

// ---- A field that is cut among ranks. Each moves its own slab, and their checksums are joined.

// One rank's slab of one component.
typedef struct {
    int64_t bytes, checksum;
} SlabSum;

typedef struct {
    Simulation *simulation;
    const Field *field;
    bool writes;
    int64_t start;     // of the first component in the file, and afterwards the end of the last
    uint32_t checksum; // of the file up to there
} SlabMove;

static bool move_component(const SlabMove *move, RankFile *file, int array, int64_t offset, void *bits,
                           int64_t bytes, Error *error) {
    Simulation *simulation = move->simulation;
    if (move->writes)
        return simulation_read_bits(simulation, array, bits, error) &&
               check_finite(simulation, move->field, bits, error) &&
               rank_file_move(file, offset, bits, bytes, error);
    return rank_file_move(file, offset, bits, bytes, error) &&
           check_truths(simulation, move->field, bits, error) &&
           simulation_write_bits(simulation, array, bits, error);
}

static bool move_own_parts(const SlabMove *move, const char *path, SlabSum *sums, Error *error) {
    const Field *field = move->field;
    int size = storage_bytes(field_storage(move->simulation->program, field));
    Part part = simulation_array_part(move->simulation, field->first_array);
    int64_t bytes = simulation_array_cells(move->simulation, field->first_array) * size;
    RankFile file;
    if (!rank_file_open(&file, simulation_ranks(move->simulation), path, path, move->writes, error))
        return false;
    file.syncs = move->writes;
    void *bits = malloc(bytes);
    bool moved = bits || error_out_of_memory(error);
    for (int k = 0; bits && moved && k < field->components; k++) {
        int64_t offset = move->start + (k * part.whole_cells + part.cells_before) * size;
        moved = move_component(move, &file, field->first_array + k, offset, bits, bytes, error);
        if (moved) sums[k] = (SlabSum){bytes, (int64_t)crc32_z(0, bits, bytes)};
    }
    free(bits);
    return rank_file_close(&file, moved, error);
}

static bool move_field(SlabMove *move, const char *path, Error *error) {
    Ranks *ranks = simulation_ranks(move->simulation);
    int components = move->field->components;
    SlabSum *own = calloc(components, sizeof *own);
    bool moved = own ? move_own_parts(move, path, own, error) : error_out_of_memory(error);
    SlabSum *all = ranks_agree(ranks, moved, error)
                       ? ranks_collect(ranks, own, components * (int64_t)sizeof *own, error)
                       : NULL;
    for (int k = 0; all && k < components; k++)
        for (int rank = 0; rank < ranks_standing(ranks).size; rank++) {
            SlabSum part = all[rank * components + k];
            move->checksum = (uint32_t)crc32_combine(move->checksum, part.checksum, part.bytes);
            move->start += part.bytes;
        }
    moved = all;
    free(own);
    free(all);
    return moved;
}

// Adds the components to the first rank's `file`, which has its header so far. The others pass NULL.
static bool write_slabs(Simulation *simulation, const Field *field, SummedFile *file, Error *error) {
    struct {
        char path[PATH_MAX];
        int64_t header_bytes;
    } made = {0};
    if (file && file->fault) return disk_write_failed(file->path, file->fault, error);
    if (file) {
        snprintf(made.path, sizeof made.path, "%s", file->path);
        made.header_bytes = lseek(file->descriptor, 0, SEEK_CUR);
    }
    if (!ranks_broadcast(simulation_ranks(simulation), 0, &made, sizeof made, error)) return false;
    SlabMove move = {simulation, field, true, made.header_bytes, file ? file->checksum : 0};
    if (!move_field(&move, made.path, error)) return false;
    if (file) file->checksum = move.checksum;
    return true;
}

// ---- Any field

bool field_is_cut(const Simulation *simulation, const Field *field) {
    return simulation_array_part(simulation, field->first_array).is_cut;
}

bool field_file_help(Simulation *simulation, const Field *field, Error *error) {
    return !field_is_cut(simulation, field) || write_slabs(simulation, field, NULL, error);
}

bool field_file_write(Simulation *simulation, const Field *field, SummedFile *file, Error *error) {
    Storage storage = field_storage(simulation->program, field);
    FileShape shape = shape_of(simulation, field);
    char header[NPY_HEADER_ROOM];
    summed_file_write(file, header, npy_format_header(header, storage, &shape));
    if (field_is_cut(simulation, field)) return write_slabs(simulation, field, file, error);
    size_t length = component_bytes(simulation, field);
    void *bits = malloc(length);
    if (!bits) return error_out_of_memory(error);
    bool ok = true;
    for (int array = field->first_array; ok && !file->fault && array < field->first_array + field->components;
         array++) {
        ok = simulation_read_bits(simulation, array, bits, error) &&
             check_finite(simulation, field, bits, error);
        if (ok) summed_file_write(file, bits, length);
    }
    free(bits);
    return ok;
}

static bool parse_field(const Simulation *simulation, const Field *field, MappedFile file, const char *path,
                        FileArray *array, Error *error) {
    if (!npy_parse(file.bytes, file.length, path, array, error)) return false;
    Storage storage = field_storage(simulation->program, field);
    FileArray wanted = {.shape = shape_of(simulation, field)};
    file_array_set_strides(&wanted, false);
    char found[SHAPE_TEXT_BYTES], needed[SHAPE_TEXT_BYTES];
    if (strcmp(file_shape_text(&array->shape, found), file_shape_text(&wanted.shape, needed)) != 0)
        return bad_file(error, path, "it has the shape %s, but `%s` needs %s", found, field->name, needed);
    if (array->kind != (storage == STORAGE_TRUTH ? ELEMENT_BOOL : ELEMENT_FLOAT) ||
        array->element_bytes != storage_bytes(storage) || array->swapped ||
        memcmp(array->stride, wanted.stride, sizeof array->stride) != 0)
        return bad_file(error, path, "`%s` needs %s values in this machine's byte order, with x fastest",
                        field->name, storage_name(storage));
    return true;
}

bool field_file_read(Simulation *simulation, const Field *field, MappedFile file, const char *path,
                     Error *error) {
    FileArray array;
    if (!parse_field(simulation, field, file, path, &array, error)) return false;
    for (int i = 0; i < field->components; i++) {
        const void *bits = array.data + (size_t)i * component_bytes(simulation, field);
        if (!check_truths(simulation, field, bits, error) ||
            !simulation_write_bits(simulation, field->first_array + i, bits, error))
            return false;
    }
    return true;
}

bool field_file_read_cut(Simulation *simulation, const Field *field, MappedFile file, const char *path,
                         uint32_t *checksum, Error *error) {
    FileArray array;
    if (!parse_field(simulation, field, file, path, &array, error)) return false;
    int64_t start = array.data - file.bytes;
    SlabMove move = {simulation, field, false, start, (uint32_t)crc32_z(0, file.bytes, start)};
    if (!move_field(&move, path, error)) return false;
    *checksum = (uint32_t)crc32_z(move.checksum, file.bytes + move.start, file.length - move.start);
    return true;
}
