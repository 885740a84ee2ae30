// Keeps two runs from writing one file, and clears away what killed runs left.
//
// A folder that runs write in has one lock file, which the last to leave removes. Every such run shares a
// lock on its byte 0, and a run claims a name by locking the byte at that name's hash. So any number of files
// take one descriptor, NFS passes the locks on to other machines, and none lies on an output, where MPI-IO
// takes its own. On a file system without locks every claim succeeds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A run's later files go unclaimed, since the kernel searches its locks one by one. A second run of the same
// spec meets the earlier ones first.
enum { MOST_CLAIMS = 4096, MOST_CLAIMED_FOLDERS = 32 };

// It starts as {0}.
typedef struct {
    struct {
        int folder, lock; // descriptors
    } folders[MOST_CLAIMED_FOLDERS];
    int folder_count, count;
    uint64_t held[MOST_CLAIMS]; // the hashes of names, plus their folders' numbers
} Claims;

// Returns false if another run has claimed the file, whose folder must exist.
bool claims_take(Claims *claims, const char *path);
void claims_release(Claims *claims);
