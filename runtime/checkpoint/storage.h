// A checkpoint's files on disk: written with checksums, synced, and replaced all at once.
#pragma once

#include "io/formats/claims.h"
#include "io/formats/disk.h"
#include "runtime/checkpoint/manifest.h"

// A new file. After a failure, writing does nothing and closing reports it.
typedef struct {
    const char *path;
    int descriptor, fault;
    uint32_t checksum;
} SummedFile;

SummedFile summed_file_create(const char *path);
void summed_file_write(SummedFile *file, const void *bytes, size_t length);
bool summed_file_close(SummedFile *file, Error *error); // syncs it first

// Maps the file that a line's words from `index` on name and give the checksum of.
bool storage_map(Arena *arena, Manifest *manifest, const ManifestLine *line, int index, MappedFile *file,
                 Error *error);
// The same in two steps, for a file that several ranks read. The first gives its path, or NULL.
const char *storage_map_unchecked(Arena *arena, Manifest *manifest, const ManifestLine *line, int index,
                                  MappedFile *file, Error *error);
bool storage_check(Manifest *manifest, const ManifestLine *line, int index, uint32_t checksum, Error *error);

bool storage_has_manifest(Arena *arena, const char *folder);
bool storage_read_manifest(Arena *arena, const char *folder, Manifest *manifest, Error *error);
// Syncs the new data folder, which must be complete, and makes this the folder's manifest.
bool storage_commit(Arena *arena, const char *folder, const char *data, const Text *manifest, Error *error);
// Removes what earlier or unfinished checkpoints left: all but the manifest and the data folder `kept`.
void storage_tidy(const char *folder, const char *kept);

// Makes the folder and keeps other runs' checkpoints out of it.
bool storage_claim(Arena *arena, Claims *claims, const char *folder, Error *error);
