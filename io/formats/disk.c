#include "io/formats/disk.h"

#include "io/formats/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

bool disk_make_parents(const char *path, mode_t mode, Error *error) {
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
    return disk_make_parents(path, mode, error) && make_one_folder(path, mode, error);
}

bool disk_real_path(const char *path, char *real, Error *error) {
    if (realpath(path, real)) return true;
    bool is_absent = errno == ENOENT; // and so no loop of links
    if (!disk_make_parents(path, 0777, error)) return false;
    const char *name = path_file_name(path);
    char folder[PATH_MAX];
    ssize_t linked = is_absent ? readlink(path, real, PATH_MAX - 1) : -1;
    if (linked > 0) { // it leads to a file that is yet to be written
        snprintf(folder, sizeof folder, "%.*s%.*s", *real == '/' ? 0 : (int)(name - path), path, (int)linked,
                 real);
        return disk_real_path(folder, real, error);
    }
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, real)) return disk_write_failed(path, errno, error);
    size_t length = strlen(real);
    return (size_t)snprintf(real + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length ||
           disk_write_failed(path, ENAMETOOLONG, error);
}

void disk_visit_entries(int parent, const char *path, const char *pattern, EntryVisitor *visit,
                        const void *context) {
    int descriptor =
        openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (parent == AT_FDCWD ? 0 : O_NOFOLLOW));
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        if (descriptor >= 0) close(descriptor);
        return;
    }
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) == 0) visit(descriptor, entry->d_name, context);
    closedir(folder);
}

int disk_close(FILE *stream) {
    int reason = 0;
    if (fflush(stream) != 0 || ferror(stream)) reason = errno ? errno : EIO;
    return fclose(stream) != 0 && !reason ? errno : reason;
}

bool disk_sync(const char *path, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return true;
    int fault = fsync(descriptor) != 0 && errno != EINVAL && errno != EROFS ? errno : 0;
    close(descriptor);
    return !fault || disk_write_failed(path, fault, error);
}

int disk_reopen(const char *path, int64_t bytes, const char *name, Error *error) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (descriptor < 0) {
        disk_write_failed(name, errno, error);
    } else if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size != bytes) {
        error_set(error, STATUS_SYSTEM, "cannot add to %s: another run or program has changed it", name);
        close(descriptor);
        return -1;
    }
    return descriptor;
}

bool disk_write_at(int descriptor, const char *bytes, size_t length, int64_t offset) {
    // The kernel would write up to the limit and then kill the process, before it could cut the file back.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)offset + length > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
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
    enum { PIECE_BYTES = 1 << 20 };
    if (!file->is_mapped || offset / PIECE_BYTES == *mark) return;
    *mark = offset / PIECE_BYTES;
    madvise((void *)file->bytes, file->length, MADV_DONTNEED);
}
