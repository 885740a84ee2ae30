// The `opencl` back end: building and launching kernels.
#include "runtime/devices/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    cl_kernel kernel;
    bool has_arguments;
    Word arguments[]; // as they were last set
} BoundKernel;

// ---- Building

static cl_program build_from_cache(const OpenCl *cl, const CacheEntry *entry, const char *options) {
    size_t bytes = 0;
    char *binary = cache_read(entry, &bytes);
    if (!binary) return NULL;
    const unsigned char *binaries[] = {(unsigned char *)binary};
    cl_int result = 0;
    cl_program program =
        cl->clCreateProgramWithBinary(cl->context, 1, &cl->device, &bytes, binaries, NULL, &result);
    free(binary);
    if (result == 0 && cl->clBuildProgram(program, 1, &cl->device, options, NULL, NULL) == 0) return program;
    if (program) cl->clReleaseProgram(program);
    return NULL;
}

static cl_program build_from_source(const OpenCl *cl, const char *source, const char *options, Error *error) {
    cl_int result = 0;
    cl_program program = cl->clCreateProgramWithSource(cl->context, 1, &source, NULL, &result);
    if (!opencl_check(result, "take a kernel's text", error)) return NULL;
    if (cl->clBuildProgram(program, 1, &cl->device, options, NULL, NULL) == 0) return program;
    size_t bytes = 0;
    cl->clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log) cl->clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    report_compiler_failure(GENERATED_CODE_REFUSED, log, log ? strlen(log) : 0, source, error);
    free(log);
    cl->clReleaseProgram(program);
    return NULL;
}

// A driver need not give a binary.
static bool store_binary(const OpenCl *cl, cl_program program, const CacheEntry *entry, Error *error) {
    size_t bytes = 0;
    if (cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) != 0 || bytes == 0)
        return true;
    unsigned char *binary = malloc(bytes);
    if (!binary) return error_out_of_memory(error);
    bool stored = cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) != 0 ||
                  cache_write(entry, binary, bytes, error);
    free(binary);
    return stored;
}

static Sha256 hash_target(const Device *device, const char *options) {
    const OpenCl *cl = device->state;
    char version[256] = "";
    cl->clGetDeviceInfo(cl->device, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    const char *const facts[] = {device->info.name, device->info.driver, version, options};
    Sha256 hash = sha256_start();
    for (int i = 0; i < COUNT_OF(facts); i++) sha256_add_string(&hash, facts[i]);
    return hash;
}

bool opencl_build(Device *device, const char *source, bool wide_offsets, void **module, Error *error) {
    const OpenCl *cl = device->state;
    // PoCL loads a CPU's kernels from a cache beside ours, and aborts if it cannot.
    if (cl->keeps_own_cache && !device_is_gpu(&device->info) && !device->cache.is_temporary &&
        !getenv("POCL_CACHE_DIR") && !cache_check_executable(&device->cache, error))
        return false;
    char options[256];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s%s",
             cl->divides_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             device->request.flush_subnormals ? " -cl-denorms-are-zero" : "",
             device->info.limits.kind == TARGET_OPENCL_NVIDIA ? " -DSC_NVIDIA" : "",
             wide_offsets ? " -DSC_WIDE_OFFSETS" : "");
    CacheEntry entry = cache_entry(&device->cache, hash_target(device, options), source, "clbin");
    *module = cl->keeps_own_cache ? NULL : build_from_cache(cl, &entry, options);
    if (*module) return true;
    cl_program program = build_from_source(cl, source, options, error);
    if (!program) return false;
    if (cl->keeps_own_cache || store_binary(cl, program, &entry, error))
        *module = program;
    else
        cl->clReleaseProgram(program);
    return *module;
}

void opencl_unload(Device *device, void *module) {
    const OpenCl *cl = device->state;
    cl->clReleaseProgram(module);
}

// ---- Launching

static bool is_pointer(KernelParameter parameter) {
    return parameter.kind == PARAMETER_ARRAY || parameter.kind == PARAMETER_PARTIALS;
}

static size_t bytes_of(const Launch *launch, KernelParameter parameter) {
    if (is_pointer(parameter)) return sizeof(cl_mem);
    if (parameter.kind == PARAMETER_STRIDE || parameter.kind == PARAMETER_ARRAY_START) return sizeof(int64_t);
    if (parameter.kind != PARAMETER_ARGUMENT) return sizeof(int32_t);
    const Kernel *kernel = launch->fused ? launch->stages[parameter.stage].kernel : launch->kernel;
    ArgumentKind kind = kernel->arguments.items[parameter.ref].kind;
    bool is_wide =
        kind == ARGUMENT_SEED || (kind == ARGUMENT_REAL && launch->kernel->precision == PRECISION_F64);
    return is_wide ? sizeof(int64_t) : sizeof(int32_t);
}

bool opencl_bind(Device *device, void *module, Launch *launch, Error *error) {
    const OpenCl *cl = device->state;
    size_t bytes = 0;
    VEC_EACH (parameter, launch->code->parameters) bytes += bytes_of(launch, *parameter);
    // A CPU device passes them in memory, whatever limit it states.
    if (device_is_gpu(&device->info) && bytes > cl->parameter_bytes)
        return error_set(error, STATUS_SYSTEM,
                         "the kernel %s has %zu bytes of arguments, and %s allows at most %zu",
                         launch->code->entry, bytes, device->info.name, cl->parameter_bytes);
    cl_int result = 0;
    cl_kernel kernel = cl->clCreateKernel(module, launch->code->entry, &result);
    if (!opencl_check(result, "find a kernel", error)) return false;
    BoundKernel *bound = launch->function =
        calloc(1, sizeof *bound + launch->code->parameters.count * sizeof(Word));
    if (bound)
        bound->kernel = kernel;
    else
        cl->clReleaseKernel(kernel);
    return bound || error_out_of_memory(error);
}

void opencl_unbind(Device *device, Launch *launch) {
    const OpenCl *cl = device->state;
    cl->clReleaseKernel(((BoundKernel *)launch->function)->kernel);
    free(launch->function);
}

// Buffers are always set, since a new one may have the handle of one that was released.
static bool set_arguments(const OpenCl *cl, const Launch *launch, Error *error) {
    BoundKernel *bound = launch->function;
    for (int i = 0; i < launch->code->parameters.count; i++) {
        KernelParameter parameter = launch->code->parameters.items[i];
        const Word *word = &launch->parameters[i];
        if (bound->has_arguments && !is_pointer(parameter) && bound->arguments[i].i64 == word->i64) continue;
        if (!opencl_check(cl->clSetKernelArg(bound->kernel, i, bytes_of(launch, parameter), word),
                          "set a kernel's argument", error))
            return false;
        bound->arguments[i] = *word;
    }
    bound->has_arguments = true;
    return true;
}

// The limit is asked for only after a refusal, since some drivers state less than they can run.
static bool refuse_group(const Device *device, const Launch *launch, Error *error) {
    const OpenCl *cl = device->state;
    size_t most = 0;
    cl->clGetKernelWorkGroupInfo(((BoundKernel *)launch->function)->kernel, cl->device,
                                 CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
    return error_set(error, STATUS_SYSTEM,
                     "%s cannot run the kernel %s in groups of %d work-items (its limit is %zu); try a "
                     "smaller --tile",
                     device->info.name, launch->code->entry, launch->code->threads, most);
}

bool opencl_launch(Device *device, const Launch *launch, Error *error) {
    const OpenCl *cl = device->state;
    if (!set_arguments(cl, launch, error)) return false;
    const size_t local[] = {launch->code->threads, 1, 1};
    const size_t global[] = {launch->groups[0] * local[0], launch->groups[1], launch->groups[2]};
    cl_int result = cl->clEnqueueNDRangeKernel(cl->queue, ((BoundKernel *)launch->function)->kernel, MAX_AXES,
                                               NULL, global, local, 0, NULL, NULL);
    if (result == CL_INVALID_WORK_GROUP_SIZE || result == CL_INVALID_WORK_ITEM_SIZE)
        return refuse_group(device, launch, error);
    return opencl_check(result, "run a kernel", error);
}
