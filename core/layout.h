// How an array lies in memory, the same on every back end: x fastest, rows padded, no ghost cells.
#pragma once

#include "core/program.h"

enum {
    ROW_MULTIPLE = 16,       // elements; every row of an array that has the x axis starts at a multiple
    HOST_ALIGNMENT = 64,     // bytes, of a host array's first element
    HOST_MARGIN_BYTES = 512, // readable before and after a host array, since vector loads may overhang
};

// Padding holds anything, and kernels may write it.
typedef struct {
    int64_t cells[MAX_AXES];  // 1 along an axis that the array lacks
    int64_t stride[MAX_AXES]; // in elements
    int64_t elements;         // with padding
} Layout;

int64_t level_cells(const Program *program, const int64_t grid[MAX_AXES], int level, int axis);
// Arrays of the same level and axes have the same layout, whatever their storage.
Layout layout_of(const Program *program, const int64_t grid[MAX_AXES], int array);
