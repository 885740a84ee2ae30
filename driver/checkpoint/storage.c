#include "driver/checkpoint/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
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

bool storage_sync(const char *path, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return true;
    int fault = fsync(descriptor) != 0 && errno != EINVAL && errno != EROFS ? errno : 0;
    close(descriptor);
    return !fault || disk_write_failed(path, fault, error);
}

bool storage_commit(Arena *arena, const char *folder, const char *data, const Text *manifest, Error *error) {
    const char *path = arena_format(arena, "%s/" MANIFEST_NAME, folder);
    SummedFile file = summed_file_create(arena_format(arena, "%s/" NEW_MANIFEST_NAME, folder));
    summed_file_write(&file, manifest->bytes, manifest->length);
    if (!summed_file_close(&file, error) || !storage_sync(data, error) || !storage_sync(folder, error))
        return false;
    return rename(file.path, path) == 0 || disk_write_failed(path, errno, error);
}

int storage_lock(const char *folder, Error *error) {
    if (!disk_make_folder(folder, 0777, error)) return -1;
    int descriptor = access(folder, W_OK) == 0 ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        disk_write_failed(folder, errno, error);
        return -1;
    }
    // Some network file systems have no locks.
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return descriptor;
    close(descriptor);
    error_set(error, STATUS_BAD_INPUT, "another run is saving its checkpoints in %s", folder);
    return -1;
}

// ---- Removing

typedef void EntryVisitor(int folder, const char *name, const char *kept);

static void visit_entries(int parent, const char *path, const char *pattern, EntryVisitor *visit,
                          const char *kept) {
    int descriptor =
        openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (parent == AT_FDCWD ? 0 : O_NOFOLLOW));
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        if (descriptor >= 0) close(descriptor);
        return;
    }
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) == 0) visit(descriptor, entry->d_name, kept);
    closedir(folder);
}

static void remove_file(int folder, const char *name, const char *kept) {
    (void)kept;
    unlinkat(folder, name, 0);
}

static void remove_data(int folder, const char *name, const char *kept) {
    if (strcmp(name, kept) == 0) return;
    visit_entries(folder, name, "*.@(npy|copy|stencil)", remove_file, NULL);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void storage_tidy(const char *folder, const char *kept) {
    visit_entries(AT_FDCWD, folder, "step-+([0-9])?(b).state", remove_data, kept);
    visit_entries(AT_FDCWD, folder, NEW_MANIFEST_NAME, remove_file, NULL);
}

// Its writer may be on another machine, whose processes cannot be seen, but then it holds a lock.
static void remove_if_orphaned(int folder, const char *name, const char *kept) {
    pid_t writer = (pid_t)strtol(strchr(name, '-') + 1, NULL, 10);
    if (writer != getpid() && (kill(writer, 0) == 0 || errno != ESRCH)) return;
    int descriptor = openat(folder, name, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0) return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) remove_file(folder, name, kept);
    close(descriptor);
}

void storage_sweep(const char *folder) {
    visit_entries(AT_FDCWD, folder, ".stencilc-+([0-9])-+([0-9]).part", remove_if_orphaned, NULL);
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
    return line_has_checksum(line, index + 1, checksum) ||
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
} Reading;

static bool parse(void *context) {
    Reading *reading = context;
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
    Reading reading = {arena, .manifest = manifest, .error = error};
    if (!map(manifest, arena_format(arena, "%s/" MANIFEST_NAME, folder), &reading.file, error)) return false;
    bool parsed = arena_protect(arena, parse, &reading, error);
    disk_unmap_file(&reading.file);
    return parsed;
}
