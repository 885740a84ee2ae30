#include "core/base/own_folder.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

bool own_folder(char folder[PATH_MAX]) {
    static const char program[] = "/proc/self/exe";
    Dl_info own;
    bool is_library = dladdr(program, &own) && strstr(own.dli_fname, ".so");
    if (!realpath(is_library ? own.dli_fname : program, folder)) return false;
    *strrchr(folder, '/') = 0;
    return true;
}
