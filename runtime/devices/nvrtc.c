// Choosing a release of NVRTC, and compiling with it.
#include "runtime/devices/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ARCHITECTURES = 256, MOST_OPTIONS = 8, OLDEST_IN_CUDA_12 = 50 };

#define DRIVER_TABLE Nvrtc
static const DriverSymbol symbols[] = {NVRTC_FUNCTIONS(DRIVER_SYMBOL){0}};

static const struct {
    int major;
    const char *file;
} releases[] = {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}, {11, "libnvrtc.so.11.2"}};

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

// The newest that NVRTC knows and that the GPU can run, or 0.
static int best_architecture(const Nvrtc *nvrtc, int architecture) {
    int count = 0, known[MOST_ARCHITECTURES] = {0}, best = 0;
    if (nvrtc->architecture_count(&count) || count > MOST_ARCHITECTURES || nvrtc->architectures(known))
        return 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture) best = MAX(best, known[i]);
    return best;
}

bool nvrtc_open(Nvrtc *nvrtc, int most_major, int architecture, CudaTarget *target, Error *error) {
    int newest = MIN(most_major, releases[0].major);
    error_set(error, STATUS_SYSTEM,
              "NVRTC of CUDA 11.2 to %d (libnvrtc.so) was not found: install the CUDA toolkit or pip's "
              "nvidia-cuda-nvrtc-cu%d, or set CUDA_HOME",
              newest, MIN(newest, 12));
    for (int i = 0; i < COUNT_OF(releases); i++) {
        if (releases[i].major > most_major) continue;
        void *library = nvrtc_load_library(releases[i].file, releases[i].major);
        if (!library || !driver_find_symbols(library, releases[i].file, symbols, nvrtc, error)) continue;
        identify(nvrtc);
        target->architecture = best_architecture(nvrtc, architecture);
        target->ptx = target->architecture != architecture;
        if (target->architecture) return true;
        error_set(error, STATUS_SYSTEM,
                  "NVRTC %d.%d does not support sm_%d: install an older one beside it, such as pip's "
                  "nvidia-cuda-nvrtc-cu%d, or use --backend opencl",
                  nvrtc->major, nvrtc->minor, architecture, architecture >= OLDEST_IN_CUDA_12 ? 12 : 11);
    }
    return false;
}

typedef struct {
    char architecture[48];
    const char *words[MOST_OPTIONS];
    int count;
} NvrtcOptions;

static void list_options(const CudaTarget *target, NvrtcOptions *options) {
    *options = (NvrtcOptions){
        .words = {options->architecture, "--fmad=false", "--prec-div=true", "--prec-sqrt=true"}};
    snprintf(options->architecture, sizeof options->architecture, "--gpu-architecture=%s_%d",
             target->ptx ? "compute" : "sm", target->architecture);
    while (options->words[options->count]) options->count++;
    options->words[options->count++] = target->flush_subnormals ? "--ftz=true" : "--ftz=false";
    if (target->wide_offsets) options->words[options->count++] = "-DSC_WIDE_OFFSETS";
}

Sha256 nvrtc_hash_target(const Nvrtc *nvrtc, const CudaTarget *target) {
    NvrtcOptions options;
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
    NvrtcOptions options;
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
