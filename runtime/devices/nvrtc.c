// Finding NVRTC, and compiling with it.
#include "runtime/devices/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ARCHITECTURES = 256, MOST_OPTIONS = 8 };

#define DRIVER_TABLE Nvrtc
static const DriverSymbol symbols[] = {NVRTC_FUNCTIONS(DRIVER_SYMBOL){0}};

static const struct {
    int major;
    const char *file;
} releases[] = {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}, {11, "libnvrtc.so.11.2"}};

// NVRTC opens its builtins library by name, which finds it outside the search path only if it is loaded.
static void load_builtins(const char *folder, int major) {
    char pattern[PATH_MAX + 64];
    snprintf(pattern, sizeof pattern, "%s/libnvrtc-builtins.so.%d.*", folder, major);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++) dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
}

static void *open_release(const char *file, int major) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const char *const homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (int i = 0; !library && i < 2 * COUNT_OF(homes); i++) {
        if (!homes[i / 2] || !*homes[i / 2]) continue;
        char folder[PATH_MAX], path[PATH_MAX + 32];
        snprintf(folder, sizeof folder, "%s/%s", homes[i / 2], i % 2 ? "lib" : "lib64");
        snprintf(path, sizeof path, "%s/%s", folder, file);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library) load_builtins(folder, major);
    }
    return library;
}

// The file's size tells patch releases apart.
static void identify(Nvrtc *nvrtc) {
    nvrtc->version(&nvrtc->major, &nvrtc->minor);
    Dl_info place;
    struct stat status = {0};
    if (dladdr((void *)nvrtc->version, &place)) stat(place.dli_fname, &status);
    const int64_t facts[] = {nvrtc->major, nvrtc->minor, status.st_size};
    nvrtc->identity = sha256_start();
    sha256_add(&nvrtc->identity, facts, sizeof facts);
}

bool nvrtc_open(Nvrtc *nvrtc, int most_major, Error *error) {
    for (int i = 0; i < COUNT_OF(releases); i++) {
        void *library =
            releases[i].major <= most_major ? open_release(releases[i].file, releases[i].major) : NULL;
        if (!library) continue;
        if (!driver_find_symbols(library, releases[i].file, symbols, nvrtc, error)) return false;
        identify(nvrtc);
        return true;
    }
    int newest = MIN(most_major, releases[0].major);
    return error_set(
        error, STATUS_SYSTEM,
        "NVRTC of CUDA 11.2 to %d (libnvrtc.so) was not found: install the CUDA toolkit, or set CUDA_HOME",
        newest);
}

bool nvrtc_choose_target(const Nvrtc *nvrtc, int architecture, CudaTarget *target, Error *error) {
    int count = 0, known[MOST_ARCHITECTURES] = {0}, best = 0;
    if (nvrtc->architecture_count(&count) || count > MOST_ARCHITECTURES || nvrtc->architectures(known))
        return error_set(error, STATUS_SYSTEM, "NVRTC does not say which GPUs it supports");
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture) best = MAX(best, known[i]);
    if (!best)
        return error_set(error, STATUS_SYSTEM,
                         "NVRTC %d.%d does not support sm_%d: use an older CUDA toolkit, or --backend opencl",
                         nvrtc->major, nvrtc->minor, architecture);
    target->architecture = best;
    target->ptx = best != architecture;
    return true;
}

typedef struct {
    char architecture[48];
    const char *words[MOST_OPTIONS];
    int count;
} Options;

static void list_options(const CudaTarget *target, Options *options) {
    *options =
        (Options){.words = {options->architecture, "--fmad=false", "--prec-div=true", "--prec-sqrt=true"}};
    snprintf(options->architecture, sizeof options->architecture, "--gpu-architecture=%s_%d",
             target->ptx ? "compute" : "sm", target->architecture);
    while (options->words[options->count]) options->count++;
    options->words[options->count++] = target->flush_subnormals ? "--ftz=true" : "--ftz=false";
    if (target->wide_offsets) options->words[options->count++] = "-DSC_WIDE_OFFSETS";
}

Sha256 nvrtc_hash_target(const Nvrtc *nvrtc, const CudaTarget *target) {
    Options options;
    list_options(target, &options);
    Sha256 hash = nvrtc->identity;
    for (int i = 0; i < options.count; i++) sha256_add_string(&hash, options.words[i]);
    return hash;
}

// NULL if it fails.
static char *fetch(NvrtcProgram program, CudaResult (*size)(NvrtcProgram, size_t *),
                   CudaResult (*get)(NvrtcProgram, char *), size_t *bytes) {
    char *contents = size(program, bytes) == 0 ? calloc(*bytes + 1, 1) : NULL;
    if (contents && get(program, contents) == 0) return contents;
    free(contents);
    return NULL;
}

bool nvrtc_compile(const Nvrtc *nvrtc, const char *source, const CudaTarget *target, char **image,
                   size_t *bytes, Error *error) {
    NvrtcProgram program = NULL;
    *image = NULL;
    if (nvrtc->create(&program, source, "kernel.cu", 0, NULL, NULL)) return error_out_of_memory(error);
    Options options;
    list_options(target, &options);
    if (nvrtc->compile(program, options.count, options.words)) {
        char *log = fetch(program, nvrtc->log_size, nvrtc->log, bytes);
        report_compiler_failure(GENERATED_CODE_REFUSED, log, log ? strlen(log) : 0, source, error);
        free(log);
    } else {
        *image = target->ptx ? fetch(program, nvrtc->ptx_size, nvrtc->ptx, bytes)
                             : fetch(program, nvrtc->cubin_size, nvrtc->cubin, bytes);
        if (!*image) error_out_of_memory(error);
        if (*image && target->ptx) *bytes = strlen(*image);
    }
    nvrtc->destroy(&program);
    return *image;
}

bool cuda_compile(const char *source, const CudaTarget *target, char **image, size_t *bytes, Error *error) {
    Nvrtc nvrtc;
    CudaTarget supported;
    return nvrtc_open(&nvrtc, INT_MAX, error) &&
           nvrtc_choose_target(&nvrtc, target->architecture, &supported, error) &&
           nvrtc_compile(&nvrtc, source, target, image, bytes, error);
}
