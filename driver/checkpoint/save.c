// Saves a checkpoint in a new data folder, and then replaces the manifest.
#include "driver/checkpoint/checkpoint.h"
#include "runtime/checkpoint/field_files.h"
#include "runtime/resume.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    CheckpointStore *store;
    Simulation *simulation;
    const Action *loop;
    const char *data; // the new data folder's name
    Arena arena;
    const char *path; // and its path
    Text manifest;
    int files;
    Error *error;
} Saving;

bool checkpoint_open(CheckpointStore *store, Error *error) {
    bool is_first = ranks_is_first(store->ranks);
    if (!ranks_agree(store->ranks,
                     !is_first || storage_claim(store->arena, &store->claims, store->folder, error), error))
        return false;
    if (!storage_has_manifest(store->arena, store->folder)) return true;
    Manifest manifest;
    if (!storage_read_manifest(store->arena, store->folder, &manifest, error)) return false;
    store->data = line_word(manifest_find(&manifest, "folder", NULL), 1);
    store->step = strtoll(line_word(manifest_find(&manifest, "step", NULL), 1), NULL, 10);
    store->is_finished = manifest_find(&manifest, "at", "end");
    return true;
}

void checkpoint_close(CheckpointStore *store) {
    claims_release(&store->claims);
}

// ---- The state

static void begin_line(Saving *saving, const char *key, const char *name) {
    manifest_line(&saving->manifest, key);
    manifest_word(&saving->manifest, name);
}

// Names may repeat, or differ only in case where the file system does not.
static SummedFile create_file(Saving *saving, const char *name, const char *extension) {
    Arena *arena = &saving->arena;
    SummedFile file = summed_file_create(arena_format(arena, "%s/%.200s%s", saving->path, name, extension));
    while (file.fault == EEXIST)
        file = summed_file_create(
            arena_format(arena, "%s/%.200s.%d%s", saving->path, name, ++saving->files + 1, extension));
    return file;
}

static bool finish_file(Saving *saving, SummedFile *file, bool written) {
    Error later;
    if (!summed_file_close(file, written ? saving->error : &later) || !written) return false;
    manifest_word(&saving->manifest, path_file_name(file->path));
    manifest_checksum(&saving->manifest, file->checksum);
    return true;
}

static bool save_field(Saving *saving, const Holding *holding) {
    const Program *program = saving->store->terms->program;
    const Field *field = &program->fields.items[holding->landmark.ref];
    begin_line(saving, "field", holding->name);
    SummedFile file = create_file(saving, field->name, ".npy");
    if (!finish_file(saving, &file, field_file_write(saving->simulation, field, &file, saving->error)))
        return false;
    const Array *arrays = &program->arrays.items[field->first_array];
    bool has_weights = false;
    for (int i = 0; i < field->components; i++) has_weights |= arrays[i].bias != 0;
    if (has_weights) begin_line(saving, "weights", holding->name);
    for (int i = 0; has_weights && i < field->components; i++)
        manifest_number(&saving->manifest, arrays[i].bias);
    return true;
}

static bool save_scalars(Saving *saving, const Holding *holding) {
    begin_line(saving, "scalar", holding->name);
    for (int i = 0; i < holding->landmark.count; i++) {
        double value = simulation_slots(saving->simulation)[holding->landmark.ref + i];
        if (holding->is_param && isnan(value) && !simulation_allows_non_finite(saving->simulation) &&
            !holding->landmark.range.source->is_library)
            return error_set(saving->error, STATUS_WRONG_RESULT, "`%s` is NaN at step %" PRId64,
                             holding->landmark.name, simulation_statistics(saving->simulation).steps);
        manifest_number(&saving->manifest, value);
    }
    return true;
}

static bool save_holding(Saving *saving, const Holding *holding) {
    if (holding->landmark.kind == LANDMARK_FIELD) return save_field(saving, holding);
    if (holding->landmark.kind == LANDMARK_SCALARS) return save_scalars(saving, holding);
    const Action *loop = holding->landmark.loop;
    if (loop->kind != ACTION_REPEAT) return true;
    begin_line(saving, "rounds", holding->name);
    manifest_number(&saving->manifest, simulation_slots(saving->simulation)[loop->counter]);
    manifest_number(&saving->manifest, simulation_rounds(saving->simulation, loop));
    return true;
}

static bool save_library(Saving *saving, const LibraryText *library) {
    begin_line(saving, "library", library->name);
    SummedFile file = create_file(saving, library->name, ".stencil");
    summed_file_write(&file, library->source->text, (size_t)library->source->bytes);
    return finish_file(saving, &file, true);
}

// ---- Outputs

static bool save_growing(void *context, const GrowingFile *growing, Error *error) {
    Saving *saving = context;
    begin_line(saving, "output",
               outputs_relative_path(simulation_outputs(saving->simulation), growing->path));
    SummedFile copy = create_file(saving, path_file_name(growing->path), ".copy");
    MappedFile original;
    const char *path = growing->stand_in ? growing->stand_in : growing->path;
    if (!copy.fault) disk_take_permissions(copy.descriptor, path);
    bool mapped = disk_map_file(&original, path, error);
    if (!mapped) error->status = STATUS_SYSTEM;
    summed_file_write(&copy, original.bytes, original.length);
    disk_unmap_file(&original);
    if (!finish_file(saving, &copy, mapped)) return false;
    manifest_word(&saving->manifest, growing->kind);
    manifest_number(&saving->manifest, growing->name_count);
    for (int i = 0; i < growing->name_count; i++) manifest_word(&saving->manifest, growing->names[i]);
    for (int i = 0; i < growing->number_count; i++) manifest_number(&saving->manifest, growing->numbers[i]);
    return true;
}

// A resumed run does not write these again, so they must outlast a power cut as the checkpoint does.
static bool sync_outputs(Saving *saving) {
    Statistics statistics = simulation_statistics(saving->simulation);
    const char *pending = NULL; // a folder
    for (int i = 0; i < statistics.path_count; i++) {
        struct stat status;
        struct timespec *synced = &saving->store->synced.items[i];
        if (stat(statistics.paths[i], &status) != 0 || memcmp(&status.st_ctim, synced, sizeof *synced) == 0)
            continue;
        const char *folder = path_beside(&saving->arena, statistics.paths[i], ".");
        if (!disk_sync(statistics.paths[i], saving->error) ||
            (pending && strcmp(pending, folder) != 0 && !disk_sync(pending, saving->error)))
            return false;
        *synced = status.st_ctim;
        pending = folder;
    }
    return !pending || disk_sync(pending, saving->error);
}

// ---- The whole

static const Landmark *loop_of(const Saving *saving) {
    return saving->loop ? saving->store->terms->ends[saving->loop->number].landmark : NULL;
}

static bool save(void *context) {
    Saving *saving = context;
    Arena *arena = &saving->arena;
    const CheckpointStore *store = saving->store;
    if (saving->loop) simulation_clear_dead_fields(saving->simulation, saving->loop, arena);
    saving->path = arena_format(arena, "%s/%s", store->folder, saving->data);
    if (!disk_make_folder(saving->path, 0777, saving->error)) return false;
    const Landmark *loop = loop_of(saving);
    Holdings holdings = terms_holdings(arena, store->terms, loop);
    saving->manifest = manifest_start(arena);
    terms_describe(store->terms, &saving->manifest);
    begin_line(saving, "folder", saving->data);
    manifest_line(&saving->manifest, "step");
    manifest_number(&saving->manifest, (double)simulation_statistics(saving->simulation).steps);
    begin_line(saving, "at", loop ? holdings.items[holdings.count - 1].name : "end");
    VEC_EACH (holding, holdings)
        if (!save_holding(saving, holding)) return false;
    VEC_EACH (library, store->terms->evaluation->libraries)
        if (!save_library(saving, library)) return false;
    if (!outputs_visit_growing(simulation_outputs(saving->simulation), (GrowingVisitor){save_growing, saving},
                               saving->error) ||
        !sync_outputs(saving))
        return false;
    manifest_finish(&saving->manifest);
    return storage_commit(arena, store->folder, saving->path, &saving->manifest, saving->error);
}

static bool save_and_tidy(CheckpointStore *store, Simulation *simulation, const Action *loop, Error *error) {
    Statistics statistics = simulation_statistics(simulation);
    while (store->synced.count < statistics.path_count)
        VEC_PUSH(store->arena, store->synced, (struct timespec){0});
    const char *data = arena_format(store->arena, "step-%" PRId64 ".state", statistics.steps);
    if (strcmp(data, store->data) == 0)
        data = arena_format(store->arena, "step-%" PRId64 "b.state", statistics.steps);
    storage_tidy(store->folder, store->data);
    Saving saving = {store, simulation, loop, data, .error = error};
    bool saved = arena_protect(&saving.arena, save, &saving, error);
    arena_free(&saving.arena);
    if (saved) {
        store->data = data;
        store->step = statistics.steps;
        store->is_finished = !loop;
        // The old data stay until the new manifest is surely on disk.
        if (!disk_sync(store->folder, error)) return false;
    }
    storage_tidy(store->folder, store->data);
    return saved;
}

// The ranks after the first only put their planes into its files.
static bool help(void *context) {
    Saving *saving = context;
    const Program *program = saving->store->terms->program;
    if (saving->loop) simulation_clear_dead_fields(saving->simulation, saving->loop, &saving->arena);
    Holdings holdings = terms_holdings(&saving->arena, saving->store->terms, loop_of(saving));
    VEC_EACH (holding, holdings)
        if (holding->landmark.kind == LANDMARK_FIELD &&
            !field_file_help(saving->simulation, &program->fields.items[holding->landmark.ref],
                             saving->error))
            return false;
    return true;
}

bool checkpoint_save(CheckpointStore *store, Simulation *simulation, const Action *loop, Error *error) {
    if (!simulation_synchronise(simulation, error)) return false;
    Saving helping = {store, simulation, loop, .error = error};
    bool saved = ranks_is_first(store->ranks) ? save_and_tidy(store, simulation, loop, error)
                                              : arena_protect(&helping.arena, help, &helping, error);
    arena_free(&helping.arena);
    return ranks_agree(store->ranks, saved, error);
}
