// Combining a reduction's partial results in an order that no device or schedule changes.
#include "runtime/devices/reduce.h"

Pieces reduction_pieces(int dims, const int32_t low[MAX_AXES], const int32_t high[MAX_AXES]) {
    const int64_t size[] = {PIECE_CELLS, dims == 3 ? PIECE_ROWS : 1, 1};
    return sc_pieces_of(size, low, high);
}

void reduce_into_slots(const Kernel *kernel, double *partials, const Pieces *pieces, double *slots) {
    VEC_EACH (reduction, kernel->reductions)
        slots[reduction->target] =
            sc_reduce_partials(reduction->kind, partials++, kernel->reductions.count, pieces);
}
