// The schedule that a command works with: the one that was asked for, or else what `tune` has found.
#pragma once

#include "driver/cli/cli.h"

// Says if it uses a tuning. With no device, as for `gen`, it takes the latest tuning of each back end that
// was asked for.
bool cli_schedule(Cli *cli, const Program *program, const DeviceInfo *device, ScheduleRequest *request);

// Says where the code has fewer steps in a pass than `depth`, and why: in a routine's own loop if `routine`
// is one's number, and otherwise in each `repeat`. `code` may be NULL.
void cli_note_depth(Cli *cli, const Program *program, const Plan *plan, int depth, int routine);

// The routine that --step names, or -1 with the error set.
int cli_find_step(Cli *cli, const Program *program);
