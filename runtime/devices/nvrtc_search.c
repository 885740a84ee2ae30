// Where NVRTC may be: on the library path, in a CUDA toolkit, in a conda environment, or in a wheel of pip's.
#include "core/base/own_folder.h"
#include "runtime/devices/nvrtc.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATTERN_BYTES = 2 * PATH_MAX + 256 };

// NVIDIA's wheels have nvidia/cuda_nvrtc/lib up to CUDA 12, and nvidia/cu13/lib after.
#define LIBRARY_FOLDERS "{lib64,lib,{.,lib/python3*/*-packages}/nvidia/*/lib}"

// The folder's name is taken as it is, and `rest` as a pattern. The caller frees the result.
static glob_t find_below(const char *folder, const char *rest) {
    char pattern[PATTERN_BYTES], *end = pattern;
    for (const char *at = folder; *at && at < folder + PATH_MAX; *end++ = *at++)
        if (strchr("\\*?[]{},", *at)) *end++ = '\\';
    snprintf(end, pattern + sizeof pattern - end, "/%s", rest);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    return found;
}

// NVRTC opens its builtins library by name, which finds it outside the search path only if it is loaded.
static void load_builtins(char *nvrtc_path, int major) {
    char name[64];
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.*", major);
    *strrchr(nvrtc_path, '/') = 0;
    glob_t found = find_below(nvrtc_path, name);
    for (size_t i = 0; i < found.gl_pathc; i++) dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
}

static void *load_below(const char *folder, const char *prefixes, const char *file, int major) {
    if (!folder || !*folder) return NULL;
    char rest[192];
    snprintf(rest, sizeof rest, "%s/" LIBRARY_FOLDERS "/%s", prefixes, file);
    glob_t found = find_below(folder, rest);
    void *library = NULL;
    for (size_t i = 0; !library && i < found.gl_pathc; i++) {
        library = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
        if (library) load_builtins(found.gl_pathv[i], major);
    }
    globfree(&found);
    return library;
}

void *nvrtc_load_library(const char *file, int major) {
    char own[PATH_MAX];
    if (!own_folder(own)) *own = 0;
    // pip puts the library in PREFIX/lib/python3.N/site-packages/stencilc, and the command in PREFIX/bin.
    bool is_in_package = fnmatch("*/lib/python3*/*-packages/stencilc", own, 0) == 0;
    const struct {
        const char *folder, *prefixes;
    } places[] = {{getenv("CUDA_HOME"), "."},
                  {getenv("CUDA_PATH"), "."},
                  {own, is_in_package ? "../../../.." : ".."},
                  {getenv("VIRTUAL_ENV"), "."},
                  {getenv("CONDA_PREFIX"), "."},
                  {getenv("HOME"), ".local"},
                  {"/usr/local", "{cuda,cuda-*,.}"}};
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (int i = 0; !library && i < COUNT_OF(places); i++)
        library = load_below(places[i].folder, places[i].prefixes, file, major);
    return library;
}
