#include "runtime/machine/cores.h"

#include "runtime/machine/cgroups.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

int cores_usable(void) {
    return (int)fmin(omp_get_num_procs(), ceil(cgroups_cores()));
}

int cores_default_threads(void) {
    bool is_chosen = getenv("OMP_NUM_THREADS") || omp_get_max_threads() != omp_get_num_procs();
    return is_chosen ? omp_get_max_threads() : cores_usable();
}

CoreBinding cores_unbind(void) {
    CoreBinding binding = {0};
    if (omp_get_proc_bind() == omp_proc_bind_false) return binding;
    int places = omp_get_num_places(), numbers[CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof binding.cores, &binding.cores) != 0) return binding;
    cpu_set_t all = binding.cores;
    for (int place = 0; place < places; place++) {
        int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE) continue;
        omp_get_place_proc_ids(place, numbers);
        for (int i = 0; i < count; i++) CPU_SET(numbers[i], &all);
    }
    binding.is_lifted = !CPU_EQUAL(&all, &binding.cores) && sched_setaffinity(0, sizeof all, &all) == 0;
    return binding;
}

void cores_bind_again(const CoreBinding *binding) {
    if (binding->is_lifted) sched_setaffinity(0, sizeof binding->cores, &binding->cores);
}
