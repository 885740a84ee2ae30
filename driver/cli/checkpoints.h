// --checkpoint, --checkpoint-every and --resume: when a run saves, and what it says of that.
#pragma once

#include "driver/checkpoint/checkpoint.h"
#include "driver/cli/cli.h"

// It starts as {.cli = cli}. Without those options, the functions below add nothing to a run.
typedef struct {
    Cli *cli;
    Terms terms;
    CheckpointStore store;
    Manifest resumed;
    double due_at; // by the monotonic clock
    bool has_seen_signal;
    const Action *loop; // the one that the run last paused in
} Checkpoints;

// Compiles the spec as any checkpoint needs it, and makes the checks that need no device. Closing the store
// must follow.
const Program *checkpoints_compile(Checkpoints *checkpoints);

// This serves as SimulationOptions.pauses, and says whether a checkpoint is due before this loop's next
// round.
bool checkpoints_pause(Checkpoints *checkpoints, const Action *loop);
// Begins the `run` block after ROUTINE_START, at its start or where the checkpoint was.
bool checkpoints_begin(Checkpoints *checkpoints, Simulation *simulation, int routine);
// Runs to its end, or until a signal has been answered with a checkpoint.
bool checkpoints_run(Checkpoints *checkpoints, Simulation *simulation);
