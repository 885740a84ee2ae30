// What the GPU back ends share: finding a driver's functions, and keeping launches within its limits.
#include "runtime/devices/interface.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

enum { MOST_GROUPS_ALONG_Y_OR_Z = 65535 };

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
    // Some OpenCL devices count the threads along x in 32 bits.
    const int64_t most[] = {INT32_MAX / code->group[0], MOST_GROUPS_ALONG_Y_OR_Z, MOST_GROUPS_ALONG_Y_OR_Z};
    int64_t begin[MAX_AXES], end[MAX_AXES], first[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++) {
        begin[axis] = launch->low[axis] / code->tile[axis];
        end[axis] = (launch->high[axis] - 1) / code->tile[axis] + 1;
    }
    for (first[2] = begin[2]; first[2] < end[2]; first[2] += most[2])
        for (first[1] = begin[1]; first[1] < end[1]; first[1] += most[1])
            for (first[0] = begin[0]; first[0] < end[0]; first[0] += most[0]) {
                int64_t groups[MAX_AXES];
                for (int axis = 0; axis < MAX_AXES; axis++)
                    groups[axis] = MIN(end[axis] - first[axis], most[axis]);
                set_first_tiles(launch, first);
                if (!launch_part(device, launch, groups, error)) return false;
            }
    return true;
}
