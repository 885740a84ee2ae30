// From a spec to a frozen program, and from that to the code for one device.
#include "driver/compile.h"

#include "backends/code.h"
#include "gen/schedule/loops.h"
#include "io/input.h"
#include "runtime/simulation.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *const shape_labels[] = {"auto", "global", "column", "shared"};

const char *precision_label(Precision precision) {
    return precision == PRECISION_F32 ? "f32" : "f64";
}

static const char *read_key(void *context, const char *path, Arena *arena, Error *error) {
    (void)context, (void)error;
    char full[PATH_MAX];
    return arena_format(arena, "%s", realpath(path, full) ? full : path);
}

static const Source *read_source(void *context, const char *path, Arena *arena, Error *error) {
    (void)context;
    return source_read(arena, path, error);
}

static bool read_shape(void *context, const char *path, int axes, FileShape *shape, Error *error) {
    (void)context;
    return input_shape(path, (1U << axes) - 1, shape, error);
}

typedef struct {
    Arena *arena;
    const double *from, **to;
    size_t count;
} TableCopy;

static bool copy_table(void *context) {
    TableCopy *copy = context;
    double *entries = ARENA_NEW(copy->arena, double, copy->count);
    if (copy->count) memcpy(entries, copy->from, copy->count * sizeof *entries);
    *copy->to = entries;
    return true;
}

static bool read_table(void *context, const char *path, Arena *arena, FileShape *shape,
                       const double **entries, Error *error) {
    (void)context;
    double *values;
    if (!input_table(path, shape, &values, error)) return false;
    TableCopy copy = {arena, values, entries, file_shape_entries(shape)};
    bool copied = arena_protect(arena, copy_table, &copy, error);
    free(values);
    return copied;
}

const DataReader disk_reader = {read_key, read_source, read_shape, read_table, NULL};

bool compile_spec(Arena *arena, EvaluateRequest request, const PassOptions *passes, Evaluation *result,
                  Error *error) {
    if (!request.reader.source) request.reader = disk_reader;
    if (!evaluate_spec(arena, &request, result, error) || !program_check_outputs(result->program, error) ||
        !passes_freeze(result->program, passes, error))
        return false;
    loops_reserve_buffers(result->program);
    return true;
}

bool compile_code(Arena *arena, const Program *program, const DeviceInfo *device, ScheduleRequest schedule,
                  const Plan **code, Error *error) {
    *code = NULL;
    if (device->dialect == DIALECT_COUNT) return true;
    Plan *generated = ARENA_NEW(arena, Plan, 1);
    CodeRequest request = {.dialect = device->dialect, .limits = device->limits, .schedule = schedule};
    request.limits.memory_bytes = device->memory_bytes;
    *code = generated;
    return code_generate(arena, program, &request, generated, error);
}
