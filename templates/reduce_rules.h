// The order in which the partial results of a reduction are combined, so that its bits depend on no device,
// schedule or count of ranks.
//
// A kernel leaves one *partial* for each piece of the grid that its range touches. They are combined along x,
// then y, then z, each time in the binary tree that pairs the pieces 2i and 2i + 1. The invariant is that i
// counts in the whole grid and not in the range, so any aligned subtree can be combined elsewhere, and first.
// A piece whose partner lies outside the range moves up as it is. For example, the pieces 3 to 6 give
// 3 + ((4 + 5) + 6).
#pragma once
#include "templates/launch_rules.h"

enum { SC_SUM, SC_MIN, SC_MAX };

// The result of no cells.
SC_RULE double sc_reduce_identity(int kind) {
    return kind == SC_SUM ? 0 : kind == SC_MIN ? HUGE_VAL : -HUGE_VAL;
}

// A NaN passes through a minimum and a maximum.
SC_RULE double sc_reduce_pair(int kind, double a, double b) {
    if (kind == SC_SUM) return a + b;
    return a != a || (kind == SC_MIN ? a < b : a > b) ? a : b;
}

// Pairs the pieces 2i and 2i + 1 of the whole grid until only values[0] is left.
SC_RULE void sc_reduce_line(int kind, double *values, int64_t stride, int64_t first, int64_t count) {
    for (; count > 1; first /= 2) {
        int64_t made = first % 2, next = made;
        for (; next + 1 < count; next += 2)
            values[made++ * stride] =
                sc_reduce_pair(kind, values[next * stride], values[(next + 1) * stride]);
        if (next < count) values[made++ * stride] = values[next * stride];
        count = made;
    }
}

// Combines partials[piece * stride] along x, then y, then z, and overwrites them.
SC_RULE double sc_reduce_partials(int kind, double *partials, int64_t stride, const sc_pieces *pieces) {
    int64_t lines = sc_pieces_total(pieces);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t count = pieces->count[axis];
        lines /= count;
        for (int64_t line = 0; line < lines; line++)
            sc_reduce_line(kind, partials + line * count * stride, stride, pieces->first[axis], count);
        stride *= count;
    }
    return partials[0];
}
