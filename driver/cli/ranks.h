// The command under a launcher such as mpirun.
#pragma once

#include "driver/cli/cli.h"

// Once the options are parsed, even badly: puts any ranks in their device request, and silences all but the
// first.
// `*has_work` is false on the other ranks if the command is one that only the first does.
bool cli_join_ranks(Cli *cli, bool *has_work);
void cli_leave_ranks(Cli *cli);

// From now on, a signal on any rank counts as caught on all, once they next agree. In cli.c.
void cli_share_signals(Ranks *ranks);
