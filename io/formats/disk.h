// Folders, whole files, and files that appear only once they are complete.
#pragma once

#include "core/base/error.h"

#include <stdint.h>
#include <sys/types.h>

// Makes the folder and any missing parents, with these permissions.
bool disk_make_folder(const char *path, mode_t mode, Error *error);
// Makes each folder in `path` that a slash follows.
bool disk_make_parents(const char *path, mode_t mode, Error *error);
// Makes the file's folder if need be, and gives its path without links, in PATH_MAX bytes.
bool disk_real_path(const char *path, char *real, Error *error);

typedef void EntryVisitor(int folder, const char *name, const void *context);
// Visits what matches an extended glob in the folder `path`, which is relative to `parent` as for openat.
void disk_visit_entries(int parent, const char *path, const char *pattern, EntryVisitor *visit,
                        const void *context);

// ---- atomic_file.c

// Written under a temporary name beside its path, then renamed.
typedef struct {
    FILE *stream; // write here; committing reports any failure
    char *path, *temporary;
} AtomicFile;

// Makes the file's folder if need be. A file that it replaces must not be read-only, and hands on who may
// read and write it. If this succeeds, committing or finishing must follow.
bool atomic_file_open(AtomicFile *file, const char *path, Error *error);
// This one gives the new file the permissions of `model`, unless that is NULL.
bool atomic_file_open_like(AtomicFile *file, const char *path, const char *model, Error *error);
bool atomic_file_commit(AtomicFile *file, Error *error);
// Commits the file if it `is_whole`, and otherwise abandons it and returns false.
bool atomic_file_finish(AtomicFile *file, bool is_whole, Error *error);

// Opens an atomic file, writes the bytes and commits it.
bool disk_write_file(const char *path, const void *bytes, size_t length, Error *error);

// Fails if an atomic file could not be opened at this path. It leaves no file.
bool disk_check_writable(const char *path, Error *error);
// Removes the temporary files that killed processes left in an open folder. One of another machine's can't be
// told from a living one's, so it stays for a day unless no other run is at work there.
void disk_sweep(int folder, bool is_alone);
// Gives an open file the owner and permissions of `model`, as far as it can without letting more users in.
void disk_take_permissions(int descriptor, const char *model);

// ---- Writing in place, and reading

// Syncs a file or folder. One that is gone or cannot be synced, such as a pipe, is no error.
bool disk_sync(const char *path, Error *error);

// Opens a file that this process left with so many bytes, to add to it. -1 on an error.
int disk_reopen(const char *path, int64_t bytes, const char *name, Error *error);
// Closes a stream that was written to. Gives 0, or the errno of any fault in it.
int disk_close(FILE *stream);
// Writes all the bytes into an open file. If it fails, errno says why.
bool disk_write_at(int descriptor, const char *bytes, size_t length, int64_t offset);

// A regular file's contents, read-only and not ended by a zero.
typedef struct {
    const unsigned char *bytes;
    size_t length;
    bool is_mapped; // else the bytes are ordinary memory
} MappedFile;

// A file that is missing or unreadable gives STATUS_BAD_INPUT.
bool disk_map_file(MappedFile *file, const char *path, Error *error);
void disk_unmap_file(MappedFile *file);
// For one that is read in order: lets go of its pages now and then, so that they don't pile up in the
// process. `*mark` starts as 0, and remembers when that was last done.
void disk_move_on(const MappedFile *file, size_t offset, size_t *mark);

// "cannot write PATH: the reason", with STATUS_SYSTEM. Always returns false.
bool disk_write_failed(const char *path, int error_number, Error *error);
