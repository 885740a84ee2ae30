#include "driver/checkpoint/slab_files.h"

#include "driver/fields.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

// One rank's part of one component.
typedef struct {
    int64_t bytes, checksum;
} Summed;

typedef struct {
    Simulation *simulation;
    const Program *program;
    const Field *field;
    PartCheck *check;
    bool writes;
    int64_t start;     // of the first component in the file, and afterwards the end of the last
    uint32_t checksum; // of the file up to there
} Moving;

static bool move_component(const Moving *moving, RankFile *file, int array, int64_t offset, void *bits,
                           int64_t bytes, Error *error) {
    Simulation *simulation = moving->simulation;
    if (moving->writes)
        return simulation_read_bits(simulation, array, bits, error) &&
               moving->check(simulation, moving->program, moving->field, bits, error) &&
               rank_file_move(file, offset, bits, bytes, error);
    return rank_file_move(file, offset, bits, bytes, error) &&
           moving->check(simulation, moving->program, moving->field, bits, error) &&
           simulation_write_bits(simulation, array, bits, error);
}

static bool move_own_parts(const Moving *moving, const char *path, Summed *sums, Error *error) {
    const Field *field = moving->field;
    int size = storage_bytes(field_storage(moving->program, field));
    Part part = simulation_array_part(moving->simulation, field->first_array);
    int64_t bytes = simulation_array_cells(moving->simulation, field->first_array) * size;
    RankFile file;
    if (!rank_file_open(&file, simulation_ranks(moving->simulation), path, path, moving->writes, error))
        return false;
    file.syncs = moving->writes;
    void *bits = malloc(bytes);
    bool moved = bits || error_out_of_memory(error);
    for (int k = 0; moved && k < field->components; k++) {
        int64_t offset = moving->start + (k * part.whole_cells + part.cells_before) * size;
        moved = move_component(moving, &file, field->first_array + k, offset, bits, bytes, error);
        if (moved) sums[k] = (Summed){bytes, (int64_t)crc32_z(0, bits, bytes)};
    }
    free(bits);
    return rank_file_close(&file, moved, error);
}

static bool move_field(Moving *moving, const char *path, Error *error) {
    Ranks *ranks = simulation_ranks(moving->simulation);
    int components = moving->field->components;
    Summed *own = calloc(components, sizeof *own);
    bool moved = own ? move_own_parts(moving, path, own, error) : error_out_of_memory(error);
    Summed *all = ranks_agree(ranks, moved, error)
                      ? ranks_collect(ranks, own, components * (int64_t)sizeof *own, error)
                      : NULL;
    for (int k = 0; all && k < components; k++)
        for (int rank = 0; rank < ranks_standing(ranks).size; rank++) {
            Summed part = all[rank * components + k];
            moving->checksum = (uint32_t)crc32_combine(moving->checksum, part.checksum, part.bytes);
            moving->start += part.bytes;
        }
    moved = all;
    free(own);
    free(all);
    return moved;
}

bool slab_file_write(Simulation *simulation, const Program *program, const Field *field, SummedFile *file,
                     PartCheck *check, Error *error) {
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
    Moving moving = {simulation, program, field, check, true, made.header_bytes, file ? file->checksum : 0};
    if (!move_field(&moving, made.path, error)) return false;
    if (file) file->checksum = moving.checksum;
    return true;
}

bool slab_file_read(Simulation *simulation, const Program *program, const Field *field, MappedFile file,
                    const char *path, size_t start, PartCheck *check, uint32_t *checksum, Error *error) {
    Moving moving = {
        simulation, program, field, check, false, (int64_t)start, (uint32_t)crc32_z(0, file.bytes, start)};
    if (!move_field(&moving, path, error)) return false;
    *checksum = (uint32_t)crc32_z(moving.checksum, file.bytes + moving.start, file.length - moving.start);
    return true;
}
