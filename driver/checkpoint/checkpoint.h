// Saving a run between two rounds of a loop, and going on from there, as in docs/reference/checkpoints.md.
#pragma once

#include "driver/checkpoint/terms.h"
#include "io/formats/claims.h"
#include "runtime/simulation.h"

#include <time.h>

// Where one run saves. Starts with its first five members.
typedef struct {
    Arena *arena;
    const Terms *terms;
    const char *folder;
    Ranks *ranks;     // the first of them keeps the folder
    const char *data; // the data folder of the present checkpoint; empty if there is none
    int64_t step;     // of the present checkpoint
    bool is_finished; // the present checkpoint is of a run that ended
    Claims claims;
    VEC(struct timespec)
    synced; // for each file that the run wrote: when it had last changed as it was synced
} CheckpointStore;

// Call all of these under arena_protect.

// Makes and locks the folder, and notes any checkpoint in it. Closing must follow, even if it fails.
bool checkpoint_open(CheckpointStore *store, Error *error);
void checkpoint_close(CheckpointStore *store);
// Saves a run that has paused in `loop` or, if that is NULL, has ended. If it fails, the old one remains.
bool checkpoint_save(CheckpointStore *store, Simulation *simulation, const Action *loop, Error *error);

// Finds the loop that the manifest names, or NULL for the end of the run. It needs no device.
bool checkpoint_find_place(Arena *arena, const Terms *terms, Manifest *manifest, const Action **loop,
                           Error *error);
// After ROUTINE_START, begins ROUTINE_RUN where the checkpoint was. No output is touched unless all is sound.
bool checkpoint_restore(Arena *arena, const Terms *terms, Manifest *manifest, Simulation *simulation,
                        Error *error);
