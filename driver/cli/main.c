// The stencilc command: runs one subcommand, reports how it ended and gives the exit status.
#include "driver/cli/ranks.h"
#include "include/stencil.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { SIGNALLED = 128 }; // a shell's status for a process that a signal ended is this plus its number

const Command *const commands[] = {
    &run_command,     &check_command, &verify_command, &bench_command,   &tune_command,
    &explain_command, &gen_command,   &new_command,    &devices_command, NULL};

static bool dispatch(void *context) {
    Cli *cli = context;
    const Options *options = &cli->options;
    bool parsed = options_parse(&cli->arena, cli->argc, cli->argv, &cli->options, &cli->error),
         has_work = true;
    if (!cli_join_ranks(cli, &has_work) || (has_work && !parsed)) return false;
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

static void add_lines(Json *json, const char *key, const char **lines, int count) {
    json_open_array(json, key);
    for (int i = 0; i < count; i++) json_string(json, NULL, lines[i]);
    json_close(json);
}

static bool print_json(void *context) {
    Cli *cli = context;
    Json *json = &cli->json;
    while (json->depth > 0) json_close(json);
    add_lines(json, "printed", cli->printed.items, cli->printed.count);
    add_lines(json, "warnings", cli->warnings.items, cli->warnings.count);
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
    cli_leave_ranks(&cli);
    arena_free(&cli.arena);
    int status = exit_status(&cli);
    if (status > SIGNALLED) { // so that a script around this command stops too
        signal(cli_caught_signal(), SIG_DFL);
        raise(cli_caught_signal());
    }
    return status;
}
