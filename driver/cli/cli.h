// What the commands share: one invocation's state, and the steps that most of them take.
//
// A command runs under arena_protect. It fails by filling in `error` and returning false. With --json it adds
// members to `json`; otherwise it prints its report.
#pragma once

#include "driver/cli/console.h"
#include "driver/cli/json.h"
#include "driver/cli/options.h"
#include "driver/cli/units.h"
#include "driver/compile.h"
#include "runtime/simulation.h"

struct Cli {
    Arena arena;
    char **argv;
    int argc;
    Options options;
    Resumption resumption; // for cli_compile
    DataReader reader;     // if not the disk
    Evaluation evaluation; // the last by cli_compile
    Console console;
    Json json;
    VEC(const char *) printed, warnings; // kept for --json
    VEC(Device *) devices;               // closed when the command ends
    Error error;
};

extern const Command check_command, run_command, verify_command, bench_command, tune_command, explain_command,
    gen_command, new_command, devices_command;

// Shows a whole line, also with --quiet, and keeps it for --json.
void cli_warn(Cli *cli, const char *line);
// Compiles the spec with the command line's overrides and shows its warnings. `passes` may be NULL.
Program *cli_compile(Cli *cli, const CompileOptions *passes);

Device *cli_open_device(Cli *cli, DeviceRequest request);
// "omp (NAME, 8 threads)" or "cuda (NAME)".
const char *cli_device_label(Cli *cli, const DeviceInfo *device);
// Adds the members that say which spec, grid and device a report is about. `device` may be NULL.
void cli_json_setup(Cli *cli, const Program *program, const int64_t grid[MAX_AXES], const DeviceInfo *device);
// "heat2d: 256x256 cells in f32"
const char *cli_spec_label(Cli *cli, const Program *program);

// Prints the text, or makes it a member of the JSON. Always returns true.
bool cli_answer(Cli *cli, const char *key, const char *text);
// Writes a whole file, says so, and adds its path to the open array of the JSON.
bool cli_write_file(Cli *cli, const char *path, const char *bytes, size_t length);
// This serves as SimulationOptions.print, with the Cli as its context.
void cli_print_line(void *context, const char *line);

// From now on, the signals that ask a process to end only set the flag that this returns. SIGINT or SIGTERM
// ends it at once if either came more than a second before.
const volatile sig_atomic_t *cli_catch_signals(void);
// The signal that was caught, or 0.
int cli_caught_signal(void);
// From now on, a signal on any rank counts as caught on all, once they next agree.
void cli_share_signals(Ranks *ranks);
