#include "runtime/devices/placement.h"

#include "runtime/devices/choice.h"
#include "runtime/machine/cgroups.h"
#include "runtime/mpi/ranks.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { MOST_GPUS = 128 };

typedef struct {
    const DeviceRequest *request;
    int numbers[MOST_GPUS], count;
} Gpus;

static void note_gpu(void *context, const DeviceInfo *info) {
    Gpus *gpus = context;
    if (device_is_gpu(info) && !device_unfitness(info, gpus->request) && gpus->count < MOST_GPUS)
        gpus->numbers[gpus->count++] = info->number;
}

DeviceRequest placement_request(Backend backend, const DeviceRequest *request) {
    DeviceRequest placed = *request;
    if (!request->ranks) return placed;
    Standing standing = ranks_standing(request->ranks);
    if (!request->threads && !getenv("OMP_NUM_THREADS")) {
        int cores = omp_get_num_procs() / standing.core_sharers;
        placed.threads = MAX((int)fmin(cores, ceil(cgroups_cores()) / standing.local_size), 1);
    }
    Gpus gpus = {.request = request};
    Error unlisted; // opening the device will say why
    if (!request->has_number && (backend == BACKEND_CUDA || backend == BACKEND_OPENCL) &&
        device_list(backend, note_gpu, &gpus, &unlisted) && gpus.count > 0) {
        placed.has_number = true;
        placed.number = gpus.numbers[standing.local_rank % gpus.count];
    }
    return placed;
}

bool placement_settle(Device *device, Ranks *ranks, Error *error) {
    if (!ranks) return device;
    if (!ranks_agree(ranks, device, error) || !device) return false;
    DeviceInfo *info = &device->info;
    DeviceLimits *limits = &info->limits;
    if (limits->copies == 1)
        return error_set(error, STATUS_BAD_INPUT,
                         "--copies 1 needs a single process; under MPI, take more ranks instead");
    if (!device_is_gpu(info)) info->memory_bytes /= ranks_standing(ranks).local_size;
    // The least of each, so that all choose the same schedules.
    double facts[] = {info->backend,
                      -(double)info->backend,
                      -limits->compute_units,
                      -limits->group_threads,
                      -limits->shared_bytes,
                      -(double)limits->cache_bytes,
                      -(double)limits->cache_share_bytes,
                      -(double)info->memory_bytes,
                      -(double)device->last_cache_bytes,
                      -(double)limits->kind};
    if (!ranks_greatest(ranks, facts, COUNT_OF(facts), error)) return false;
    limits->compute_units = (int)-facts[2];
    limits->group_threads = (int)-facts[3];
    limits->shared_bytes = (int)-facts[4];
    limits->cache_bytes = (int64_t)-facts[5];
    limits->cache_share_bytes = (int64_t)-facts[6];
    info->memory_bytes = (int64_t)-facts[7];
    device->last_cache_bytes = (int64_t)-facts[8];
    limits->kind = (TargetKind)-facts[9];
    limits->ranks = ranks_standing(ranks).size;
    limits->addressing.windows = true;
    return facts[0] == -facts[1] ||
           error_set(error, STATUS_SYSTEM,
                     "some ranks would run on %s and some on %s; name one with --backend",
                     backend_name((Backend)facts[0]), backend_name((Backend)-facts[1]));
}
