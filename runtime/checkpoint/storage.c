#include "runtime/checkpoint/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define NEW_MANIFEST_NAME MANIFEST_NAME ".new"
enum { MOST_MANIFEST_BYTES = 64 << 20 };

// ---- Writing

SummedFile summed_file_create(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return (SummedFile){path, descriptor, descriptor < 0 ? errno : 0, 0};
}

void summed_file_write(SummedFile *file, const void *bytes, size_t length) {
    file->checksum = (uint32_t)crc32_z(file->checksum, bytes, length);
    for (size_t done = 0; !file->fault && done < length;) {
        ssize_t written = write(file->descriptor, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR) file->fault = errno;
        if (written > 0) done += (size_t)written;
    }
}

bool summed_file_close(SummedFile *file, Error *error) {
    if (!file->fault && fsync(file->descriptor) != 0) file->fault = errno;
    if (file->descriptor >= 0 && close(file->descriptor) != 0 && !file->fault) file->fault = errno;
    return !file->fault || disk_write_failed(file->path, file->fault, error);
}

bool storage_commit(Arena *arena, const char *folder, const char *data, const Text *manifest, Error *error) {
    const char *path = arena_format(arena, "%s/" MANIFEST_NAME, folder);
    SummedFile file = summed_file_create(arena_format(arena, "%s/" NEW_MANIFEST_NAME, folder));
    summed_file_write(&file, manifest->bytes, manifest->length);
    if (!summed_file_close(&file, error) || !disk_sync(data, error) || !disk_sync(folder, error))
        return false;
    return rename(file.path, path) == 0 || disk_write_failed(path, errno, error);
}

bool storage_claim(Arena *arena, Claims *claims, const char *folder, Error *error) {
    const char *path = arena_format(arena, "%s/" MANIFEST_NAME, folder);
    if (!disk_make_folder(folder, 0777, error)) return false;
    if (access(folder, W_OK) != 0) return disk_write_failed(folder, errno, error);
    return claims_take(claims, path) ||
           error_set(error, STATUS_BAD_INPUT, "another run is saving its checkpoints in %s", folder);
}

// ---- Removing

static void remove_file(int folder, const char *name, const void *kept) {
    (void)kept;
    unlinkat(folder, name, 0);
}

static void remove_data(int folder, const char *name, const void *kept) {
    if (strcmp(name, kept) == 0) return;
    disk_visit_entries(folder, name, "*.@(npy|copy|stencil)", remove_file, NULL);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void storage_tidy(const char *folder, const char *kept) {
    disk_visit_entries(AT_FDCWD, folder, "step-+([0-9])?(b).state", remove_data, kept);
    disk_visit_entries(AT_FDCWD, folder, NEW_MANIFEST_NAME, remove_file, NULL);
}

// ---- Reading

static bool map(const Manifest *manifest, const char *path, MappedFile *file, Error *error) {
    if (disk_map_file(file, path, error)) return true;
    return error->status == STATUS_BAD_INPUT && manifest_refuse(manifest, error, "%s", error->message);
}

const char *storage_map_unchecked(Arena *arena, Manifest *manifest, const ManifestLine *line, int index,
                                  MappedFile *file, Error *error) {
    const char *data = line_word(manifest_find(manifest, "folder", NULL), 1), *name = line_word(line, index);
    const char *path = arena_format(arena, "%s/%s/%s", manifest->folder, data, name);
    bool mapped = !*data || *data == '.' || strchr(data, '/')
                      ? manifest_lacks(manifest, error, "folder", NULL)
                  : !*name || strchr(name, '/')
                      ? manifest_lacks(manifest, error, line_word(line, 0), line_word(line, 1))
                      : map(manifest, path, file, error);
    return mapped ? path : NULL;
}

bool storage_check(Manifest *manifest, const ManifestLine *line, int index, uint32_t checksum, Error *error) {
    return is_checksum(line_word(line, index + 1), checksum) ||
           manifest_refuse(manifest, error, "%s/%s is damaged: its checksum is wrong",
                           line_word(manifest_find(manifest, "folder", NULL), 1), line_word(line, index));
}

bool storage_map(Arena *arena, Manifest *manifest, const ManifestLine *line, int index, MappedFile *file,
                 Error *error) {
    if (!storage_map_unchecked(arena, manifest, line, index, file, error)) return false;
    if (storage_check(manifest, line, index, (uint32_t)crc32_z(0, file->bytes, file->length), error))
        return true;
    disk_unmap_file(file);
    return false;
}

bool storage_has_manifest(Arena *arena, const char *folder) {
    return access(arena_format(arena, "%s/" MANIFEST_NAME, folder), F_OK) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

typedef struct {
    Arena *arena;
    MappedFile file;
    Manifest *manifest;
    Error *error;
} ManifestReading;

static bool parse(void *context) {
    ManifestReading *reading = context;
    if (reading->file.length > MOST_MANIFEST_BYTES)
        return manifest_refuse(reading->manifest, reading->error,
                               MANIFEST_NAME " is damaged: it is too large");
    return manifest_parse(reading->arena, (const char *)reading->file.bytes, reading->file.length,
                          reading->manifest, reading->error);
}

bool storage_read_manifest(Arena *arena, const char *folder, Manifest *manifest, Error *error) {
    *manifest = (Manifest){.folder = folder};
    if (!storage_has_manifest(arena, folder))
        return manifest_refuse(manifest, error,
                               access(folder, F_OK) == 0 ? "there is no " MANIFEST_NAME " in it"
                                                         : "there is no such folder");
    ManifestReading reading = {arena, .manifest = manifest, .error = error};
    if (!map(manifest, arena_format(arena, "%s/" MANIFEST_NAME, folder), &reading.file, error)) return false;
    bool parsed = arena_protect(arena, parse, &reading, error);
    disk_unmap_file(&reading.file);
    return parsed;
}
