// Errors are values: a function that can fail returns false or NULL and fills in an Error.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

// In such a function, this declares `text` and prints the arguments into it, cut to so many bytes.
#define FORMAT_TEXT(text, bytes, format)                                                                     \
    char text[bytes];                                                                                        \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    vsnprintf(text, sizeof(text), format, arguments);                                                        \
    va_end(arguments)

// The command's exit statuses.
typedef enum {
    STATUS_OK = 0,
    STATUS_WRONG_RESULT = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_SYSTEM = 3,
} Status;

// The message has a fixed size so that running out of memory can be reported too.
typedef struct {
    Status status;
    bool located;        // the message starts with file:line:column, and is printed as it is
    char message[16384]; // no final newline
} Error;

// Always returns false, for `return error_set(...)`.
bool error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
bool error_out_of_memory(Error *error);
