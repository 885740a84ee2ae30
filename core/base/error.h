// Errors are values: a function that can fail returns false or NULL and fills in an Error.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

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
