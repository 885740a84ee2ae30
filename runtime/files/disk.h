// Folders, whole files, and files that appear only once they are complete.
#pragma once

#include "core/error.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

// Makes the folder and any missing parents, with these permissions.
bool disk_make_folder(const char *path, mode_t mode, Error *error);

// Written under a temporary name beside its path, then renamed.
typedef struct {
    FILE *stream; // write here; committing reports any failure
    char *path, *temporary;
} AtomicFile;

// Makes the file's folder if need be. If it succeeds, one of the next two must follow.
bool atomic_file_open(AtomicFile *file, const char *path, Error *error);
bool atomic_file_commit(AtomicFile *file, Error *error);
void atomic_file_abandon(AtomicFile *file);

// Open, write and commit.
bool disk_write_file(const char *path, const void *bytes, size_t length, Error *error);

// Closes a stream that was written to. Gives 0, or the errno of any fault in it.
int disk_close(FILE *stream);
// Into an open file. If it fails, errno says why.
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
