// Standard error: notes, and a progress line that is redrawn on a terminal and is rare and plain in a log.
#pragma once

#include "core/base/error.h"

typedef struct {
    bool quiet, is_terminal;
    bool line_is_open;   // a progress line is on the screen, with the cursor at its end
    int rows_above;      // the lines above it that go when it does
    double last_shown;   // by the monotonic clock
    double log_interval; // seconds until the next line in a log; it grows
} Console;

typedef struct {
    int columns, rows;
} TerminalSize;

TerminalSize terminal_size(void); // 80 by 24 if it is not known

Console console_open(bool quiet);
void console_note(Console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_progress(Console *console, const char *format, ...) PRINTF_LIKE(2, 3);
// Shows, on a terminal alone, what a wait without progress is for. The next progress comes a full interval
// later.
void console_phase(Console *console, const char *phase);
// Puts whole lines above the progress line, in place of those that were there.
void console_draw_above(Console *console, const char *lines, int rows);
// Removes the progress line and those, to make way for other output.
void console_clear(Console *console);
