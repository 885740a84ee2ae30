// The options: how each is spelled, which commands take it, and how its value is read.
#include "driver/cli/option_values.h"

#include "driver/compile.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_THREADS = 4096,
    MAX_DEVICE = 4096,
    MAX_FUSE = 1024,
    MAX_TILE = 1 << 20,
    MAX_PATCH = 4,
    MAX_PHASES = 48
};

// ---- Readers that several options have in common

static bool read_switch(OptionReader *reader, const char *value) {
    (void)value;
    return *(bool *)reader->member = true;
}

static bool read_word(OptionReader *reader, const char *value) {
    *(const char **)reader->member = value;
    return true;
}

static bool read_path(OptionReader *reader, const char *value) {
    const char *wanted = strcmp(reader->info->value, "DIR") == 0 ? "a folder" : "a file";
    return *value ? read_word(reader, value) : option_refuse(reader, value, wanted);
}

static bool read_duration(OptionReader *reader, const char *value) {
    return option_duration(reader, value, reader->member);
}

static bool read_field_file(OptionReader *reader, const char *value) {
    __typeof__(reader->options->overrides.inputs) *files = reader->member;
    VEC_PUSH(reader->arena, *files, (Override){0});
    return option_pair(reader, value, "FIELD=FILE", &files->items[files->count - 1]);
}

// ---- Readers of one option each

static bool read_grid(OptionReader *reader, const char *value) {
    Overrides *overrides = &reader->options->overrides;
    overrides->grid_axes = option_sizes(value, overrides->grid, MAX_AXES, MAX_CELLS_PER_AXIS);
    return overrides->grid_axes > 0 ||
           option_refuse(reader, value, "one to three cell counts from 1 to 2^30, such as 512x256");
}

static bool read_set(OptionReader *reader, const char *value) {
    Override pair;
    if (!option_pair(reader, value, "NAME=VALUE", &pair)) return false;
    VEC_EACH (earlier, reader->options->overrides.settings) {
        if (strcmp(earlier->name, pair.name) != 0) continue;
        *earlier = pair; // the last one counts, as for any other option
        return true;
    }
    VEC_PUSH(reader->arena, reader->options->overrides.settings, pair);
    return true;
}

static bool read_precision(OptionReader *reader, const char *value) {
    int choice = option_choice(reader, value, (const char *[]){"f32", "f64"}, 2);
    reader->options->overrides.has_precision = true;
    reader->options->overrides.precision = choice == 0 ? PRECISION_F32 : PRECISION_F64;
    return choice >= 0;
}

static bool read_backend(OptionReader *reader, const char *value) {
    const char *names[BACKEND_COUNT];
    for (int backend = 0; backend < BACKEND_COUNT; backend++) names[backend] = backend_name((Backend)backend);
    int choice = option_choice(reader, value, names, BACKEND_COUNT);
    if (choice < 0) return false;
    VEC_PUSH(reader->arena, reader->options->backends, (Backend)choice);
    return true;
}

static bool read_device(OptionReader *reader, const char *value) {
    reader->options->device.has_number = true;
    return (reader->options->device.number = (int)option_whole(reader, value, 0, MAX_DEVICE)) >= 0;
}

static bool read_threads(OptionReader *reader, const char *value) {
    return (reader->options->device.threads = (int)option_whole(reader, value, 1, MAX_THREADS)) >= 0;
}

static bool read_copies(OptionReader *reader, const char *value) {
    return (reader->options->device.copies =
                option_choice(reader, value, (const char *[]){"auto", "1", "2"}, 3)) >= 0;
}

static bool read_sparse(OptionReader *reader, const char *value) {
    int choice = option_choice(reader, value, (const char *[]){"auto", "on", "off"}, 3);
    reader->options->device.sparse = (SparseRequest)choice;
    return choice >= 0;
}

static bool read_memory(OptionReader *reader, const char *value) {
    static const char prefixes[] = "KMGT";
    char *unit;
    double bytes = strtod(value, &unit);
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    bool is_binary = prefix && unit[1] == 'i';
    if (prefix) bytes *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
    unit += (prefix != NULL) + is_binary;
    if ((*unit && strcasecmp(unit, "B") != 0) || !(bytes >= 1 && bytes < 0x1p62))
        return option_refuse(reader, value, "a size such as 500MB or 8GiB");
    reader->options->device.memory_bytes = (int64_t)bytes;
    return true;
}

static bool read_schedule(OptionReader *reader, const char *value) {
    const char *names[SHAPE_SHARED + 1];
    for (GpuShape shape = 0; shape <= SHAPE_SHARED; shape++) names[shape] = shape_name(shape);
    int choice = option_choice(reader, value, names, COUNT_OF(names));
    if (choice < 0) return false;
    VEC_PUSH(reader->arena, reader->options->shapes, (GpuShape)choice);
    return true;
}

static bool read_fuse(OptionReader *reader, const char *value) {
    int depth = strcasecmp(value, "auto") == 0 ? 0 : (int)option_whole(reader, value, 1, MAX_FUSE);
    VEC_PUSH(reader->arena, reader->options->depths, depth);
    return depth >= 0;
}

static bool read_tile(OptionReader *reader, const char *value) {
    int64_t cells[MAX_AXES] = {0};
    if (strcasecmp(value, "auto") != 0 && !option_sizes(value, cells, COUNT_OF(cells), MAX_TILE))
        return option_refuse(reader, value, "a width, a height and perhaps a depth in cells, such as 64x8");
    VEC_PUSH(reader->arena, reader->options->tiles, (Tile){{(int)cells[0], (int)cells[1], (int)cells[2]}});
    return true;
}

static bool read_patch(OptionReader *reader, const char *value) {
    int64_t cells[2] = {0};
    if (!option_sizes(value, cells, COUNT_OF(cells), MAX_PATCH) || cells[0] == 3)
        return option_refuse(reader, value, "1, 2 or 4 cells along x and up to 4 along y, such as 4x2");
    for (int axis = 0; axis < 2; axis++) reader->options->patch[axis] = (int)cells[axis];
    return true;
}

static bool read_size(OptionReader *reader, const char *value) {
    GridSize size = {0};
    size.axes = option_sizes(value, size.cells, MAX_AXES, MAX_CELLS_PER_AXIS);
    VEC_PUSH(reader->arena, reader->options->sizes, size);
    return size.axes > 0 || option_refuse(reader, value, "sides or grids, such as 256,512 or 256x64,512x128");
}

static bool read_vary(OptionReader *reader, const char *value) {
    return option_pair(reader, value, "NAME=VALUE,...", &reader->options->vary);
}

static bool read_against(OptionReader *reader, const char *value) {
    int choice = option_choice(reader, value, (const char *[]){"ref", "omp"}, 2);
    reader->options->against = choice == 0 ? BACKEND_REF : BACKEND_OMP;
    return choice >= 0;
}

static bool read_launches(OptionReader *reader, const char *value) {
    return (reader->options->launches = option_whole(reader, value, 1, INT64_MAX)) >= 0;
}

static bool read_dump(OptionReader *reader, const char *value) {
    const char *names[MAX_PHASES];
    int count = 0;
    for (; count < MAX_PHASES && phase_name(count); count++) names[count] = phase_name(count);
    int choice = option_choice(reader, value, names, count);
    reader->options->dump = choice >= 0 ? names[choice] : NULL;
    return choice >= 0;
}

enum {
    TIMING = COMMAND_BENCH | COMMAND_TUNE,
    ONE_DEVICE = COMMAND_RUN | TIMING | COMMAND_EXPLAIN,
    ANY_DEVICE = ONE_DEVICE | COMMAND_VERIFY,
    LAUNCHING = COMMAND_RUN | TIMING | COMMAND_VERIFY,
    SCHEDULING = ANY_DEVICE | COMMAND_GEN,
    COMPILING = SCHEDULING | COMMAND_CHECK,
    EVERY = COMPILING | COMMAND_DEVICES | COMMAND_NEW,
};

// A row gives the function that reads the value, and the member of Options that a common one fills.
#define OWN(read) read, 0
#define SWITCH(member) read_switch, offsetof(Options, member)
#define WORD(member) read_word, offsetof(Options, member)
#define PATH(member) read_path, offsetof(Options, member)
#define DURATION(member) read_duration, offsetof(Options, member)
#define FILES(member) read_field_file, offsetof(Options, overrides.member)

const OptionInfo option_table[] = {
    {"--grid", "512x256", COMPILING, false, OWN(read_grid), "replace the spec's cell counts"},
    {"--set", "NAME=VALUE", COMPILING, false, OWN(read_set), "replace the initialiser of a const or param"},
    {"--precision", "f32|f64", COMPILING, false, OWN(read_precision), "replace the spec's precision"},
    {"--no-simplify", NULL, COMPILING, false, SWITCH(no_simplify),
     "keep the arithmetic as it is written, which is slower"},
    {"--in", "FIELD=FILE", COMPILING, false, FILES(inputs),
     "start a field from a file, such as u.npy or scan.h5:rock"},
    {"--out", "FIELD=FILE", COMMAND_RUN, false, FILES(outputs), "save a field at the end, as `write` would"},
    {"-o", "DIR", COMMAND_RUN, false, PATH(folder), "where relative output paths go (default .)"},
    {"--watch", NULL, COMMAND_RUN, false, SWITCH(watch), "show the latest picture in the terminal"},
    {"--allow-non-finite", NULL, COMMAND_RUN, false, SWITCH(allow_non_finite),
     "go on when a field holds a NaN or an infinity"},
    {"--checkpoint", "DIR", COMMAND_RUN, false, PATH(checkpoint),
     "save the run there now and then, on SIGINT or SIGTERM, and at its end"},
    {"--checkpoint-every", "TIME", COMMAND_RUN, false, DURATION(checkpoint_seconds),
     "the time between checkpoints (default 10m)"},
    {"--resume", "DIR", COMMAND_RUN, false, PATH(resume), "go on from the checkpoint there"},
    {"-o", "DIR", COMMAND_GEN, false, PATH(folder), "where the files go (default .)"},
    {"--standalone", NULL, COMMAND_GEN, false, SWITCH(standalone),
     "plain functions over your own arrays, with no runtime"},
    {"--main", NULL, COMMAND_GEN, false, SWITCH(with_main),
     "also write main.c and Makefile, unless they exist"},
    {"--fortran", NULL, COMMAND_GEN, false, SWITCH(with_fortran),
     "also write NAME_library.f90, a Fortran module"},
    {"--mpi", NULL, COMMAND_GEN, false, SWITCH(for_ranks),
     "kernels that can also share the grid among ranks"},
    {"--depfile", "FILE", COMMAND_GEN, false, PATH(depfile),
     "list the files that were read, as a rule for make"},
    {"--from", "EXAMPLE", COMMAND_NEW, false, WORD(example), "the example to copy (default heat2d)"},

    {"--backend", "NAME", ONE_DEVICE, false, OWN(read_backend),
     "ref, omp, cuda, opencl, or auto: CUDA, else an OpenCL GPU, else omp"},
    {"--backend", "NAME,...", COMMAND_VERIFY, true, OWN(read_backend),
     "some of omp, cuda and opencl (default: all that are available)"},
    {"--backend", "NAME,...", COMMAND_GEN, true, OWN(read_backend),
     "some of omp, cuda and opencl (default: all)"},
    {"--device", "N", ANY_DEVICE, false, OWN(read_device),
     "a device's number, as `stencilc devices` lists it"},
    {"--threads", "N", ANY_DEVICE, false, OWN(read_threads), "CPU threads (default: OpenMP's)"},
    {"--memory", "SIZE", ONE_DEVICE, false, OWN(read_memory),
     "use at most this much of the device's memory, such as 8GiB"},
    {"--copies", "auto|1|2", ANY_DEVICE | COMMAND_GEN, false, OWN(read_copies),
     "of the fields that a step shifts (default: two if they fit)"},
    {"--sparse", "auto|on|off", ANY_DEVICE & ~COMMAND_TUNE, false, OWN(read_sparse),
     "keep only a lattice's fluid cells (default: if most are solid)"},
    {"--flush-subnormals", NULL, LAUNCHING, false, SWITCH(device.flush_subnormals),
     "faster on some CPUs; results may then differ between back ends"},

    {"--schedule", "SHAPE", COMMAND_RUN | COMMAND_TUNE | COMMAND_EXPLAIN | COMMAND_GEN, false,
     OWN(read_schedule), "the GPU kernel shape: auto, global, column or shared"},
    {"--schedule", "SHAPE,...", COMMAND_VERIFY, true, OWN(read_schedule),
     "some of auto, global, column and shared (default: the last three)"},
    {"--schedule", "SHAPE,...", COMMAND_BENCH, true, OWN(read_schedule),
     "GPU kernel shapes to time: auto, global, column, shared"},
    {"--tile", "WxH[xD]", SCHEDULING & ~COMMAND_BENCH, false, OWN(read_tile), "the tile, in cells"},
    {"--tile", "WxH[xD],...", COMMAND_BENCH, true, OWN(read_tile),
     "tiles to time with each shape, in cells, or auto"},
    {"--fuse", "N", SCHEDULING & ~COMMAND_BENCH, false, OWN(read_fuse), "time steps per pass over memory"},
    {"--fuse", "N,...", COMMAND_BENCH, true, OWN(read_fuse), "numbers of steps per pass to time, or auto"},
    {"--patch", "WxH", SCHEDULING, false, OWN(read_patch),
     "the cells of one GPU thread; on omp, 1x2 pairs rows"},
    {"--untuned", NULL, SCHEDULING & ~(COMMAND_TUNE | COMMAND_VERIFY), false, SWITCH(untuned),
     "ignore what `tune` has found"},

    {"--against", "ref|omp", COMMAND_VERIFY, false, OWN(read_against),
     "the reference (default ref; omp is much faster)"},
    {"--launches", "N", COMMAND_VERIFY, false, OWN(read_launches), "stop N launches after the initialisers"},
    {"--budget", "TIME", COMMAND_VERIFY, false, DURATION(budget_seconds),
     "stop after this long (default 30s)"},
    {"--budget", "TIME", COMMAND_TUNE, false, DURATION(budget_seconds), "the time limit (default 1m)"},
    {"--forget", NULL, COMMAND_TUNE, false, SWITCH(forget),
     "forget what was found for this spec, grid and device"},
    {"--step", "NAME", TIMING, false, WORD(step), "the kernel or proc to time (default step)"},
    {"--seconds", "TIME", COMMAND_BENCH, false, DURATION(bench_seconds),
     "how long to time each schedule (default 2s)"},
    {"--sweep", NULL, COMMAND_BENCH, false, SWITCH(sweep),
     "time grid sizes and shapes; write a CSV and a chart"},
    {"--sizes", "N,...", COMMAND_BENCH, true, OWN(read_size), "the sweep's sides, or grids such as 512x128"},
    {"--vary", "NAME=V,...", COMMAND_BENCH, false, OWN(read_vary), "sweep a const or param too: order=2,4,8"},
    {"-o", "DIR", COMMAND_BENCH, false, PATH(folder), "where the sweep's files go (default .)"},
    {"--dump", "PHASE", COMMAND_EXPLAIN, false, OWN(read_dump),
     "show what this phase of the compiler makes; a wrong name lists them"},

    {"--json", NULL, EVERY, false, SWITCH(json), "print one JSON object on standard output"},
    {"--quiet", NULL, EVERY, false, SWITCH(quiet), "no progress or notes on standard error"},
    {"--help", NULL, EVERY, false, SWITCH(help), "show this help"},
    {0},
};
