// The `opencl` back end: its devices, numbered over all platforms, their memory and their kernels.
#include "runtime/devices/choice.h"
#include "runtime/devices/interface.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PLATFORMS = 32, MOST_DEVICES = 128, PATTERN_BYTES = 16 };

// The loader is opened at run time, so that the same binary runs on machines without one.
// clang-format off
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) \
    X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFinish) \
    X(clFlush) X(clWaitForEvents) X(clReleaseEvent) \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clCreateBuffer) \
    X(clReleaseMemObject) X(clEnqueueFillBuffer) X(clEnqueueReadBuffer) \
    X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clCreateProgramWithSource) \
    X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramInfo) \
    X(clGetProgramBuildInfo) X(clReleaseProgram) X(clCreateKernel) \
    X(clReleaseKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) \
    X(clEnqueueNDRangeKernel)
// clang-format on
#define OPENCL_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)

typedef struct {
    OPENCL_FUNCTIONS(OPENCL_MEMBER)
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_mem pinned; // what Device.pinned maps
    cl_event last_move;
    bool divides_correctly;
    bool keeps_own_cache;
    size_t parameter_bytes;
} OpenCl;

#define OPENCL_SYMBOL(name) {#name, offsetof(OpenCl, name)},
static const DriverSymbol symbols[] = {OPENCL_FUNCTIONS(OPENCL_SYMBOL){0}};

typedef struct {
    int count;
    cl_device_id devices[MOST_DEVICES];
    cl_platform_id platforms[MOST_DEVICES];
} DeviceList;

static bool opencl_check(cl_int result, const char *action, Error *error) {
    if (result == 0) return true;
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY)
        return error_set(error, STATUS_SYSTEM, "the OpenCL device is out of memory");
    const char *reason = result == CL_OUT_OF_RESOURCES ? ": the device was lost or ran out of resources" : "";
    return error_set(error, STATUS_SYSTEM, "OpenCL failed to %s%s (error %d)", action, reason, result);
}

// ---- Devices

// One that is preloaded, such as Oclgrind, comes before the loader. Either stays loaded.
static bool load_driver(OpenCl *cl, Error *error) {
    if (dlsym(RTLD_DEFAULT, symbols[0].name))
        return driver_find_symbols(RTLD_DEFAULT, "OpenCL", symbols, cl, error);
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) error_set(error, STATUS_SYSTEM, "the OpenCL loader (libOpenCL.so.1) was not found");
    return library && driver_find_symbols(library, "the OpenCL loader", symbols, cl, error);
}

static _Atomic pid_t starter;

bool opencl_was_inherited(void) {
    return starter != 0 && starter != getpid();
}

static bool find_devices(OpenCl *cl, DeviceList *list, Error *error) {
    list->count = 0;
    if (!load_driver(cl, error) || !driver_claim(&starter, "OpenCL", error)) return false;
    cl_platform_id platforms[MOST_PLATFORMS];
    uint32_t platform_count = 0;
    if (cl->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != 0 || platform_count == 0)
        return error_set(error, STATUS_SYSTEM, "no OpenCL platform is installed");
    for (uint32_t i = 0; i < MIN(platform_count, MOST_PLATFORMS); i++) {
        uint32_t room = MOST_DEVICES - list->count, count = 0;
        if (cl->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, list->devices + list->count, &count) !=
            0)
            continue;
        for (count = MIN(count, room); count > 0; count--) list->platforms[list->count++] = platforms[i];
    }
    return list->count > 0 || error_set(error, STATUS_SYSTEM, "no OpenCL platform has a device");
}

// 0 if the device does not say.
static int64_t number_of(const OpenCl *cl, cl_device_id device, uint32_t fact) {
    union {
        uint32_t narrow;
        uint64_t wide;
    } value = {.wide = 0};
    size_t bytes = 0;
    if (cl->clGetDeviceInfo(device, fact, sizeof value, &value, &bytes) != 0) return 0;
    return bytes == sizeof value.narrow ? value.narrow : (int64_t)value.wide;
}

static const char *inexactness(int64_t f32) {
    bool subnormals = f32 & CL_FP_DENORM;
    if (f32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) return subnormals ? NULL : "it flushes f32 subnormals";
    return subnormals
               ? "its f32 division and square root are not correctly rounded"
               : "it flushes f32 subnormals, and its f32 division and square root are not correctly rounded";
}

static const char *unusability(const OpenCl *cl, cl_device_id device) {
    char version[256] = "";
    cl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    if (strstr(version, "OpenCL 1.0") == version || strstr(version, "OpenCL 1.1") == version)
        return "its driver is older than OpenCL 1.2";
    return number_of(cl, device, CL_DEVICE_COMPILER_AVAILABLE) ? NULL : "its driver has no compiler";
}

// Only NVIDIA's own compiler takes inline PTX. PoCL and Mesa drive the same cards, under their PCI number.
static bool has_nvidias_compiler(const OpenCl *cl, cl_platform_id platform) {
    char vendor[256] = "";
    cl->clGetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof vendor - 1, vendor, NULL);
    return strstr(vendor, "NVIDIA") == vendor;
}

static DeviceInfo describe(const OpenCl *cl, const DeviceList *list, int number) {
    cl_device_id device = list->devices[number];
    bool is_gpu = number_of(cl, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    DeviceInfo info = {
        .backend = BACKEND_OPENCL,
        .number = number,
        .dialect = DIALECT_OPENCL,
        .limits.compute_units = (int)number_of(cl, device, CL_DEVICE_MAX_COMPUTE_UNITS),
        .limits.group_threads = (int)number_of(cl, device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .limits.shared_bytes = (int)number_of(cl, device, CL_DEVICE_LOCAL_MEM_SIZE),
        .limits.kind = !is_gpu                                             ? TARGET_OPENCL_CPU
                       : has_nvidias_compiler(cl, list->platforms[number]) ? TARGET_OPENCL_NVIDIA
                                                                           : TARGET_OPENCL_GPU,
        .memory_bytes = number_of(cl, device, CL_DEVICE_GLOBAL_MEM_SIZE),
        .has_f64 = number_of(cl, device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .unusable = unusability(cl, device),
        .inexact = inexactness(number_of(cl, device, CL_DEVICE_SINGLE_FP_CONFIG)),
    };
    char platform[120] = "", version[120] = "";
    cl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof info.name - 1, info.name, NULL);
    cl->clGetPlatformInfo(list->platforms[number], CL_PLATFORM_NAME, sizeof platform - 1, platform, NULL);
    cl->clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
    snprintf(info.driver, sizeof info.driver, "%s %s", platform, version);
    return info;
}

static bool opencl_list(DeviceVisitor *visit, void *context, Error *error) {
    OpenCl cl = {0};
    DeviceList list;
    if (!find_devices(&cl, &list, error)) return false;
    for (int number = 0; number < list.count; number++) {
        DeviceInfo info = describe(&cl, &list, number);
        visit(context, &info);
    }
    return true;
}

// The first GPU that is fit, or else the first GPU, or else the first device.
static int default_device(const OpenCl *cl, const DeviceList *list, const DeviceRequest *request) {
    int first_gpu = -1;
    for (int number = 0; number < list->count; number++) {
        DeviceInfo info = describe(cl, list, number);
        if (!device_is_gpu(&info)) continue;
        if (!device_unfitness(&info, request)) return number;
        if (first_gpu < 0) first_gpu = number;
    }
    return MAX(first_gpu, 0);
}

static bool opencl_open(Device *device, Error *error) {
    const DeviceRequest *request = &device->request;
    OpenCl *cl = device->state = calloc(1, sizeof *cl);
    DeviceList list;
    if (!cl) return error_out_of_memory(error);
    if (!find_devices(cl, &list, error)) return false;
    int number = request->has_number ? request->number : default_device(cl, &list, request);
    if (number < 0 || number >= list.count)
        return device_number_refused(BACKEND_OPENCL, number, list.count, error);
    cl->device = list.devices[number];
    device->info = describe(cl, &list, number);
    if (device->info.unusable)
        return error_set(error, STATUS_SYSTEM, "%s cannot be used: %s", device->info.name,
                         device->info.unusable);
    device->largest_buffer = number_of(cl, cl->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->last_cache_bytes = number_of(cl, cl->device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    cl->divides_correctly =
        number_of(cl, cl->device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cl->parameter_bytes = number_of(cl, cl->device, CL_DEVICE_MAX_PARAMETER_SIZE);
    // PoCL compiles a kernel once it knows the group's size. Asking it for a binary would compile a second
    // form.
    device->compiles_at_first_launch = cl->keeps_own_cache =
        strstr(device->info.driver, "Portable Computing Language");
    device->builds_one_at_a_time = strstr(device->info.driver, "Oclgrind"); // it is not thread-safe

    cl_int result = 0;
    cl->context = cl->clCreateContext(NULL, 1, &cl->device, NULL, NULL, &result);
    if (result == 0) cl->queue = cl->clCreateCommandQueue(cl->context, cl->device, 0, &result);
    return opencl_check(result, "open the device", error);
}

static void forget_move(OpenCl *cl) {
    if (cl->last_move) cl->clReleaseEvent(cl->last_move);
    cl->last_move = NULL;
}

static void unpin(Device *device) {
    OpenCl *cl = device->state;
    if (!cl->pinned) return;
    forget_move(cl);
    if (device->pinned) cl->clEnqueueUnmapMemObject(cl->queue, cl->pinned, device->pinned, 0, NULL, NULL);
    cl->clFinish(cl->queue);
    cl->clReleaseMemObject(cl->pinned);
    device->pinned = cl->pinned = NULL;
}

static void opencl_close(Device *device) {
    OpenCl *cl = device->state;
    if (cl) unpin(device);
    if (cl && cl->queue) cl->clReleaseCommandQueue(cl->queue);
    if (cl && cl->context) cl->clReleaseContext(cl->context);
}

static bool opencl_finish(Device *device, Error *error) {
    const OpenCl *cl = device->state;
    return opencl_check(cl->clFinish(cl->queue), "finish its work", error);
}

// ---- Memory

// A driver may find that it has no room only when the buffer is first used, so this waits for the zeros.
static bool opencl_allocate(Device *device, Buffer *buffer, Error *error) {
    static const char zeros[PATTERN_BYTES];
    const OpenCl *cl = device->state;
    size_t bytes = round_up(buffer->bytes, PATTERN_BYTES);
    cl_int result = 0;
    buffer->handle = cl->clCreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, &result);
    if (result == 0)
        result =
            cl->clEnqueueFillBuffer(cl->queue, buffer->handle, zeros, sizeof zeros, 0, bytes, 0, NULL, NULL);
    if (result == 0) result = cl->clFinish(cl->queue);
    if (result != 0 && buffer->handle) cl->clReleaseMemObject(buffer->handle);
    return opencl_check(result, "allocate memory", error);
}

static void opencl_release(Device *device, Buffer *buffer) {
    const OpenCl *cl = device->state;
    cl->clFinish(cl->queue);
    cl->clReleaseMemObject(buffer->handle);
}

static bool opencl_read(Device *device, const Buffer *from, int64_t offset, int64_t bytes, void *to,
                        Error *error) {
    const OpenCl *cl = device->state;
    return opencl_check(cl->clEnqueueReadBuffer(cl->queue, from->handle, true, from->start + offset, bytes,
                                                to, 0, NULL, NULL),
                        "read from the device", error);
}

static bool opencl_write(Device *device, const Buffer *to, int64_t offset, int64_t bytes, const void *from,
                         Error *error) {
    const OpenCl *cl = device->state;
    return opencl_check(
        cl->clEnqueueWriteBuffer(cl->queue, to->handle, true, to->start + offset, bytes, from, 0, NULL, NULL),
        "write to the device", error);
}

static bool opencl_copy(Device *device, const Buffer *to, const Buffer *from, Error *error) {
    const OpenCl *cl = device->state;
    return opencl_check(cl->clEnqueueCopyBuffer(cl->queue, from->handle, to->handle, from->start, to->start,
                                                from->bytes, 0, NULL, NULL),
                        "copy", error);
}

static bool opencl_pin(Device *device, int64_t bytes, Error *error) {
    OpenCl *cl = device->state;
    unpin(device);
    cl_int result = 0;
    cl->pinned =
        cl->clCreateBuffer(cl->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &result);
    if (result == 0)
        device->pinned = cl->clEnqueueMapBuffer(cl->queue, cl->pinned, true, CL_MAP_READ | CL_MAP_WRITE, 0,
                                                bytes, 0, NULL, NULL, &result);
    return opencl_check(result, "pin memory for halos", error);
}

// Moves share the kernels' queue, since two queues must not use one buffer at once.
static bool opencl_move(Device *device, const Buffer *view, void *pinned, bool to_host, Error *error) {
    OpenCl *cl = device->state;
    forget_move(cl);
    return opencl_check(to_host ? cl->clEnqueueReadBuffer(cl->queue, view->handle, false, view->start,
                                                          view->bytes, pinned, 0, NULL, &cl->last_move)
                                : cl->clEnqueueWriteBuffer(cl->queue, view->handle, false, view->start,
                                                           view->bytes, pinned, 0, NULL, &cl->last_move),
                        "copy a halo", error);
}

static bool opencl_await_moves(Device *device, Error *error) {
    OpenCl *cl = device->state;
    cl_int result = cl->clFlush(cl->queue);
    if (result == 0 && cl->last_move) result = cl->clWaitForEvents(1, &cl->last_move);
    forget_move(cl);
    return opencl_check(result, "copy a halo", error);
}

// ---- Building kernels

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

static bool opencl_build(Device *device, const char *source, bool wide_offsets, void **module, Error *error) {
    const OpenCl *cl = device->state;
    // PoCL loads a CPU's kernels from a cache beside ours, and aborts if it cannot.
    if (cl->keeps_own_cache && !device_is_gpu(&device->info) && !device->cache.is_temporary &&
        !getenv("POCL_CACHE_DIR") && !cache_check_executable(&device->cache, error))
        return false;
    char options[256], nvidia[32] = "";
    if (device->info.limits.kind == TARGET_OPENCL_NVIDIA)
        snprintf(nvidia, sizeof nvidia, " -DSC_NVIDIA=%d",
                 (int)number_of(cl, cl->device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV));
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s%s",
             cl->divides_correctly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             device->request.flush_subnormals ? " -cl-denorms-are-zero" : "", nvidia,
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

static void opencl_unload(Device *device, void *module) {
    const OpenCl *cl = device->state;
    cl->clReleaseProgram(module);
}

// ---- Launching them

typedef struct {
    cl_kernel kernel;
    bool has_arguments;
    Word arguments[]; // as they were last set
} BoundKernel;

static bool is_pointer(KernelParameter parameter) {
    return parameter.kind == PARAMETER_ARRAY || parameter.kind == PARAMETER_WHOLE_ARRAY ||
           parameter.kind == PARAMETER_PARTIALS || parameter.kind == PARAMETER_TABLE ||
           parameter.kind == PARAMETER_SPARSE_TABLE;
}

static size_t bytes_of(const Launch *launch, KernelParameter parameter) {
    if (is_pointer(parameter)) return sizeof(cl_mem);
    if (parameter.kind == PARAMETER_STRIDE || parameter.kind == PARAMETER_ARRAY_START) return sizeof(int64_t);
    if (parameter.kind == PARAMETER_BACKGROUND && launch->kernel->precision == PRECISION_F64)
        return sizeof(double);
    if (parameter.kind != PARAMETER_ARGUMENT) return sizeof(int32_t);
    const Kernel *kernel = launch->fused ? launch->stages[parameter.stage].kernel : launch->kernel;
    ArgumentKind kind = kernel->arguments.items[parameter.ref].kind;
    bool is_wide =
        kind == ARGUMENT_SEED || (kind == ARGUMENT_REAL && launch->kernel->precision == PRECISION_F64);
    return is_wide ? sizeof(int64_t) : sizeof(int32_t);
}

static bool opencl_bind(Device *device, void *module, Launch *launch, Error *error) {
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

static void opencl_unbind(Device *device, Launch *launch) {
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

static bool opencl_launch(Device *device, const Launch *launch, Error *error) {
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

const DeviceOps opencl_ops = {
    .list = opencl_list,
    .open = opencl_open,
    .close = opencl_close,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .read = opencl_read,
    .write = opencl_write,
    .copy = opencl_copy,
    .pin = opencl_pin,
    .move = opencl_move,
    .await_moves = opencl_await_moves,
    .build = opencl_build,
    .unload = opencl_unload,
    .bind = opencl_bind,
    .unbind = opencl_unbind,
    .launch = opencl_launch,
    .finish = opencl_finish,
};
