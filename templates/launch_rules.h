// The rules of a launch: how scalars become its box and arguments, and how its range is cut up.
#pragma once
#include "templates/rule.h"

// NaN gives `low`.
SC_RULE double sc_clamped(double a, double low, double high) { return a > low ? (a < high ? a : high) : low; }

// Whether it is a whole number but for rounding, and fits in 64 bits.
SC_RULE int sc_is_whole(double a) {
    return fabs(a) < 9223372036854775808.0 && fabs(a - rint(a)) <= 1e-9 * fmax(1, fabs(a));
}

SC_RULE int sc_is_index(double a, int count) { return sc_is_whole(a) && rint(a) >= 0 && rint(a) < count; }

SC_RULE int32_t sc_int_argument(double a) { return (int32_t)sc_clamped(a, INT32_MIN, INT32_MAX); }

SC_RULE int64_t sc_seed_argument(double a) {
    return (int64_t)sc_clamped(a, -9223372036854775808.0, 9223372036854774784.0);
}

// Narrows the whole of an axis, from 0 to `*high`, to a box. A NaN at either end leaves no cells.
SC_RULE void sc_cut_to_box(int32_t *low, int32_t *high, double box_low, double box_high) {
    *low = (int32_t)sc_clamped(box_low, 0, *high);
    *high = box_low != box_low ? 0 : (int32_t)sc_clamped(box_high, 0, *high);
}

// The grid is cut into equal pieces, such as a GPU's tiles. These are the ones that a range touches.
typedef struct {
    int64_t size[3];  // in cells
    int64_t first[3]; // counted in the whole grid
    int64_t count[3];
} sc_pieces;

// The range must not be empty.
SC_RULE sc_pieces sc_pieces_of(const int64_t size[3], const int32_t low[3], const int32_t high[3]) {
    sc_pieces pieces;
    for (int axis = 0; axis < 3; axis++) {
        pieces.size[axis] = size[axis];
        pieces.first[axis] = low[axis] / size[axis];
        pieces.count[axis] = (high[axis] - 1) / size[axis] + 1 - pieces.first[axis];
    }
    return pieces;
}

SC_RULE int64_t sc_pieces_total(const sc_pieces *all) {
    return all->count[0] * all->count[1] * all->count[2];
}

// A GPU takes only so many groups at once, so a launch is made in parts. This gives the first tile and the
// counts of groups of one part, or 0 if there is no such part. Some devices count x's threads in 32 bits.
SC_RULE int sc_part_of_launch(const sc_pieces *tiles, int threads, int64_t part, int64_t first[3],
                              int64_t groups[3]) {
    const int64_t most[3] = {INT32_MAX / threads, 65535, 65535};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t parts = (tiles->count[axis] - 1) / most[axis] + 1, done = part % parts * most[axis];
        first[axis] = tiles->first[axis] + done;
        groups[axis] = tiles->count[axis] - done < most[axis] ? tiles->count[axis] - done : most[axis];
        part /= parts;
    }
    return part == 0;
}
