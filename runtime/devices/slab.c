#include "runtime/devices/slab.h"

// Splits the box where it crosses a periodic seam, and cuts it to the launch's range.
static void run_box(const Wavefront *wavefront, const Launch *launch, const int64_t low[],
                    const int64_t high[], int axis, int32_t from[], int32_t to[]) {
    if (axis < 0) {
        ((HostKernel *)launch->function)(launch->parameters, from, to, 1);
        return;
    }
    int64_t cells = wavefront->cells[axis];
    int seams = wavefront->grid->periodic[axis] && (low[axis] < 0 || high[axis] > cells);
    for (int64_t shift = -seams * cells; shift <= seams * cells; shift += cells) {
        int64_t start = most(low[axis] + shift, launch->low[axis]),
                end = least(high[axis] + shift, launch->high[axis]);
        if (start >= end) continue;
        from[axis] = (int32_t)start;
        to[axis] = (int32_t)end;
        run_box(wavefront, launch, low, high, axis - 1, from, to);
    }
}

static void run_front(const Wavefront *wavefront, const Span spans[], int64_t front) {
    int march = wavefront->grid->dims - 1;
    for (int stage = 0; stage < wavefront->group->chain->stages.count; stage++) {
        const int *skew = wavefront->group->skews[stage];
        int64_t low[MAX_AXES], high[MAX_AXES];
        for (int axis = 0; axis < MAX_AXES; axis++) {
            low[axis] = spans[axis].low + spans[axis].low_lean * skew[axis];
            high[axis] = spans[axis].high + spans[axis].high_lean * skew[axis];
        }
        low[march] = most(low[march], front - skew[march]);
        high[march] = least(high[march], front - skew[march] + wavefront->group->code.tile[march]);
        int32_t from[MAX_AXES], to[MAX_AXES];
        if (low[march] < high[march])
            run_box(wavefront, &wavefront->stages[stage], low, high, MAX_AXES - 1, from, to);
    }
}

// On a periodic axis the first tile narrows from both sides, and the last one widens across the seam.
static Span tile_at(const Wavefront *wavefront, int axis, int64_t low) {
    int64_t cells = wavefront->cells[axis], high = low + wavefront->group->code.tile[axis];
    int periodic = wavefront->grid->periodic[axis];
    if (low == 0 && periodic) high = most(high, 2 * last_skew(wavefront, axis));
    if (low == 0 && high >= cells) return (Span){0, cells, 0, 0};
    return (Span){low, least(high, cells), low == 0 ? periodic : -1, high >= cells ? periodic : -1};
}

int64_t slab_run_tile(const Wavefront *wavefront, Span slab, int64_t low) {
    int march = wavefront->grid->dims - 1, across = march - 1;
    Span spans[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++) spans[axis] = (Span){0, wavefront->cells[axis], 0, 0};
    spans[march] = slab;
    if (across >= 0) spans[across] = tile_at(wavefront, across, low);
    int64_t end = slab.high + (slab.high_lean + 1) * last_skew(wavefront, march);
    for (int64_t front = slab.low; front < end; front += wavefront->group->code.tile[march])
        run_front(wavefront, spans, front);
    return across >= 0 ? spans[across].high : slab_width(wavefront);
}

void slab_run(const Wavefront *wavefront, Span slab) {
    for (int64_t low = 0; low < slab_width(wavefront);) low = slab_run_tile(wavefront, slab, low);
}
