// The parts of a path, as text. Nothing here looks at the disk.
#pragma once

#include "core/base/arena.h"

#include <string.h>
#include <strings.h>

static inline const char *path_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// The extension runs from the file name's last dot, and is empty if there is none.
static inline const char *path_extension(const char *path) {
    const char *dot = strrchr(path_file_name(path), '.');
    return dot ? dot : path + strlen(path);
}

static inline bool path_has_extension(const char *path, const char *extension) {
    return strcasecmp(path_extension(path), extension) == 0;
}

// Takes a relative `path` from the folder that `file` is in.
static inline const char *path_beside(Arena *arena, const char *file, const char *path) {
    return arena_format(arena, "%.*s%s", *path == '/' ? 0 : (int)(path_file_name(file) - file), file, path);
}
