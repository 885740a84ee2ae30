// The cache of compiled kernels.
#include "runtime/devices/cache.h"

#include "core/base/path.h"
#include "core/ir/abi.h"
#include "io/formats/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { DAY_SECONDS = 24 * 60 * 60, UNUSED_DAYS = 30 };

// The XDG rules: a path that is not absolute counts as unset.
static const char *folder_from_environment(const char *name) {
    const char *path = getenv(name);
    return path && path[0] == '/' ? path : NULL;
}

static const char *temporary_folder(void) {
    const char *path = folder_from_environment("TMPDIR");
    return path && access(path, W_OK | X_OK) == 0 ? path : "/tmp";
}

static bool name_folder(Cache *cache, const char *base, const char *rest) {
    return snprintf(cache->folder, sizeof cache->folder, "%s/%s", base, rest) < (int)sizeof cache->folder;
}

// Code is loaded from it, so no one else may be able to write there.
static bool make_private(const char *folder, Error *error) {
    struct stat status;
    if (!disk_make_folder(folder, S_IRWXU, error) || stat(folder, &status) != 0) return false;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return false;
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) && chmod(folder, S_IRWXU) != 0) return false;
    return access(folder, R_OK | W_OK | X_OK) == 0;
}

static bool is_older(int folder, const char *name, int days) {
    struct stat status;
    return fstatat(folder, name, &status, 0) == 0 &&
           time(NULL) - status.st_mtime > (time_t)days * DAY_SECONDS;
}

static void remove_if_older(int folder, const char *name, const void *days) {
    if (is_older(folder, name, *(const int *)days)) unlinkat(folder, name, 0);
}

// Reading an entry renews its date. A large folder takes a while to list, so only one new entry in 256 does
// this.
static void evict_unused(const CacheEntry *written) {
    if (written->key.bytes[0] != 0) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(path_file_name(written->path) - written->path), written->path);
    disk_visit_entries(AT_FDCWD, path, "+([0-9a-f]).@(so|cubin|ptx|clbin)", remove_if_older,
                       &(int){UNUSED_DAYS});
}

bool cache_open(Cache *cache, Error *error) {
    if (cache->folder[0]) return true;
    const char *base = folder_from_environment("XDG_CACHE_HOME"), *home = folder_from_environment("HOME");
    bool named =
        base ? name_folder(cache, base, "stencilc") : home && name_folder(cache, home, ".cache/stencilc");
    if (named && make_private(cache->folder, error)) return true;
    cache->is_temporary = name_folder(cache, temporary_folder(), "stencilc-XXXXXX") && mkdtemp(cache->folder);
    if (cache->is_temporary) return true;
    cache->folder[0] = 0;
    return error_set(error, STATUS_SYSTEM,
                     "there is no folder for compiled kernels (%s: %s); set XDG_CACHE_HOME",
                     temporary_folder(), strerror(errno));
}

void cache_close(Cache *cache) {
    if (cache->is_temporary) {
        disk_visit_entries(AT_FDCWD, cache->folder, "[!.]*", remove_if_older, &(int){INT_MIN});
        rmdir(cache->folder);
    }
    *cache = (Cache){0};
}

bool cache_check_executable(const Cache *cache, Error *error) {
    struct statvfs status;
    if (statvfs(cache->folder, &status) != 0 || !(status.f_flag & ST_NOEXEC)) return true;
    return error_set(error, STATUS_SYSTEM,
                     "compiled kernels cannot be loaded from %s, which is mounted noexec; set XDG_CACHE_HOME "
                     "to a folder of yours that may hold programs",
                     cache->folder);
}

CacheEntry cache_entry(const Cache *cache, Sha256 target, const char *source, const char *extension) {
    const int32_t version = ABI_VERSION;
    sha256_add(&target, &version, sizeof version);
    sha256_add_string(&target, source);
    CacheEntry entry = {.key = sha256_digest(target)};
    char name[2 * SHA256_BYTES + 1];
    for (int i = 0; i < SHA256_BYTES; i++) snprintf(name + 2 * i, 3, "%02x", entry.key.bytes[i]);
    snprintf(entry.path, sizeof entry.path, "%s/%s.%.8s", cache->folder, name, extension);
    return entry;
}

static Digest checksum(const CacheEntry *entry, const void *contents, size_t length) {
    Sha256 hash = sha256_start();
    sha256_add(&hash, entry->key.bytes, SHA256_BYTES);
    sha256_add(&hash, contents, length);
    return sha256_digest(hash);
}

char *cache_read(const CacheEntry *entry, size_t *length) {
    MappedFile file;
    Error missing;
    if (!disk_map_file(&file, entry->path, &missing)) return NULL;
    char *contents = NULL;
    if (file.length > SHA256_BYTES) {
        *length = file.length - SHA256_BYTES;
        Digest expected = checksum(entry, file.bytes, *length);
        if (memcmp(expected.bytes, file.bytes + *length, SHA256_BYTES) == 0)
            contents = calloc(*length + 1, 1);
        if (contents) memcpy(contents, file.bytes, *length);
    }
    disk_unmap_file(&file);
    if (contents && is_older(AT_FDCWD, entry->path, 1)) utimensat(AT_FDCWD, entry->path, NULL, 0);
    return contents;
}

bool cache_write(const CacheEntry *entry, const void *contents, size_t length, Error *error) {
    evict_unused(entry);
    AtomicFile file;
    if (!atomic_file_open(&file, entry->path, error)) return false;
    Digest sum = checksum(entry, contents, length);
    fwrite(contents, 1, length, file.stream);
    fwrite(sum.bytes, 1, SHA256_BYTES, file.stream);
    return atomic_file_commit(&file, error);
}

bool report_compiler_failure(const char *problem, const char *log, size_t log_length, const char *source,
                             Error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/stencilc-XXXXXX.log", temporary_folder());
    int file = mkstemps(path, strlen(".log"));
    if (file < 0) return error_set(error, STATUS_SYSTEM, "%s", problem);
    dprintf(file, "%.*s\n---- source ----\n%s", (int)log_length, log_length ? log : "", source);
    close(file);
    return error_set(error, STATUS_SYSTEM, "%s; the log is in %s", problem, path);
}
