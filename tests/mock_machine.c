// Preloaded, it makes this machine pass for another, in the ways that these variables ask for:
//   MOCK_ROOT         a folder whose files are read in place of those at the same paths under /proc
//   MOCK_NOEXEC       every file system is mounted noexec
//   MOCK_OPENCL       a letter for each OpenCL device, which becomes a GPU: g a whole one, s one without f64,
//                     o one of OpenCL 1.1, n one with NVIDIA's PCI number. With `-` it stays as it is
//   MOCK_MPI_VERSION  the name of the MPI, which then claims to take CUDA's memory
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FILE *fopen(const char *restrict path, const char *restrict mode) {
    const char *root = getenv("MOCK_ROOT");
    char mocked[PATH_MAX] = "";
    if (root && strncmp(path, "/proc/", strlen("/proc/")) == 0)
        snprintf(mocked, sizeof mocked, "%s%s", root, path);
    return NEXT(fopen)(access(mocked, R_OK) == 0 ? mocked : path, mode);
}

int statvfs(const char *restrict path, struct statvfs *restrict status) {
    int result = NEXT(statvfs)(path, status);
    if (result == 0 && getenv("MOCK_NOEXEC")) status->f_flag |= ST_NOEXEC;
    return result;
}

// ---- OpenCL

int glob(const char *restrict pattern, int flags, int (*on_error)(const char *, int),
         glob_t *restrict found) {
    if (getenv("MOCK_OPENCL") && strncmp(pattern, "/dev/", strlen("/dev/")) == 0) pattern = "/dev/null";
    return NEXT(glob)(pattern, flags, on_error, found);
}

static int number_of(cl_device_id device) {
    enum { MOST = 16 };
    cl_platform_id platform = NULL;
    cl_device_id devices[MOST];
    cl_uint count = 0;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST, devices, &count);
    int number = 0;
    while (number < (int)count && devices[number] != device) number++;
    return number;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info fact, size_t room, void *value, size_t *bytes) {
    cl_int result = NEXT(clGetDeviceInfo)(device, fact, room, value, bytes);
    const char *kinds = getenv("MOCK_OPENCL");
    int number = number_of(device);
    if (result != 0 || !value || !kinds || number >= (int)strlen(kinds) || kinds[number] == '-')
        return result;
    if (fact == CL_DEVICE_TYPE) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (fact == CL_DEVICE_NAME) snprintf(value, room, "GPU %d", number);
    if (fact == CL_DEVICE_DOUBLE_FP_CONFIG && kinds[number] == 's') *(cl_device_fp_config *)value = 0;
    if (fact == CL_DEVICE_VERSION && kinds[number] == 'o') snprintf(value, room, "OpenCL 1.1 Mesa");
    if (fact == CL_DEVICE_VENDOR_ID && kinds[number] == 'n') *(cl_uint *)value = 0x10de;
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// ---- MPI

int MPI_Get_library_version(char *version, int *length);
int MPIX_Query_cuda_support(void);

int MPI_Get_library_version(char *version, int *length) {
    const char *name = getenv("MOCK_MPI_VERSION");
    if (!name) return NEXT(MPI_Get_library_version)(version, length);
    *length = snprintf(version, 64, "%s", name);
    return 0;
}

int MPIX_Query_cuda_support(void) {
    return getenv("MOCK_MPI_VERSION") != NULL;
}
