// Searching arrays for NaNs and infinities where they lie, on any device.
#pragma once

#include "runtime/devices/interface.h"

// The elements of an array from `first` up to `end`, of which padding does not count.
typedef struct {
    const Buffer *buffer;
    Storage storage; // not a truth
    Layout layout;
    int64_t first, end;
} Search;

// The box round the cells found, as the greatest INT32_MAX - index and index + 1. Zeros if there are none.
typedef struct {
    int32_t below[MAX_AXES], above[MAX_AXES];
} Marks;

typedef struct Finder Finder;

// `*finder` starts as NULL, and keeps a GPU's kernel from one call to the next. Only the marks leave it.
bool non_finite_find(Device *device, Finder **finder, const Search *searches, int count, Marks *marks,
                     Error *error);
void non_finite_forget(Device *device, Finder *finder); // accepts NULL
