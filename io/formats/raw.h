// Cells as binary numbers in the host's byte order, as .npy and .vti hold them.
#pragma once

#include "io/formats/write_request.h"

// Writes each cell, x fastest: all the items' components, then `zeros` more. `storage` is not f16.
void raw_write_cells(FILE *stream, const Geometry *geometry, const ItemView *items, int item_count, int zeros,
                     Storage storage);
// Writes the cells of some of a request's items, which several processes may have between them.
void raw_write_items(FILE *stream, const WriteRequest *request, const ItemView *items, int item_count,
                     int zeros, Storage storage);
