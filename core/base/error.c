#include "core/base/error.h"

#include <string.h>

bool error_set(Error *error, Status status, const char *format, ...) {
    FORMAT_TEXT(message, sizeof error->message, format); // an argument may be the message being replaced
    memcpy(error->message, message, strlen(message) + 1);
    error->status = status;
    error->located = false;
    return false;
}

bool error_out_of_memory(Error *error) {
    return error_set(error, STATUS_SYSTEM, "out of memory");
}
