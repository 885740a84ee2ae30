// What the GPU back ends share: finding a driver's functions, and keeping launches within its limits.
#include "runtime/devices/interface.h"
#include "templates/launch_rules.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

bool driver_find_symbols(void *library, const char *title, const DriverSymbol *symbols, void *table,
                         Error *error) {
    for (const DriverSymbol *symbol = symbols; symbol->name; symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function)
            return error_set(error, STATUS_SYSTEM, "%s is too old: it lacks %s", title, symbol->name);
        memcpy((char *)table + symbol->offset, &function, sizeof function);
    }
    return true;
}

bool driver_claim(_Atomic pid_t *starter, const char *title, Error *error) {
    if (*starter == 0) *starter = getpid();
    return *starter == getpid() ||
           error_set(error, STATUS_SYSTEM,
                     "%s was started before this process was forked, and does not work here; start processes "
                     "afresh, as multiprocessing's \"spawn\" does",
                     title);
}

static void set_first_tiles(Launch *launch, const int64_t first[MAX_AXES]) {
    for (int i = 0; i < launch->code->parameters.count; i++) {
        const KernelParameter *parameter = &launch->code->parameters.items[i];
        if (parameter->kind == PARAMETER_FIRST_TILE) launch->parameters[i].i32 = first[parameter->axis];
    }
}

bool launch_in_parts(Device *device, Launch *launch, LaunchPart *launch_part, Error *error) {
    const KernelCode *code = launch->code;
    const int64_t tile[] = {code->tile[0], code->tile[1], code->tile[2]};
    const sc_pieces tiles = sc_pieces_of(tile, launch->low, launch->high);
    int64_t first[MAX_AXES], groups[MAX_AXES];
    for (int64_t part = 0; sc_part_of_launch(&tiles, code->group[0], part, first, groups); part++) {
        set_first_tiles(launch, first);
        if (!launch_part(device, launch, groups, error)) return false;
    }
    return true;
}
