#include "io/formats/claims.h"

#include "core/base/sha256.h"
#include "io/formats/disk.h"
#include "io/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static const char lock_name[] = ".stencilc.lock";

enum { EVERY_BYTE = 0, READ_AND_WRITE = 0666 };

// Gives 0 or an errno. These locks belong to the descriptor, so they also part the threads of one process.
static int set_lock(int lock, int command, short type, int64_t start, int64_t length) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(lock, command, &range) == 0 ? 0 : errno;
}

static bool is_taken(int fault) {
    return fault == EAGAIN || fault == EACCES;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// False once another run has removed it.
static bool is_in_place(int folder, int lock) {
    struct stat named, opened;
    return fstatat(folder, lock_name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(lock, &opened) == 0 &&
           is_same_file(&named, &opened);
}

// Whoever may write in the folder may lock.
static int open_lock(int folder, mode_t folder_mode) {
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int lock = openat(folder, lock_name, flags | O_CREAT | O_EXCL, READ_AND_WRITE);
    if (lock >= 0) fchmod(lock, folder_mode & READ_AND_WRITE);
    return lock < 0 && errno == EEXIST ? openat(folder, lock_name, flags) : lock;
}

// Gives the lock file with byte 0 shared, or -1.
static int join(int folder, mode_t folder_mode) {
    enum { ATTEMPTS = 100 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int lock = open_lock(folder, folder_mode);
        if (lock < 0 && errno == ENOENT) continue;
        if (lock < 0) break;
        bool is_alone = set_lock(lock, F_OFD_SETLK, F_WRLCK, 0, 1) == 0;
        if (is_in_place(folder, lock)) disk_sweep(folder, is_alone);
        if (set_lock(lock, F_OFD_SETLKW, F_RDLCK, 0, 1) != EINTR && is_in_place(folder, lock)) return lock;
        close(lock);
    }
    return -1;
}

// The number of the path's folder among those that the run is in, or -1.
static int enter_folder(Claims *claims, const char *path) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.", (int)(path_file_name(path) - path), path);
    struct stat wanted, known;
    if (stat(name, &wanted) != 0) return -1;
    for (int i = 0; i < claims->folder_count; i++)
        if (fstat(claims->folders[i].folder, &known) == 0 && is_same_file(&known, &wanted)) return i;
    if (claims->folder_count == MOST_CLAIMED_FOLDERS) return -1;
    int folder = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = folder < 0 ? -1 : join(folder, wanted.st_mode);
    if (lock < 0) {
        if (folder >= 0) close(folder);
        return -1;
    }
    claims->folders[claims->folder_count].folder = folder;
    claims->folders[claims->folder_count].lock = lock;
    return claims->folder_count++;
}

static int64_t byte_of_name(const char *name) {
    Sha256 hash = sha256_start();
    sha256_add_string(&hash, name);
    Digest digest = sha256_digest(hash);
    int64_t byte = 0;
    for (int i = 0; i < 7; i++) byte = byte << 8 | digest.bytes[i];
    return 1 + byte;
}

bool claims_take(Claims *claims, const char *path) {
    int number = claims->count < MOST_CLAIMS ? enter_folder(claims, path) : -1;
    if (number < 0) return true;
    int64_t byte = byte_of_name(path_file_name(path));
    uint64_t key = (uint64_t)byte + (uint64_t)number;
    for (int i = 0; i < claims->count; i++)
        if (claims->held[i] == key) return true;
    if (is_taken(set_lock(claims->folders[number].lock, F_OFD_SETLK, F_WRLCK, byte, 1))) return false;
    claims->held[claims->count++] = key;
    return true;
}

void claims_release(Claims *claims) {
    for (int i = 0; i < claims->folder_count; i++) {
        int folder = claims->folders[i].folder, lock = claims->folders[i].lock;
        set_lock(lock, F_OFD_SETLK, F_UNLCK, 0,
                 EVERY_BYTE); // or two that leave at once would each see the other
        if (!is_taken(set_lock(lock, F_OFD_SETLK, F_WRLCK, 0, 1)) && is_in_place(folder, lock))
            unlinkat(folder, lock_name, 0);
        set_lock(lock, F_OFD_SETLK, F_UNLCK, 0, EVERY_BYTE); // a forked child may keep the descriptor open
        close(lock);
        close(folder);
    }
    claims->folder_count = claims->count = 0;
}
