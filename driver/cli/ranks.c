#include "driver/cli/ranks.h"

#include <stdio.h>
#include <unistd.h>

// The descriptors stay, so that a crash can still be told of.
static void fall_silent(void) {
    FILE *nowhere = fopen("/dev/null", "we");
    if (nowhere) stdout = stderr = nowhere;
}

// A launcher ends the job when one rank fails, and the first may have yet to say why.
static void let_first_rank_speak(void) {
    if (launcher_rank() != 0) sleep(1);
}

// Only a command that shares a grid starts MPI, since a launched process can do that only once.
bool cli_join_ranks(Cli *cli, bool *has_work) {
    Options *options = &cli->options;
    const Command *command = options->help || options->version ? NULL : options->command;
    if (command != &run_command && command != &verify_command && command != &bench_command) {
        // All ranks check, so that `check && run` takes the same way on each.
        *has_work = launcher_rank() == 0 || command == &check_command;
        if (launcher_rank() != 0) fall_silent();
        return true;
    }
    *has_work = true;
    Ranks *ranks;
    bool joined = ranks_join_launcher(&ranks, &cli->error);
    if (joined ? !ranks_is_first(ranks) : launcher_rank() != 0) fall_silent();
    if (!joined) return false;
    options->device.ranks = ranks;
    if (ranks) cli_share_signals(ranks);
    return true;
}

void cli_leave_ranks(Cli *cli) {
    if (!cli->options.device.ranks && cli->error.status != STATUS_OK) let_first_rank_speak();
    ranks_leave(cli->options.device.ranks);
}
