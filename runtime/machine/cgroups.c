// Control groups form a tree of folders, and a group is bound by its own limits and by those of each group
// above it. /proc/self/cgroup gives this process's path in each tree, and /proc/self/mountinfo says which
// part of the tree is mounted where. Version 1 has a tree for each controller, and version 2 one for all.
#include "runtime/machine/cgroups.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Where a version keeps a limit.
typedef struct {
    const char *controller;     // "" for version 2
    const char *file, *divisor; // the second may be NULL
} LimitFiles;

// A file's first number, divided by its second if it has one. No limit is written as "max" or as -1.
static double read_ratio(const char *folder, const char *name) {
    char path[2 * PATH_MAX + 32], text[64] = "", *rest = NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool has_text = file && fgets(text, sizeof text, file);
    if (file) fclose(file);
    if (!has_text) return INFINITY;
    double first = (double)strtoll(text, &rest, 10), second = (double)strtoll(rest, NULL, 10);
    return first > 0 ? first / fmax(second, 1) : INFINITY;
}

static double read_limit(const char *folder, LimitFiles limit) {
    double divisor = limit.divisor ? read_ratio(folder, limit.divisor) : 1;
    return isfinite(divisor) ? read_ratio(folder, limit.file) / divisor : INFINITY;
}

static bool is_listed(const char *word, char *list) {
    for (const char *each; (each = strsep(&list, ","));)
        if (strcmp(each, word) == 0) return true;
    return false;
}

// A line is "NUMBER:CONTROLLERS:PATH". That of version 2 names no controller.
static bool find_own_path(const char *controller, char path[PATH_MAX]) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return false;
    bool found = false;
    for (char line[PATH_MAX]; !found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        found = rest && is_listed(controller, controllers);
        if (found) snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return found;
}

// In mountinfo, a space or a backslash in a path is a backslash and three octal digits.
static void unescape(char *path) {
    for (char *at = path; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

// A line is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS".
static double least_in_mount(char *line, const char *path, LimitFiles limit) {
    char *rest = strstr(line, " - "), *root = NULL;
    if (!rest) return INFINITY;
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    if (strcmp(type, *limit.controller ? "cgroup" : "cgroup2") != 0) return INFINITY;
    if (*limit.controller && !is_listed(limit.controller, strsep(&rest, "\n"))) return INFINITY;
    for (int word = 0; word < 4; word++) root = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!root || !mount_point) return INFINITY;
    unescape(root);
    unescape(mount_point);
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/')) return INFINITY;

    char folder[2 * PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s%s", PATH_MAX, mount_point, path + hidden);
    double least = read_limit(folder, limit);
    for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + strlen(mount_point);) {
        *slash = 0;
        least = fmin(least, read_limit(folder, limit));
    }
    return least;
}

static double least_limit(LimitFiles limit) {
    char path[PATH_MAX], *line = NULL;
    FILE *mounts = find_own_path(limit.controller, path) ? fopen("/proc/self/mountinfo", "re") : NULL;
    if (!mounts) return INFINITY;
    double least = INFINITY;
    for (size_t room = 0; getline(&line, &room, mounts) > 0;)
        least = fmin(least, least_in_mount(line, path, limit));
    free(line);
    fclose(mounts);
    return least;
}

double cgroups_memory_bytes(void) {
    return fmin(least_limit((LimitFiles){"memory", "memory.limit_in_bytes", NULL}),
                least_limit((LimitFiles){"", "memory.max", NULL}));
}

double cgroups_cores(void) {
    return fmin(least_limit((LimitFiles){"cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"}),
                least_limit((LimitFiles){"", "cpu.max", NULL}));
}
