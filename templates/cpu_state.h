// Asking a CPU for its caches, and telling it whether to flush subnormals.
#pragma once
#include "templates/rule.h"

#if defined __x86_64__
typedef uint32_t sc_control;
#define SC_FLUSH_BITS 0x8040U
#define SC_GET_CONTROL(bits) __asm__ volatile("stmxcsr %0" : "=m"(bits))
#define SC_SET_CONTROL(bits) __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory")
#elif defined __aarch64__
typedef uint64_t sc_control;
#define SC_FLUSH_BITS 0x1000000U
#define SC_GET_CONTROL(bits) __asm__ volatile("mrs %0, fpcr" : "=r"(bits))
#define SC_SET_CONTROL(bits) __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory")
#else
typedef uint32_t sc_control;
#define SC_FLUSH_BITS 0U
#define SC_GET_CONTROL(bits) (bits) = 0
#define SC_SET_CONTROL(bits) (void)(bits)
#endif

// Sets the bits that make this thread flush subnormals, and gives them as they were.
SC_RULE sc_control sc_set_flushing(sc_control bits) {
    sc_control before = 0;
    SC_GET_CONTROL(before);
    const sc_control after = (before & ~(sc_control)SC_FLUSH_BITS) | bits;
    if (after != before) SC_SET_CONTROL(after);
    return before & SC_FLUSH_BITS;
}

// Whether this thread keeps the team's bits depends on the OpenMP library, so it gets its own afterwards.
SC_RULE void sc_set_team_flushing(sc_control team, sc_control own, __attribute__((unused)) int threads) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads) if (threads > 1)
#endif
    sc_set_flushing(team);
    sc_set_flushing(own);
}

typedef struct {
    int64_t own_bytes, last_bytes, sharers; // of one core; of the last cache, and the CPUs that share it
} sc_caches;

SC_RULE int sc_read_cache_fact(int index, const char *fact, char line[1024]) {
    snprintf(line, 1024, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, fact);
    FILE *file = fopen(line, "re");
    const int found = file && fgets(line, 1024, file);
    if (file) fclose(file);
    return found;
}

// A system that does not say gets usual sizes. The CPUs come as a list such as "0-7,64-71".
SC_RULE sc_caches sc_read_caches(void) {
    sc_caches caches = {512 << 10, 32 << 20, INT32_MAX};
    char line[1024], *at = line;
    for (int i = 0; sc_read_cache_fact(i, "size", line); i++) {
        caches.last_bytes = strtoll(line, NULL, 10) * 1024;
        if (sc_read_cache_fact(i, "level", line) && *line == '2') caches.own_bytes = caches.last_bytes;
        if (!sc_read_cache_fact(i, "shared_cpu_list", line)) continue;
        for (caches.sharers = 0, at = line; at == line || at[-1] == ','; at++) {
            const long first = strtol(at, &at, 10);
            caches.sharers += *at == '-' ? labs(strtol(at + 1, &at, 10) - first) + 1 : 1;
        }
    }
    return caches;
}

// The bytes of the last caches that so many threads run on.
SC_RULE int64_t sc_last_caches(sc_caches of, int64_t threads) {
    return of.last_bytes * ((threads - 1) / of.sharers + 1);
}
