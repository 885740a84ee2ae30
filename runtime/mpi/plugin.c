#include "runtime/mpi/plugin.h"

#include "core/base/arena.h"
#include "core/base/own_folder.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char OPEN_MPI[] = "openmpi", MPICH[] = "mpich";

static int number_in(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text ? (int)strtol(text, NULL, 10) : 0;
}

Launched launched_as(void) {
    static const struct {
        const char *sign, *rank, *size, *mpi;
    } launchers[] = {
        {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", OPEN_MPI},
        {"PMI_SIZE", "PMI_RANK", "PMI_SIZE", MPICH},
        {"PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", OPEN_MPI},
        {"PALS_RANKID", "PALS_RANKID", NULL, MPICH},
        {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", MPICH},
    };
    const char *choice = getenv("STENCILC_MPI");
    bool is_off = choice && strcmp(choice, "off") == 0;
    for (int i = 0; !is_off && i < COUNT_OF(launchers); i++)
        if (getenv(launchers[i].sign))
            return (Launched){number_in(launchers[i].rank), number_in(launchers[i].size), launchers[i].mpi};
    return (Launched){.size = 1};
}

static bool is_loaded(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) dlclose(handle);
    return handle;
}

// A Python module's MPI is not among the global symbols.
const char *loaded_mpi(void) {
    if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") || is_loaded("libmpi.so.40")) return OPEN_MPI;
    return dlsym(RTLD_DEFAULT, "MPI_Init") || is_loaded("libmpich.so.12") || is_loaded("libmpi.so.12") ? MPICH
                                                                                                       : NULL;
}

// Beside this code, in the lib/ beside its bin/, or on the library path. `path` is left naming the last.
static bool find_plugin(const char *mpi, char *path, size_t size) {
    static const char *const places[] = {"", "/../lib"};
    char folder[PATH_MAX];
    for (int i = 0; i < COUNT_OF(places) && own_folder(folder); i++) {
        snprintf(path, size, "%s%s/libstencil_%s.so", folder, places[i], mpi);
        if (access(path, F_OK) == 0) return true;
    }
    snprintf(path, size, "libstencil_%s.so", mpi);
    return dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

static const Transport *load_plugin(const char *path, Error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL); // an MPI's own plug-ins need its symbols
    const Transport *transport = library ? dlsym(library, "stencil_transport") : NULL;
    if (transport && transport->version == TRANSPORT_VERSION) return transport;
    error_set(error, STATUS_SYSTEM, "cannot load the MPI plug-in %s: %s", path,
              transport ? "it is from another version of stencilc" : dlerror());
    return NULL;
}

const Transport *plugin_open(const char *mpi, bool any, Error *error) {
    const char *choice = getenv("STENCILC_MPI");
    if (choice && strchr(choice, '/')) return load_plugin(choice, error);
    if (choice && (strcmp(choice, OPEN_MPI) == 0 || strcmp(choice, MPICH) == 0)) mpi = choice, any = false;
    char path[PATH_MAX + 64];
    if (find_plugin(mpi, path, sizeof path) ||
        (any && find_plugin(strcmp(mpi, MPICH) == 0 ? OPEN_MPI : MPICH, path, sizeof path)))
        return load_plugin(path, error);
    error_set(
        error, STATUS_SYSTEM,
        "this is one of several ranks, but stencilc was built without MPI (there is no libstencil_%s.so); "
        "install MPI with `make deps`, and run `make` again",
        mpi);
    return NULL;
}
