// How the front end reads a spec and its data from the disk.
#include "driver/compile.h"
#include "io/input.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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
