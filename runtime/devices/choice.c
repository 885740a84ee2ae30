// `auto` takes the first back end with a GPU that is fit for the program, and otherwise the CPU. A failure to
// open that GPU, or too little memory on it, is then an error: a slow run on the CPU would only hide it.
#include "runtime/devices/choice.h"

#include "runtime/devices/interface.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const DeviceRequest *request;
    char *passed_over;
    bool has_fit_gpu;
} Choice;

bool program_needs_f64(const Program *program) {
    VEC_EACH (kernel, program->kernels)
        if (kernel->reductions.count || (kernel->stores.count && kernel->precision == PRECISION_F64))
            return true;
    return false;
}

const char *device_unfitness(const DeviceInfo *info, const DeviceRequest *request) {
    if (info->unusable) return info->unusable;
    return request->needs_f64 && !info->has_f64 ? "it has no f64, which this spec needs" : NULL;
}

static void pass_over(Choice *choice, const char *what, const char *why) {
    size_t used = strlen(choice->passed_over);
    snprintf(choice->passed_over + used, PASSED_OVER_BYTES - used, "%s%.256s is not used: %.400s",
             used ? "; " : "", what, why);
}

// A device that was asked for by its number is not passed over, so that its own refusal is seen.
static void consider_device(void *context, const DeviceInfo *info) {
    Choice *choice = context;
    if (!device_is_gpu(info) || choice->has_fit_gpu) return;
    const char *why = choice->request->has_number ? NULL : device_unfitness(info, choice->request);
    if (why)
        pass_over(choice, info->name, why);
    else
        choice->has_fit_gpu = true;
}

// Loading OpenCL's CPU platforms only to learn that there is no GPU would double the time of a warm start.
static bool has_gpu_device_file(void) {
    glob_t found = {0};
    bool any = glob("/dev/{dri,dxg,galcore,kfd,kgsl*,mali*,nvgpu,nvhost*,nvidia*}", GLOB_BRACE, NULL,
                    &found) != GLOB_NOMATCH;
    globfree(&found);
    return any;
}

Backend choose_backend(const DeviceRequest *request, char passed_over[PASSED_OVER_BYTES]) {
    const bool *lacks_code = request->lacks_code;
    Choice choice = {request, passed_over, false};
    Error why;
    *passed_over = 0;
    if (!lacks_code[BACKEND_CUDA] && !device_list(BACKEND_CUDA, consider_device, &choice, &why) &&
        cuda_may_have_gpu())
        pass_over(&choice, "CUDA", why.message);
    if (choice.has_fit_gpu) return BACKEND_CUDA;
    if (!lacks_code[BACKEND_OPENCL] && has_gpu_device_file() &&
        !device_list(BACKEND_OPENCL, consider_device, &choice, &why) && opencl_was_inherited())
        pass_over(&choice, "OpenCL", why.message);
    if (choice.has_fit_gpu) return BACKEND_OPENCL;
    if (!lacks_code[BACKEND_OMP]) return BACKEND_OMP;
    return lacks_code[BACKEND_OPENCL] ? BACKEND_CUDA : BACKEND_OPENCL;
}
