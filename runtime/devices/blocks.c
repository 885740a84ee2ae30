#include "runtime/devices/blocks.h"

#include "core/layout.h"
#include "templates/turns.h"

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

static int64_t blocks_across(const Launch *launch) {
    return ceil_div(launch->high[1], launch->code->tile[1]);
}

static void run_block(const Launch *launch, const Word *words, int block) {
    const int *tile = launch->code->tile;
    const int32_t *cells = launch->high;
    int64_t y = block % blocks_across(launch) * tile[1],
            z = launch->low[2] + block / blocks_across(launch) * tile[2];
    int32_t low[MAX_AXES] = {0, (int32_t)y, (int32_t)z};
    int32_t high[MAX_AXES] = {cells[0], (int32_t)least(y + tile[1], cells[1]),
                              (int32_t)least(z + tile[2], cells[2])};
    ((HostKernel *)launch->function)(words, low, high, 1);
}

void blocks_run(const Launch *launch, int threads) {
    int blocks =
        (int)(blocks_across(launch) * ceil_div(launch->high[2] - launch->low[2], launch->code->tile[2]));
    sc_turn turns[threads];
    sc_start_turns(turns, threads);
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (int thread = 0; thread < threads; thread++) {
        const Word *words = own_parameters(launch, thread);
        for (int block, helped = 0; (block = sc_next_piece(turns, threads, blocks, thread, &helped)) >= 0;)
            run_block(launch, words, block);
    }
}
