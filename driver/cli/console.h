// Standard error: notes, and a progress line that is redrawn on a terminal and is rare and plain in a log.
#pragma once

#include "core/error.h"

typedef struct {
    bool quiet, is_terminal;
    bool line_is_open;   // a progress line is on the screen, with the cursor at its end
    double last_shown;   // by the monotonic clock
    double log_interval; // seconds until the next line in a log; it grows
} Console;

Console console_open(bool quiet);
void console_note(Console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_progress(Console *console, const char *format, ...) PRINTF_LIKE(2, 3);
// Shows, on a terminal alone, what a wait without progress is for. The next progress comes a full interval
// later.
void console_phase(Console *console, const char *phase);
// Removes the progress line, to make way for other output.
void console_clear(Console *console);
