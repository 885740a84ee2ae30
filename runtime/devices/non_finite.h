// Searching arrays for NaNs and infinities where they lie, on any device.
#pragma once

#include "runtime/devices/interface.h"

// The elements of an array from `first` up to `end`, of which padding does not count.
typedef struct {
    const Buffer *buffer;
    Storage storage; // not a truth
    Layout layout;
    int64_t first, end;
    bool only_nans;
} Search;

// The box round the cells found, as the greatest INT32_MAX - index and index + 1. Zeros if there are none.
typedef struct {
    int32_t below[MAX_AXES], above[MAX_AXES];
} Marks;

// Only the marks, one for each search, leave the device.
bool non_finite_find(Device *device, const Search *searches, int count, Marks *marks, Error *error);
