// A unit test is a program: it reports each failed check and ends with `return check_status();`.
#pragma once

#include <stdio.h>

static int checks_made, checks_failed;

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)

static inline int check_that(int holds, const char *condition, const char *file, int line) {
    checks_made++;
    if (!holds) {
        checks_failed++;
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    }
    return holds;
}

static inline int check_status(void) {
    return checks_failed > 0 || checks_made == 0;
}
