// The stencilc command: runs one subcommand, reports how it ended and gives the exit status.
#include "driver/cli/cli.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SIGNALLED = 128 }; // a shell's status for a process that a signal ended is this plus its number

const Command *const commands[] = {
    &run_command,     &check_command, &verify_command, &bench_command,   &tune_command,
    &explain_command, &gen_command,   &new_command,    &devices_command, NULL};

// The descriptors stay, so that a crash can still be told of.
static void fall_silent(void) {
    FILE *nowhere = fopen("/dev/null", "we");
    if (nowhere) stdout = stderr = nowhere;
}

// Under a launcher such as mpirun, this puts the ranks in the device request, and silences all but the first.
// `*has_work` is false on the others if the command is one that only the first does.
// Only a command that shares a grid starts MPI, since a launched process can do that only once.
static bool join_ranks(Cli *cli, bool *has_work) {
    Options *options = &cli->options;
    const Command *command = options->help || options->version ? NULL : options->command;
    if (command != &run_command && command != &verify_command && command != &bench_command) {
        // All ranks check, so that `check && run` takes the same way on each.
        *has_work = launcher_rank() == 0 || command == &check_command;
        if (launcher_rank() != 0) fall_silent();
        return true;
    }
    Ranks *ranks;
    bool joined = ranks_join_launcher(&ranks, &cli->error);
    if (joined ? !ranks_is_first(ranks) : launcher_rank() != 0) fall_silent();
    if (!joined) return false;
    options->device.ranks = ranks;
    if (ranks) cli_share_signals(ranks);
    return true;
}

static bool dispatch(void *context) {
    Cli *cli = context;
    const Options *options = &cli->options;
    bool parsed = options_parse(&cli->arena, cli->argc, cli->argv, &cli->options, &cli->error),
         has_work = true;
    if (!join_ranks(cli, &has_work) || (has_work && !parsed)) return false;
    if (!has_work) return true;
    if (options->version)
        return cli_answer(cli, "version", options->json ? STENCIL_VERSION : "stencilc " STENCIL_VERSION);
    if (options->help) {
        Text help = {.arena = &cli->arena};
        options_help(&help, options->command);
        return cli_answer(cli, "help", text_string(&help));
    }
    cli->console = console_open(options->quiet);
    return options->command->run(cli);
}

static int exit_status(const Cli *cli) {
    return cli->error.status == STATUS_OK && cli_caught_signal() ? SIGNALLED + cli_caught_signal()
                                                                 : (int)cli->error.status;
}

static bool print_json(void *context) {
    Cli *cli = context;
    Json *json = &cli->json;
    while (json->depth > 0) json_close(json);
    json_strings(json, "printed", cli->printed.items, cli->printed.count);
    json_strings(json, "warnings", cli->warnings.items, cli->warnings.count);
    json_string(json, "error", cli->error.status == STATUS_OK ? NULL : cli->error.message);
    json_integer(json, "status", exit_status(cli));
    printf("{%s}\n", text_string(&json->text));
    return true;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); // a limit on the size of files then fails a write, as a full disk does
    Cli cli = {.argc = argc, .argv = argv, .json.text.arena = &cli.arena};
    bool succeeded = arena_protect(&cli.arena, dispatch, &cli, &cli.error);
    if (ranks_agree(cli.options.device.ranks, succeeded, &cli.error)) cli.error.status = STATUS_OK;
    console_clear(&cli.console);
    if (cli.options.json && !arena_protect(&cli.arena, print_json, &cli, &cli.error))
        printf("{\"error\": \"out of memory\", \"status\": %d}\n", STATUS_SYSTEM);
    if ((fflush(stdout) != 0 || ferror(stdout)) && cli.error.status == STATUS_OK && !cli_caught_signal())
        error_set(&cli.error, STATUS_SYSTEM, "cannot write to standard output: %s", strerror(errno));
    if (cli.error.status != STATUS_OK)
        fprintf(stderr, "%s%s\n", cli.error.located ? "" : "stencilc: error: ", cli.error.message);

    VEC_EACH (device, cli.devices) device_close(*device);
    // A launcher ends the job when one rank fails, and the first may have yet to say why.
    if (!cli.options.device.ranks && cli.error.status != STATUS_OK && launcher_rank() != 0) sleep(1);
    ranks_leave(cli.options.device.ranks);
    arena_free(&cli.arena);
    int status = exit_status(&cli);
    if (status > SIGNALLED) { // so that a script around this command stops too
        signal(cli_caught_signal(), SIG_DFL);
        raise(cli_caught_signal());
    }
    return status;
}
