// Arrays for the programs that standalone.py writes, on the back end that ON_OMP, ON_CUDA or ON_OPENCL names.
// On the host each touches a page that faults, at its start or its end. The gaps between rows must stay as
// they are, unless bare_pad gave them away. With TIMED the arrays are allocated for speed instead, or with
// `at_end` by plain malloc.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE = 1 << 16, GAP = 0x7b, MOST_COMPONENTS = 32, HUGE_PAGE = 2 << 20, STAGGER = 89 * 64, BATCH = 10 };

// These stand for the padding of bare_pad, and for the inside of such a grid whose rows are 2 cells longer.
enum { OWN_PADDING = 99, HALOS = 98 };
enum { NEAR_END = 2 }; // for `at_end`: padded rows are then off their cache lines, as they are from malloc

static long cells[3], padding, at_end;

typedef struct {
    long size, components, cells[3], stride[4], component_bytes, bytes;
    long writable; // elements of each row
    char *host;
    void *device[MOST_COMPONENTS];
} Array;

static void must(int status, const char *what) {
    if (!status) return;
    fprintf(stderr, "%s: %s\n", what, MESSAGE(status));
    exit(1);
}

#if defined ON_OMP
#define ONE(array) (void *)(array).host
#define MANY ONE
#define FIRST
#define LAST

static void open_device(void) {}
static void finish(void) {}

static void move(Array *array, int to_device) {
    (void)array, (void)to_device;
}

#elif defined ON_CUDA
#include <cuda_runtime_api.h>
#define ONE(array) (array).device[0]
#define MANY ONE
#define FIRST
#define LAST , stream
static cudaStream_t stream;

static void open_device(void) {
    must(cudaStreamCreate(&stream), "cudaStreamCreate");
}

static void finish(void) {
    must(cudaStreamSynchronize(stream), "finishing");
}

static void move(Array *array, int to_device) {
    if (to_device) {
        must(cudaMalloc(array->device, array->bytes + array->size), "cudaMalloc");
        array->device[0] = (char *)array->device[0] + (at_end && !TIMED) * array->size;
    }
    if (TIMED) return;
    must(cudaMemcpy(to_device ? array->device[0] : array->host, to_device ? array->host : array->device[0],
                    array->bytes, cudaMemcpyDefault),
         "cudaMemcpy");
}

#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#define ONE(array) (array).device[0]
#define MANY(array) (cl_mem *)(array).device
#define FIRST kernels,
#define LAST , queue
static cl_context context;
static cl_command_queue queue;
static KERNELS *kernels;

static void open_device(void) {
    cl_platform_id platforms[8];
    cl_device_id device;
    cl_uint count, gpu = 0;
    must(clGetPlatformIDs(8, platforms, &count), "clGetPlatformIDs");
    while (gpu < count && clGetDeviceIDs(platforms[gpu], CL_DEVICE_TYPE_GPU, 1, &device, NULL)) gpu++;
    if (gpu == count)
        must(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    must(OPEN(&kernels, queue), "open");
}

static void finish(void) {
    must(clFinish(queue), "finishing");
}

static void move(Array *array, int to_device) {
    for (long c = 0; c < array->components; c++) {
        char *host = array->host + c * array->stride[3] * array->size;
        cl_int status;
        if (to_device)
            array->device[c] = clCreateBuffer(context, TIMED ? 0 : CL_MEM_COPY_HOST_PTR,
                                              array->component_bytes, TIMED ? NULL : host, &status);
        else
            status = clEnqueueReadBuffer(queue, array->device[c], CL_TRUE, 0, array->component_bytes, host, 0,
                                         NULL, NULL);
        must(status, "moving a buffer");
    }
}
#endif

static char *row_of(const Array *array, long row) {
    long y = row % array->cells[1], z = row / array->cells[1] % array->cells[2];
    long c = row / array->cells[1] / array->cells[2];
    return array->host + (y * array->stride[1] + z * array->stride[2] + c * array->stride[3]) * array->size;
}

static long rows_of(const Array *array) {
    return array->cells[1] * array->cells[2] * array->components;
}

static bare_grid grid_of(long nx, long ny, long nz, long gap) {
    bare_grid grid = {nx + 2 * (gap == HALOS), ny, nz, nx + gap};
    grid.stride_z = grid.stride_y * ny + gap;
    grid.stride_component = grid.stride_z * nz + gap;
    if (gap == OWN_PADDING || gap == HALOS) bare_pad(&grid);
    grid.nx = nx;
    return grid;
}

static Array laid_out(long size, long components, long nx, long ny, long nz, int covers_grid) {
    bare_grid grid = grid_of(nx, ny, nz, covers_grid * padding);
    Array array = {size, components, {nx, ny, nz}, {1, grid.stride_y, grid.stride_z, grid.stride_component}};
    array.writable = covers_grid && padding == OWN_PADDING ? grid.stride_y : nx;
    array.component_bytes = (array.writable + (ny - 1) * array.stride[1] + (nz - 1) * array.stride[2]) * size;
    array.bytes = array.component_bytes + (components - 1) * array.stride[3] * size;
    return array;
}

static char *for_speed(long bytes) {
    static long made;
    long stagger = made++ * 19 * STAGGER, room = (bytes + stagger) / HUGE_PAGE * HUGE_PAGE + HUGE_PAGE;
    char *block = aligned_alloc(HUGE_PAGE, room);
    madvise(block, room, MADV_HUGEPAGE);
    return block + stagger;
}

static char *guarded(long bytes) {
    long slack = at_end == NEAR_END ? 16 : 0, room = (bytes + slack + PAGE - 1) / PAGE * PAGE;
    char *block = mmap(NULL, room + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(mprotect(block + PAGE, room, PROT_READ | PROT_WRITE), "mprotect");
    return memset(block + PAGE + (at_end ? room - bytes - slack : 0), GAP, bytes);
}

// Each byte of its cells starts as `fill`.
static Array make(long size, long components, long nx, long ny, long nz, int covers_grid, int fill) {
    Array array = laid_out(size, components, nx, ny, nz, covers_grid);
    array.host = !TIMED ? guarded(array.bytes) : at_end ? malloc(array.bytes) : for_speed(array.bytes);
    for (long row = 0; !TIMED && row < rows_of(&array); row++) memset(row_of(&array, row), fill, nx * size);
    move(&array, 1);
    return array;
}

// One round; or if TIMED, batches of them for half a second, printing the seconds per round of each.
static int goes_on(long round) {
    static double first, last;
    if (!TIMED || round % BATCH) return TIMED || round == 0;
    finish();
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = clock.tv_sec + 1e-9 * clock.tv_nsec;
    if (round == BATCH) first = now;
    if (round > BATCH) printf("%g\n", (now - last) / BATCH);
    last = now;
    return round < 4 * BATCH || now - first < 0.5;
}

static void save(Array *array, const char *path) {
    move(array, 0);
    FILE *file = fopen(path, "wb");
    for (long row = 0; row < rows_of(array); row++) {
        fwrite(row_of(array, row), array->size, array->cells[0], file);
        memset(row_of(array, row), GAP, array->writable * array->size);
    }
    must(fclose(file), path);
    for (long i = 0; i < array->bytes; i++) must(array->host[i] != GAP, "a gap was written");
}
