#include "driver/cli/ranks.h"

#include <stdio.h>
#include <unistd.h>

// The descriptors stay, so that a crash can still be told of.
static void fall_silent(void) {
    FILE *nowhere = fopen("/dev/null", "we");
    if (nowhere) stdout = stderr = nowhere;
}

bool cli_join_ranks(Cli *cli, bool *has_work) {
    Ranks *ranks;
    if (!ranks_join_launcher(&ranks, &cli->error)) {
        if (launcher_rank() == 0) return false;
        fall_silent();
        sleep(1); // a launcher ends the job when one rank fails, and the first has yet to say why
        return false;
    }
    const Command *command = cli->options.command;
    bool is_shared = command == &run_command || command == &verify_command || command == &bench_command;
    *has_work = is_shared || ranks_is_first(ranks);
    if (!ranks_is_first(ranks)) fall_silent();
    if (is_shared && ranks) {
        cli->options.device.ranks = ranks;
        cli_share_signals(ranks);
    } else {
        ranks_leave(ranks);
    }
    return true;
}

void cli_leave_ranks(Cli *cli) {
    ranks_leave(cli->options.device.ranks);
}
