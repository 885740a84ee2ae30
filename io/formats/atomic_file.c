// Files that appear only once they are complete.
#include "io/formats/disk.h"
#include "io/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

void disk_take_permissions(int descriptor, const char *model) {
    static const char list_name[] = "system.posix_acl_access";
    struct stat status;
    if (stat(model, &status) != 0) return;
    bool has_group = fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                     fchown(descriptor, (uid_t)-1, status.st_gid) == 0;
    // With an access list, the group's bits are the most that anyone on it gets.
    char list[4096];
    ssize_t length = getxattr(model, list_name, list, sizeof list);
    bool has_list = length > 0 || errno == ERANGE;
    if (has_group && length > 0 && fsetxattr(descriptor, list_name, list, (size_t)length, 0) == 0) return;
    fremovexattr(descriptor, list_name);
    mode_t mode = status.st_mode & ACCESSPERMS;
    if (!has_group || has_list) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(descriptor, mode);
}

// Other threads and processes may be writing the same path, so the name is tried until it is ours alone.
static FILE *open_temporary(AtomicFile *file, const char *model) {
    enum { SUFFIX_BYTES = 48, ATTEMPTS = 10000 };
    int folder_length = (int)(path_file_name(file->path) - file->path), descriptor = -1;
    size_t size = (size_t)folder_length + SUFFIX_BYTES;
    file->temporary = malloc(size);
    for (int attempt = 0; file->temporary && descriptor < 0 && attempt < ATTEMPTS; attempt++) {
        snprintf(file->temporary, size, "%.*s.stencilc-%d-%d.part", folder_length, file->path, (int)getpid(),
                 attempt);
        descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, model ? 0600 : 0666);
        if (descriptor < 0 && errno != EEXIST) break;
    }
    if (descriptor < 0) return NULL;
    if (model) disk_take_permissions(descriptor, model);
    FILE *stream = fdopen(descriptor, "w");
    if (stream) return stream;
    close(descriptor);
    unlink(file->temporary);
    errno = ENOMEM;
    return NULL;
}

static void release(AtomicFile *file) {
    free(file->path);
    free(file->temporary);
    *file = (AtomicFile){0};
}

bool atomic_file_open_like(AtomicFile *file, const char *path, const char *model, Error *error) {
    *file = (AtomicFile){0};
    if (!disk_make_parents(path, 0777, error)) return false;
    // Renaming must not replace a link, a pipe or a device: the link is followed, the others written to.
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode), exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT) return disk_write_failed(path, errno, error);
    bool is_special = exists && !S_ISREG(status.st_mode);
    // Renaming asks only the folder, and the superuser may write anything.
    if (exists && !is_special &&
        (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) || (access(path, W_OK) != 0 && errno == EACCES)))
        return error_set(error, STATUS_SYSTEM, "cannot write %s: it is read-only", path);
    char real[PATH_MAX];
    bool follows = is_link && !is_special;
    if (follows && !disk_real_path(path, real, error)) return false;
    file->path = strdup(follows ? real : path);
    if (!file->path) return error_out_of_memory(error);
    file->stream = is_special ? fopen(path, "we") : open_temporary(file, model || !exists ? model : path);
    if (file->stream) return true;
    disk_write_failed(path, errno, error);
    release(file);
    return false;
}

bool atomic_file_open(AtomicFile *file, const char *path, Error *error) {
    return atomic_file_open_like(file, path, NULL, error);
}

bool atomic_file_finish(AtomicFile *file, bool is_whole, Error *error) {
    int reason = disk_close(file->stream);
    if (is_whole && !reason && file->temporary && rename(file->temporary, file->path) != 0) reason = errno;
    if (is_whole && reason) disk_write_failed(file->path, reason, error);
    if ((!is_whole || reason) && file->temporary) unlink(file->temporary);
    release(file);
    return is_whole && !reason;
}

bool atomic_file_commit(AtomicFile *file, Error *error) {
    return atomic_file_finish(file, true, error);
}

bool disk_write_file(const char *path, const void *bytes, size_t length, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error)) return false;
    fwrite(bytes, 1, length, file.stream);
    return atomic_file_commit(&file, error);
}

bool disk_check_writable(const char *path, Error *error) {
    struct stat status;
    // Opening a pipe would wait for its reader, and closing it would send that away.
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return access(path, W_OK) == 0 || disk_write_failed(path, errno, error);
    AtomicFile file;
    if (!atomic_file_open(&file, path, error)) return false;
    atomic_file_finish(&file, false, error);
    return true;
}

// ---- What killed processes left

static bool is_abandoned(int folder, const char *name, bool is_alone) {
    enum { DAY_SECONDS = 24 * 60 * 60 };
    pid_t writer = (pid_t)strtol(strchr(name, '-') + 1, NULL, 10);
    // In a container each run may have the number of the last.
    if (is_alone && (writer == getpid() || (kill(writer, 0) != 0 && errno == ESRCH))) return true;
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           time(NULL) - status.st_mtime > DAY_SECONDS;
}

static void remove_if_abandoned(int folder, const char *name, const void *is_alone) {
    if (is_abandoned(folder, name, *(const bool *)is_alone)) unlinkat(folder, name, 0);
}

void disk_sweep(int folder, bool is_alone) {
    disk_visit_entries(folder, ".", ".stencilc-+([0-9])-+([0-9]).part", remove_if_abandoned, &is_alone);
}
