#include "runtime/files/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool disk_write_failed(const char *path, int error_number, Error *error) {
    return error_set(error, STATUS_SYSTEM, "cannot write %s: %s", path, strerror(error_number));
}

static bool make_one_folder(const char *path, mode_t mode, Error *error) {
    if (mkdir(path, mode) == 0) return true;
    int reason = errno;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) return true;
    return error_set(error, STATUS_SYSTEM, "cannot make the folder %s: %s", path,
                     exists ? "a file has that name" : strerror(reason));
}

// Makes each folder in `path` that a slash follows.
static bool make_parents(const char *path, mode_t mode, Error *error) {
    char *copy = strdup(path);
    if (!copy) return error_out_of_memory(error);
    bool ok = true;
    for (char *slash = strchr(copy + (*copy == '/'), '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        ok = make_one_folder(copy, mode, error);
        *slash = '/';
    }
    free(copy);
    return ok;
}

bool disk_make_folder(const char *path, mode_t mode, Error *error) {
    return make_parents(path, mode, error) && make_one_folder(path, mode, error);
}

// Other threads and processes may be writing the same path, so the name is tried until it is ours alone.
static FILE *open_temporary(AtomicFile *file) {
    enum { SUFFIX_BYTES = 48, ATTEMPTS = 10000 };
    const char *slash = strrchr(file->path, '/');
    int folder_length = slash ? (int)(slash + 1 - file->path) : 0;
    size_t size = (size_t)folder_length + SUFFIX_BYTES;
    file->temporary = malloc(size);
    for (int attempt = 0; file->temporary && attempt < ATTEMPTS; attempt++) {
        snprintf(file->temporary, size, "%.*s.stencilc-%d-%d.part", folder_length, file->path, (int)getpid(),
                 attempt);
        FILE *stream = fopen(file->temporary, "wxe");
        if (stream) flock(fileno(stream), LOCK_EX | LOCK_NB); // tells it from one that a killed run left
        if (stream || errno != EEXIST) return stream;
    }
    return NULL;
}

static void release(AtomicFile *file) {
    free(file->path);
    free(file->temporary);
    *file = (AtomicFile){0};
}

bool atomic_file_open(AtomicFile *file, const char *path, Error *error) {
    *file = (AtomicFile){0};
    if (!make_parents(path, 0777, error)) return false;
    // Renaming must not replace a link, a pipe or a device: the link is followed, the others written to.
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_link && !is_special) file->path = realpath(path, NULL);
    if (!file->path) file->path = strdup(path);
    if (!file->path) return error_out_of_memory(error);
    file->stream = is_special ? fopen(path, "we") : open_temporary(file);
    if (file->stream) return true;
    disk_write_failed(path, errno, error);
    release(file);
    return false;
}

int disk_close(FILE *stream) {
    int reason = 0;
    if (fflush(stream) != 0 || ferror(stream)) reason = errno ? errno : EIO;
    return fclose(stream) != 0 && !reason ? errno : reason;
}

bool atomic_file_commit(AtomicFile *file, Error *error) {
    int reason = disk_close(file->stream);
    if (!reason && file->temporary && rename(file->temporary, file->path) != 0) reason = errno;
    if (reason) {
        disk_write_failed(file->path, reason, error);
        if (file->temporary) unlink(file->temporary);
    }
    release(file);
    return !reason;
}

void atomic_file_abandon(AtomicFile *file) {
    fclose(file->stream);
    if (file->temporary) unlink(file->temporary);
    release(file);
}

bool disk_write_file(const char *path, const void *bytes, size_t length, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error)) return false;
    fwrite(bytes, 1, length, file.stream);
    return atomic_file_commit(&file, error);
}

bool disk_write_at(int descriptor, const char *bytes, size_t length, int64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(descriptor, bytes + done, length - done, (off_t)done + offset);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

static bool read_failed(const char *path, int reason, Error *error) {
    return error_set(error, reason == ENOMEM ? STATUS_SYSTEM : STATUS_BAD_INPUT, "cannot read %s: %s", path,
                     strerror(reason));
}

static bool map_descriptor(MappedFile *file, int descriptor, const char *path, Error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return read_failed(path, errno, error);
    if (!S_ISREG(status.st_mode))
        return error_set(error, STATUS_BAD_INPUT, "cannot read %s: it is %s", path,
                         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    if (status.st_size == 0) return true;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return read_failed(path, errno, error);
    *file = (MappedFile){bytes, (size_t)status.st_size, true};
    return true;
}

bool disk_map_file(MappedFile *file, const char *path, Error *error) {
    *file = (MappedFile){(const unsigned char *)"", 0, false};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe must not make this wait
    if (descriptor < 0) return read_failed(path, errno, error);
    bool ok = map_descriptor(file, descriptor, path, error);
    close(descriptor);
    return ok;
}

void disk_unmap_file(MappedFile *file) {
    if (file->length) munmap((void *)file->bytes, file->length);
    *file = (MappedFile){0};
}

void disk_move_on(const MappedFile *file, size_t offset, size_t *mark) {
    enum { STRETCH_BYTES = 1 << 20 };
    if (!file->is_mapped || offset / STRETCH_BYTES == *mark) return;
    *mark = offset / STRETCH_BYTES;
    madvise((void *)file->bytes, file->length, MADV_DONTNEED);
}
