// Stands in for libcuda.so.1, so that the host's side of the CUDA back end is tested with no GPU.
// It runs no kernel, but refuses what the driver would. MOCK_CUDA names a fault: "lost", "full" or
// "mismatch". MOCK_CUDA_VERSION and MOCK_CUDA_MAJOR replace the driver's version and the card's generation.
// If EMULATOR is defined, as the command of emulated_cuda.py, it does run the source that mock_nvrtc.c gives.
#include "runtime/devices/cuda_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONSTANT(name, theirs, value) name = (value),
#define PROTOTYPE(name, symbol, Result, parameters) Result symbol parameters;
enum {
    CUDA_CONSTANTS(CONSTANT) INVALID_VALUE = 1,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    LAUNCH_FAILED = 719,
    DRIVER_MISMATCH = 803
};
CUDA_FUNCTIONS(PROTOTYPE)
CUDA_GRAPH_FUNCTIONS(PROTOTYPE)

struct CUfunc_st {
    int shared_bytes;
    void (*run)(const unsigned *groups, unsigned threads, void **arguments); // NULL unless it is emulated
};

struct CUgraph_st {
    int nodes;
};

static _Thread_local CudaContext current;
static struct CUfunc_st functions[256];
static int function_count, launches, graphs, waits, opened;
static size_t bytes_read;
static char token, contexts[2];

#define IN_CONTEXT(result) (current == (void *)&contexts[opened] ? (result) : INVALID_CONTEXT)
#define BYTES(pointer) ((char *)(size_t)(pointer)) // NOLINT(performance-no-int-to-ptr)

static int has_fault(const char *name) {
    const char *fault = getenv("MOCK_CUDA");
    return fault && strcmp(fault, name) == 0;
}

static int number_or(const char *variable, int usual) {
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : usual;
}

// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
CudaResult cuInit(unsigned flags) { return has_fault("mismatch") ? DRIVER_MISMATCH : 0; }
CudaResult cuDriverGetVersion(int *version) { *version = number_or("MOCK_CUDA_VERSION", 13000); return 0; }
CudaResult cuGetErrorString(CudaResult result, const char **text) { *text = "unspecified launch failure"; return 0; }
CudaResult cuDeviceGetCount(int *count) { *count = 2; return 0; }
CudaResult cuDeviceGet(int *device, int number) { *device = number; return 0; }
CudaResult cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Mock %d", device); return 0; }
CudaResult cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 256 << 20; return 0; }
CudaResult cuDevicePrimaryCtxRetain(CudaContext *context, int device) { *context = (void *)&contexts[device]; opened = device; return 0; }
CudaResult cuCtxGetCurrent(CudaContext *context) { *context = current; return 0; }
CudaResult cuCtxSetCurrent(CudaContext context) { current = context; return 0; }
CudaResult cuStreamCreate(CudaStream *stream, unsigned flags) { *stream = (void *)&token; return IN_CONTEXT(0); }
CudaResult cuStreamDestroy_v2(CudaStream stream) { return 0; }
CudaResult cuMemGetInfo_v2(size_t *left, size_t *all) { *left = 200 << 20; *all = 256 << 20; return 0; }
CudaResult cuMemFreeHost(void *memory) { free(memory); return 0; }
CudaResult cuMemFree_v2(CudaPointer pointer) { free(BYTES(pointer)); return 0; }
CudaResult cuMemsetD8Async(CudaPointer to, unsigned char byte, size_t n, CudaStream s) { memset(BYTES(to), byte, n); return 0; }
CudaResult cuMemcpyDtoHAsync_v2(void *to, CudaPointer from, size_t n, CudaStream s) { bytes_read += n; memcpy(to, BYTES(from), n); return 0; }
CudaResult cuMemcpyHtoDAsync_v2(CudaPointer to, const void *from, size_t n, CudaStream s) { memcpy(BYTES(to), from, n); return 0; }
CudaResult cuMemcpyDtoDAsync_v2(CudaPointer to, CudaPointer from, size_t n, CudaStream s) { memcpy(BYTES(to), BYTES(from), n); return 0; }
CudaResult cuModuleUnload(CudaModule module) { return 0; }
#ifndef EMULATOR // which is as old drivers are
CudaResult cuGraphCreate(CudaGraph *graph, unsigned flags) { *graph = calloc(1, sizeof **graph); return IN_CONTEXT(0); }
CudaResult cuGraphDestroy(CudaGraph graph) { free(graph); return 0; }
CudaResult cuGraphInstantiateWithFlags(CudaGraphExec *made, CudaGraph graph, unsigned long long flags) { *made = (void *)graph; return 0; }
CudaResult cuGraphExecDestroy(CudaGraphExec graph) { return 0; }
CudaResult cuGraphExecKernelNodeSetParams_v2(CudaGraphExec graph, CudaGraphNode node, const CudaKernelNode *to) { return (void *)node == graph ? 0 : INVALID_VALUE; }
CudaResult cuGraphLaunch(CudaGraphExec graph, CudaStream s) { graphs++; launches += ((CudaGraph)graph)->nodes; return IN_CONTEXT(0); }
// clang-format on

// A node can only wait for earlier ones.
CudaResult cuGraphAddKernelNode_v2(CudaGraphNode *node, CudaGraph graph, const CudaGraphNode *after,
                                   size_t count, const CudaKernelNode *kernel) {
    *node = (void *)graph;
    return (int)count <= graph->nodes++ && !count == !after && kernel->function && kernel->parameters
               ? 0
               : INVALID_VALUE;
}
#endif

// NVRTC asks the driver for its cache.
CudaResult cuGetExportTable(const void **table, const void *id) {
    return INVALID_VALUE;
}

CudaResult cuDevicePrimaryCtxRelease_v2(int device) {
    if (!getenv("MOCK_CUDA"))
        fprintf(stderr, "mock: %zu bytes read\nmock: %d launches, %d waits, %d graphs\n", bytes_read,
                launches, waits, graphs);
    return 0;
}

CudaResult cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    static const int values[] = {[ATTRIBUTE_BLOCK_THREADS] = 1024,
                                 [ATTRIBUTE_SHARED_BYTES] = 48 << 10,
                                 [ATTRIBUTE_MULTIPROCESSORS] = 132,
                                 [ATTRIBUTE_MOST_SHARED_BYTES] = 227 << 10};
    *value = attribute == ATTRIBUTE_MAJOR ? number_or("MOCK_CUDA_MAJOR", 9) : values[attribute];
    return 0;
}

CudaResult cuStreamSynchronize(CudaStream stream) {
    waits++;
    return has_fault("lost") && launches ? LAUNCH_FAILED : IN_CONTEXT(0);
}

CudaResult cuMemAlloc_v2(CudaPointer *pointer, size_t bytes) {
    *pointer = has_fault("full") ? 0 : (size_t)malloc(bytes);
    return *pointer ? IN_CONTEXT(0) : RESULT_OUT_OF_MEMORY;
}

CudaResult cuMemAllocHost_v2(void **memory, size_t bytes) {
    dprintf(2, "mock: pinned for device %d\n", opened); // a rank's stderr may be silenced
    *memory = malloc(bytes);
    return *memory ? IN_CONTEXT(0) : RESULT_OUT_OF_MEMORY;
}

#ifdef EMULATOR
CudaResult cuModuleLoadData(CudaModule *module, const void *image) {
    char library[] = "./emulated_XXXXXX", command[sizeof EMULATOR + sizeof library];
    close(mkstemp(library));
    snprintf(command, sizeof command, "%s %s", EMULATOR, library);
    FILE *compiler = popen(command, "w");
    fputs(image, compiler);
    *module = pclose(compiler) == 0 ? dlopen(library, RTLD_NOW) : NULL;
    return *module ? IN_CONTEXT(0) : INVALID_IMAGE;
}
#else
CudaResult cuModuleLoadData(CudaModule *module, const void *image) {
    *module = (void *)&token;
    return memcmp(image, "\177ELF", 4) == 0 ? IN_CONTEXT(0) : INVALID_IMAGE;
}
#endif

CudaResult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name) {
    *function = &functions[function_count++];
    (*function)->shared_bytes = 48 << 10;
#ifdef EMULATOR
    char symbol[256];
    snprintf(symbol, sizeof symbol, "emulated_%s", name);
    *(void **)&(*function)->run = dlsym(module, symbol);
    if (!(*function)->run) return INVALID_VALUE;
#endif
    return IN_CONTEXT(0);
}

CudaResult cuFuncGetAttribute(int *value, unsigned attribute, CudaFunction function) {
    (void)attribute, (void)function;
    *value = 0;
    return 0;
}

CudaResult cuFuncSetAttribute(CudaFunction function, unsigned attribute, int value) {
    function->shared_bytes = value;
    return attribute == FUNCTION_DYNAMIC_SHARED_BYTES && value <= 227 << 10 ? 0 : INVALID_VALUE;
}

CudaResult cuLaunchKernel(CudaFunction function, unsigned nx, unsigned ny, unsigned nz, unsigned tx,
                          unsigned ty, unsigned tz, unsigned shared_bytes, CudaStream stream,
                          void **parameters, void **extra) {
    launches++;
    if (function->run) function->run((unsigned[]){nx, ny, nz}, tx, parameters);
    int fits =
        nx && ny && nz && ny <= 65535 && nz <= 65535 && tx && ty && tz && tx * ty * tz <= 1024 && tz <= 64;
    return fits && (int)shared_bytes <= function->shared_bytes && parameters && !extra ? IN_CONTEXT(0)
                                                                                       : INVALID_VALUE;
}
// NOLINTEND(misc-unused-parameters)
