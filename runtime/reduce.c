// Combining a reduction's partial results in an order that no device or schedule changes.
#include "runtime/reduce.h"

#include <math.h>

Pieces pieces_of_size(const int64_t size[MAX_AXES], const int32_t low[MAX_AXES],
                      const int32_t high[MAX_AXES]) {
    Pieces pieces;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        pieces.size[axis] = size[axis];
        pieces.first[axis] = low[axis] / size[axis];
        pieces.count[axis] = (high[axis] - 1) / size[axis] + 1 - pieces.first[axis];
    }
    return pieces;
}

Pieces reduction_pieces(int dims, const int32_t low[MAX_AXES], const int32_t high[MAX_AXES]) {
    const int64_t size[] = {PIECE_CELLS, dims == 3 ? PIECE_ROWS : 1, 1};
    return pieces_of_size(size, low, high);
}

int64_t pieces_total(const Pieces *pieces) {
    return pieces->count[0] * pieces->count[1] * pieces->count[2];
}

double reduce_identity(ReduceKind kind) {
    return kind == REDUCE_SUM ? 0 : kind == REDUCE_MIN ? INFINITY : -INFINITY;
}

// Leaves the result in values[0]. A piece whose partner is outside the range moves up as it is.
static void reduce_line(ReduceKind kind, double *values, int64_t stride, int64_t first, int64_t count) {
    for (; count > 1; first /= 2) {
        int64_t made = first % 2, next = made;
        for (; next + 1 < count; next += 2)
            values[made++ * stride] = reduce_pair(kind, values[next * stride], values[(next + 1) * stride]);
        if (next < count) values[made++ * stride] = values[next * stride];
        count = made;
    }
}

double reduce_partials(ReduceKind kind, double *partials, int64_t stride, const Pieces *pieces) {
    int64_t lines = pieces_total(pieces);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int64_t count = pieces->count[axis];
        lines /= count;
        for (int64_t line = 0; line < lines; line++)
            reduce_line(kind, partials + line * count * stride, stride, pieces->first[axis], count);
        stride *= count;
    }
    return partials[0];
}

void reduce_into_slots(const Kernel *kernel, double *partials, const Pieces *pieces, double *slots) {
    VEC_EACH (reduction, kernel->reductions)
        slots[reduction->target] =
            reduce_partials(reduction->kind, partials++, kernel->reductions.count, pieces);
}
