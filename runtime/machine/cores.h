// How many cores this process can keep busy, and which of them its threads may run on.
#pragma once

#include <sched.h>
#include <stdbool.h>

// Those that it may run on, or its CPU quota rounded up if that is less.
int cores_usable(void);
// OpenMP's default, held to the quota unless the user or the program has chosen it.
int cores_default_threads(void);

// With OMP_PROC_BIND, OpenMP binds the calling thread to one place, and every thread or process that is then
// started inherits that: a driver's workers, compilers, and the team of another OpenMP runtime. Whatever may
// start any goes between these two calls, where the calling thread has all of OpenMP's places.
typedef struct {
    cpu_set_t cores;
    bool is_lifted;
} CoreBinding;

CoreBinding cores_unbind(void);
void cores_bind_again(const CoreBinding *binding);
