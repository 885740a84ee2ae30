// `run --watch`: the latest picture, drawn on standard error above the progress line.
#pragma once

#include "driver/cli/console.h"
#include "runtime/simulation.h"

// It starts as {console}.
typedef struct {
    Console *console;
    char *text; // the picture as the terminal takes it; NULL before the first
    int rows;
    bool is_new;
    double drawn_at;
} Watch;

// Fails if the program draws no picture.
bool watch_check(const Program *program, Error *error);
void watch_take(Watch *watch, struct Picture *picture);
// Draws it if it is new or was wiped, but not too often, and only on a terminal.
void watch_refresh(Watch *watch);
// Leaves the last picture standing, also in a log.
void watch_close(Watch *watch);
