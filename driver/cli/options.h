// The command line, parsed.
#pragma once

#include "gen/evaluate/evaluate.h"
#include "gen/schedule/request.h"
#include "runtime/devices/device.h"

// A bit each, so that an option can list the commands that take it.
typedef enum {
    COMMAND_CHECK = 1 << 0,
    COMMAND_RUN = 1 << 1,
    COMMAND_VERIFY = 1 << 2,
    COMMAND_BENCH = 1 << 3,
    COMMAND_EXPLAIN = 1 << 4,
    COMMAND_GEN = 1 << 5,
    COMMAND_DEVICES = 1 << 6,
    COMMAND_NEW = 1 << 7,
    COMMAND_TUNE = 1 << 8,
} CommandBit;

typedef struct Cli Cli;

typedef struct {
    const char *name;
    CommandBit bit;
    const char *operands; // as the usage line shows them; NULL if it takes no spec
    const char *summary, *details;
    bool (*run)(Cli *cli);
} Command;

extern const Command *const commands[]; // ends with NULL

typedef struct {
    int cells[MAX_AXES];
} Tile;

typedef struct {
    int64_t cells[MAX_AXES];
    int axes; // with 1, the count is that of every axis
} GridSize;

// What is not given is zero. The lists hold one item at most, unless the command takes several.
typedef struct {
    const Command *command; // NULL with `help` or `version` alone
    const char *spec;
    Overrides overrides;
    VEC(Backend) backends;
    DeviceRequest device; // without its back end
    VEC(GpuShape) shapes;
    VEC(Tile) tiles;
    VEC(int) depths;
    int patch[2];
    bool untuned, forget;
    bool sweep;
    VEC(GridSize) sizes;
    Override vary; // its value is a list
    const char *folder;
    const char *checkpoint, *resume;
    double checkpoint_seconds;
    Backend against;
    int64_t launches;
    double budget_seconds, bench_seconds;
    const char *step, *dump;
    bool no_simplify;
    bool watch, allow_non_finite;
    bool standalone, with_main, with_fortran, for_ranks; // for `gen`
    const char *depfile, *example;
    bool json, quiet, help, version;
} Options;

// `json` is set even if this fails. Call it under arena_protect.
bool options_parse(Arena *arena, int argc, char **argv, Options *options, Error *error);

// Adds the help for a command, or for the whole tool if that is NULL.
void options_help(Text *text, const Command *command);

// Whether --backend names this dialect, or leaves the choice open.
bool options_want(const Options *options, Dialect dialect);
// The device and the schedule that a command which takes one of each was asked for.
DeviceRequest options_device(const Options *options);
ScheduleRequest options_schedule(const Options *options);
