#include "runtime/codes.h"

#include "runtime/state.h"

typedef struct {
    Simulation *simulation;
    const ProgramCode *const *codes;
    int count;
    int routine; // whose kernels are wanted, or -1
} Change;

// The modules stay loaded.
static bool take_codes(void *context) {
    const Change *change = context;
    Simulation *simulation = change->simulation;
    Device *device = simulation->device;
    for (int c = 0; c < change->count; c++) {
        for (int i = 0; i < simulation->launcher_count; i++)
            if (simulation->launchers[i].launch.function)
                device->ops->unbind(device, &simulation->launchers[i].launch);
        simulation->launcher_count = 0;
        const ProgramCode *code = simulation->code = change->codes[c];
        int count = simulation->program->kernels.count + code->passes.count;
        simulation->launchers = ARENA_NEW(&simulation->arena, Launcher, count);
        simulation->launcher_count = count;
        fused_set_up(simulation);
        if (change->routine >= 0) kernels_want(simulation, change->routine);
    }
    return true;
}

void simulation_offer_codes(Simulation *simulation, int routine, const ProgramCode *const *codes, int count) {
    kernels_unload(simulation);
    simulation->modules.count = simulation->launcher_count = 0;
    Error later;
    if (count > 0 &&
        arena_protect(&simulation->arena, take_codes, &(Change){simulation, codes, count, routine}, &later))
        kernels_build(simulation, &later);
}

bool simulation_use_code(Simulation *simulation, const ProgramCode *code, Error *error) {
    // A module that failed to build would fail every code.
    int built = 0;
    VEC_EACH (module, simulation->modules)
        if (module->handle) simulation->modules.items[built++] = *module;
    simulation->modules.count = built;
    return arena_protect(&simulation->arena, take_codes, &(Change){simulation, &code, 1, -1}, error);
}
