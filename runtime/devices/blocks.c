#include "runtime/devices/blocks.h"

#include "core/layout.h"

#include <omp.h>

// A thread's room holds its rings, then its own copy of the parameters.
static int64_t room_bytes(const KernelCode *code) {
    return round_up(code->shared_bytes + code->parameters.count * (int64_t)sizeof(Word), HOST_ALIGNMENT);
}

bool blocks_bind(Device *device, Launch *launch, Error *error) {
    return device_allocate(device, device->info.threads * room_bytes(launch->code), "a fused pass",
                           &launch->rings, error);
}

static const Word *own_parameters(const Launch *launch, int thread) {
    const KernelCode *code = launch->code;
    char *rings = (char *)launch->rings.handle + thread * room_bytes(code);
    Word *words = (Word *)(rings + code->shared_bytes);
    for (int i = 0; i < code->parameters.count; i++)
        words[i] = code->parameters.items[i].kind == PARAMETER_RINGS ? (Word){.pointer = rings}
                                                                     : launch->parameters[i];
    return words;
}

void blocks_run(const Launch *launch, int threads) {
    const int *tile = launch->code->tile;
    const int32_t *cells = launch->high;
    int64_t across = ceil_div(cells[1], tile[1]),
            blocks = across * ceil_div(cells[2] - launch->low[2], tile[2]);
#pragma omp parallel num_threads(threads)
    {
        const Word *words = own_parameters(launch, omp_get_thread_num());
#pragma omp for schedule(static) nowait
        for (int64_t block = 0; block < blocks; block++) {
            int64_t y = block % across * tile[1], z = launch->low[2] + block / across * tile[2];
            int32_t low[MAX_AXES] = {0, (int32_t)y, (int32_t)z};
            int32_t high[MAX_AXES] = {cells[0], (int32_t)least(y + tile[1], cells[1]),
                                      (int32_t)least(z + tile[2], cells[2])};
            ((HostKernel *)launch->function)(words, low, high, 1);
        }
    }
}
