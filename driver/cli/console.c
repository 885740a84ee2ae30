// Standard error: notes and the progress line.
#include "driver/cli/console.h"

#include "core/base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double REDRAW_SECONDS = 0.09, FIRST_LOG_SECONDS = 2, LONGEST_LOG_SECONDS = 60;

Console console_open(bool quiet) {
    const char *terminal = getenv("TERM");
    return (Console){.quiet = quiet,
                     .is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                     .last_shown = clock_seconds(),
                     .log_interval = FIRST_LOG_SECONDS};
}

void console_clear(Console *console) {
    if (console->line_is_open) fputs("\r\033[K", stderr);
    if (console->rows_above) fprintf(stderr, "\r\033[%dA\033[J", console->rows_above);
    console->line_is_open = false;
    console->rows_above = 0;
}

void console_draw_above(Console *console, const char *lines, int rows) {
    if (rows == console->rows_above)
        fprintf(stderr, "\r\033[%dA", rows); // drawing over the old lines does not flicker
    else
        console_clear(console);
    fputs(lines, stderr);
    console->rows_above = rows;
}

void console_note(Console *console, const char *format, ...) {
    if (console->quiet) return;
    console_clear(console);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

TerminalSize terminal_size(void) {
    struct winsize size;
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0;
    return (TerminalSize){is_known && size.ws_col ? size.ws_col : 80,
                          is_known && size.ws_row ? size.ws_row : 24};
}

static void redraw(Console *console, const char *line) {
    fprintf(stderr, "\r%.*s\033[K", terminal_size().columns - 1, line); // a wrapped line could not be redrawn
    console->line_is_open = true;
}

void console_phase(Console *console, const char *phase) {
    console->last_shown = clock_seconds();
    if (console->is_terminal && !console->quiet) redraw(console, phase);
}

void console_progress(Console *console, const char *format, ...) {
    double now = clock_seconds();
    double interval = console->is_terminal ? REDRAW_SECONDS : console->log_interval;
    if (console->quiet || now - console->last_shown < interval) return;
    console->last_shown = now;

    FORMAT_TEXT(line, 256, format);
    if (console->is_terminal) {
        redraw(console, line);
    } else {
        fprintf(stderr, "%s\n", line);
        console->log_interval = fmin(2 * interval, LONGEST_LOG_SECONDS);
    }
}
