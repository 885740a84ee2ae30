// What the GPU back ends share: finding a driver's functions, and noticing a fork.
#include "runtime/devices/interface.h"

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
