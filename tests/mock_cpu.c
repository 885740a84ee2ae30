// Preloaded, it has the processor's description read from the file that MOCK_CPUINFO names,
// and makes time pass faster, so that a short run counts as a long one.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HASTE = 100, NANOSECONDS = 1000000000 };

FILE *fopen(const char *restrict filename, const char *restrict modes) {
    FILE *(*real)(const char *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    return real(strcmp(filename, "/proc/cpuinfo") == 0 ? getenv("MOCK_CPUINFO") : filename, modes);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int (*real)(clockid_t, struct timespec *);
    *(void **)&real = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real(clock_id, tp);
    if (status != 0 || clock_id != CLOCK_MONOTONIC) return status;
    long long fraction = (long long)tp->tv_nsec * HASTE;
    *tp = (struct timespec){tp->tv_sec * HASTE + fraction / NANOSECONDS, fraction % NANOSECONDS};
    return 0;
}
