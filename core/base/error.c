#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(Error *error, Status status, const char *format, ...) {
    char message[sizeof error->message]; // an argument may be the message being replaced
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
    error->status = status;
    error->located = false;
    return false;
}

bool error_out_of_memory(Error *error) {
    return error_set(error, STATUS_SYSTEM, "out of memory");
}
