// The steps that most commands take.
#include "driver/cli/cli.h"

#include "core/base/clock.h"
#include "io/formats/disk.h"

#include <stdatomic.h>
#include <string.h>

static volatile sig_atomic_t caught_signal, own_signal, is_shared;

// `timeout`, a shell and a batch system may each pass one request on twice, to the process and to its group.
static const int64_t same_request_ms = 1000;

static bool is_request(int number) {
    return number == SIGINT || number == SIGTERM;
}

// The others repeat by themselves, as SIGPIPE does with each line.
static void note_signal(int number) {
    static _Atomic int64_t first_request_ms;
    int64_t now = (int64_t)(1000 * clock_seconds()) + 1, first = 0;
    if (is_request(number) && !atomic_compare_exchange_strong(&first_request_ms, &first, now) &&
        now - first > same_request_ms) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (!own_signal) own_signal = number;
    if (!is_shared) caught_signal = own_signal;
}

void cli_share_signals(Ranks *ranks) {
    is_shared = true;
    ranks_share_signal(ranks, &own_signal, &caught_signal);
}

const volatile sig_atomic_t *cli_catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
        sigaction(numbers[i], NULL, &before);
        if (is_request(numbers[i]) || before.sa_handler != SIG_IGN) // as it is under nohup
            sigaction(numbers[i], &action, NULL);
    }
    return &caught_signal;
}

int cli_caught_signal(void) {
    return caught_signal;
}

void cli_warn(Cli *cli, const char *line) {
    console_clear(&cli->console);
    fprintf(stderr, "%s\n", line);
    VEC_PUSH(&cli->arena, cli->warnings, arena_format(&cli->arena, "%s", line));
}

Program *cli_compile(Cli *cli, const CompileOptions *passes) {
    EvaluateRequest request = {.path = cli->options.spec,
                               .overrides = cli->options.overrides,
                               .grid_may_be_absent = cli->options.command == &check_command,
                               .reader = cli->reader,
                               .resumption = cli->resumption};
    Evaluation evaluation = {0};
    CompileOptions chosen = passes ? *passes : (CompileOptions){0};
    chosen.skip_simplifier |= cli->options.no_simplify;
    bool compiled = compile_spec(&cli->arena, request, &chosen, &evaluation, &cli->error);
    if (!cli->resumption.former_procs) // else it is compiled for the second time
        VEC_EACH (warning, evaluation.warnings) cli_warn(cli, *warning);
    cli->evaluation = evaluation;
    return compiled ? evaluation.program : NULL;
}

Device *cli_open_device(Cli *cli, DeviceRequest request) {
    request.needs_f64 = program_needs_f64(cli->evaluation.program);
    VEC_PUSH(&cli->arena, cli->devices, NULL);
    Device *device = cli->devices.items[cli->devices.count - 1] = device_open(&request, &cli->error);
    const char *passed_over = device ? device_info(device)->passed_over : "";
    if (*passed_over) {
        console_note(&cli->console, "%s", passed_over);
        VEC_PUSH(&cli->arena, cli->warnings, arena_format(&cli->arena, "%s", passed_over));
    }
    return device;
}

const char *cli_device_label(Cli *cli, const DeviceInfo *device) {
    const char *ranks =
        device->limits.ranks ? arena_format(&cli->arena, "%d ranks of ", device->limits.ranks) : "";
    return arena_format(&cli->arena, "%s%s (%s%s%s)", ranks, backend_name(device->backend), device->name,
                        device->threads ? ", " : "",
                        device->threads ? phrase_count(device->threads, "thread", "threads").text : "");
}

const char *cli_spec_label(Cli *cli, const Program *program) {
    return arena_format(&cli->arena, "%s: %s cells in %s", program->name,
                        phrase_grid(program->grid.known_cells, program->grid.dims).text,
                        precision_label(program->real));
}

void cli_json_setup(Cli *cli, const Program *program, const int64_t grid[MAX_AXES],
                    const DeviceInfo *device) {
    Json *json = &cli->json;
    json_string(json, "spec", program->name);
    json_integers(json, "grid", grid, program->grid.dims);
    json_string(json, "precision", precision_label(program->real));
    if (!device) return;
    json_string(json, "backend", backend_name(device->backend));
    json_string(json, "device", device->name);
    json_integer(json, "threads", device->threads);
    json_integer(json, "ranks", device->limits.ranks ? device->limits.ranks : 1);
}

bool cli_answer(Cli *cli, const char *key, const char *text) {
    if (cli->options.json)
        json_string(&cli->json, key, text);
    else
        printf("%s%s", text, *text && text[strlen(text) - 1] != '\n' ? "\n" : "");
    return true;
}

bool cli_write_file(Cli *cli, const char *path, const char *bytes, size_t length) {
    if (!disk_write_file(path, bytes, length, &cli->error)) return false;
    json_string(&cli->json, NULL, path);
    console_note(&cli->console, "wrote %s", path);
    return true;
}

void cli_print_line(void *context, const char *line) {
    Cli *cli = context;
    if (cli->options.json) {
        VEC_PUSH(&cli->arena, cli->printed, arena_format(&cli->arena, "%s", line));
        return;
    }
    console_clear(&cli->console);
    puts(line);
    fflush(stdout);
}
