// Stands in for one release of NVRTC, which can be asked about itself. What it compiles stays as it was.
#include "runtime/devices/cuda_api.h"

#include <stdlib.h>
#include <string.h>

#ifndef MAJOR
#define MAJOR 13
#endif

#define PROTOTYPE(name, symbol, Result, parameters) Result symbol parameters;
NVRTC_FUNCTIONS(PROTOTYPE)

// As in the real ones, CUDA 12 drops Kepler, and CUDA 13 all before Turing.
static const int known[] = {35, 50, 60, 70, 75, 80, 90};
enum { DROPPED = MAJOR == 13 ? 4 : MAJOR == 12, COUNT = sizeof known / sizeof *known - DROPPED };

// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
CudaResult nvrtcVersion(int *major, int *minor) { *major = MAJOR; *minor = 77; return 0; }
CudaResult nvrtcGetNumSupportedArchs(int *count) { *count = COUNT; return 0; }
CudaResult nvrtcGetSupportedArchs(int *list) { memcpy(list, known + DROPPED, COUNT * sizeof *list); return 0; }
CudaResult nvrtcCreateProgram(NvrtcProgram *program, const char *text, const char *name, int count, const char *const *headers, const char *const *names) { *program = (void *)strdup(text); return 0; }
CudaResult nvrtcDestroyProgram(NvrtcProgram *program) { free(*program); return 0; }
CudaResult nvrtcCompileProgram(NvrtcProgram program, int count, const char *const *options) { return 0; }
CudaResult nvrtcGetProgramLogSize(NvrtcProgram program, size_t *bytes) { return 1; }
CudaResult nvrtcGetProgramLog(NvrtcProgram program, char *text) { return 1; }
CudaResult nvrtcGetPTXSize(NvrtcProgram program, size_t *bytes) { return 1; }
CudaResult nvrtcGetPTX(NvrtcProgram program, char *text) { return 1; }
CudaResult nvrtcGetCUBINSize(NvrtcProgram program, size_t *bytes) { *bytes = strlen((char *)program) + 1; return 0; }
CudaResult nvrtcGetCUBIN(NvrtcProgram program, char *bytes) { memcpy(bytes, program, strlen((char *)program) + 1); return 0; }
// clang-format on
// NOLINTEND(misc-unused-parameters)
