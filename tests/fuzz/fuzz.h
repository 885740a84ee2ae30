// What the libFuzzer targets share. Each may refuse its input, but only as bad input and with a message.
#pragma once

#include "io/formats/file_array.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length);

static inline void require(bool holds, const Error *error) {
    if (holds) return;
    fprintf(stderr, "finding: status %d: %s\n", error->status, error->message);
    abort();
}

static inline void require_fair_ending(bool succeeded, const Error *error) {
    require(succeeded || (error->status == STATUS_BAD_INPUT && error->message[0]), error);
}

// Reads every element that the array claims to have, and frees it.
static inline void finish_array(bool parsed, FileArray *array, const Error *error) {
    require_fair_ending(parsed, error);
    int64_t count = parsed;
    for (int i = 0; i < array->shape.rank && parsed; i++) count *= array->shape.extent[i];
    for (int64_t i = 0; i < count; i++) file_array_get(array, i);
    free(array->owned);
}
