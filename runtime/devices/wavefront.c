// Each thread takes a slab of the slowest axis that narrows from stage to stage, and so needs no other
// thread. The wedges that are left between slabs follow. Within either, tiles that lean back across the next
// axis are marched one after another, each stage its skew behind the first.
#include "runtime/devices/wavefront.h"

#include "core/layout.h"
#include "templates/turns.h"

#include <sched.h>
#include <stdatomic.h>

// A stage's part of an axis is from low + low_lean * skew to below high + high_lean * skew. On a periodic
// axis it may run past either end.
typedef struct {
    int64_t low, high;
    int low_lean, high_lean;
} Span;

static int64_t last_skew(const Wavefront *wavefront, int axis) {
    return wavefront->pass->stages.items[wavefront->pass->stages.count - 1].skew[axis];
}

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
    for (int stage = 0; stage < wavefront->pass->stages.count; stage++) {
        const int *skew = wavefront->pass->stages.items[stage].skew;
        int64_t low[MAX_AXES], high[MAX_AXES];
        for (int axis = 0; axis < MAX_AXES; axis++) {
            low[axis] = spans[axis].low + spans[axis].low_lean * skew[axis];
            high[axis] = spans[axis].high + spans[axis].high_lean * skew[axis];
        }
        low[march] = most(low[march], front - skew[march]);
        high[march] = least(high[march], front - skew[march] + wavefront->pass->code.tile[march]);
        int32_t from[MAX_AXES], to[MAX_AXES];
        if (low[march] < high[march])
            run_box(wavefront, &wavefront->stages[stage], low, high, MAX_AXES - 1, from, to);
    }
}

// On a periodic axis the first tile narrows from both sides, and the last one widens across the seam.
static Span tile_at(const Wavefront *wavefront, int axis, int64_t low) {
    int64_t cells = wavefront->cells[axis], high = low + wavefront->pass->code.tile[axis];
    int periodic = wavefront->grid->periodic[axis];
    if (low == 0 && periodic) high = most(high, 2 * last_skew(wavefront, axis));
    if (low == 0 && high >= cells) return (Span){0, cells, 0, 0};
    return (Span){low, least(high, cells), low == 0 ? periodic : -1, high >= cells ? periodic : -1};
}

static void run_slab(const Wavefront *wavefront, Span slab) {
    int march = wavefront->grid->dims - 1, across = march - 1;
    Span spans[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        spans[axis] = axis == march ? slab : (Span){0, wavefront->cells[axis], 0, 0};
    int64_t end = slab.high + (slab.high_lean + 1) * last_skew(wavefront, march), next_tile = 0;
    do {
        if (across >= 0) {
            spans[across] = tile_at(wavefront, across, next_tile);
            next_tile = spans[across].high;
        }
        for (int64_t front = slab.low; front < end; front += wavefront->pass->code.tile[march])
            run_front(wavefront, spans, front);
    } while (across >= 0 && next_tile < wavefront->cells[across]);
}

// Along x, cuts fall between cache lines.
static int64_t grain_of(const Wavefront *wavefront) {
    return wavefront->grid->dims == 1 ? 4 * ROW_MULTIPLE : 1;
}

static int64_t cut_at(const Wavefront *wavefront, int slab, int slabs) {
    int64_t cells = wavefront->cells[wavefront->grid->dims - 1], grain = grain_of(wavefront);
    return slab == slabs ? cells : cells / grain * slab / slabs * grain;
}

static void run_one_by_one(const Wavefront *wavefront, int threads) {
    for (const Launch *stage = wavefront->stages; stage < wavefront->stages + wavefront->pass->stages.count;
         stage++)
        if (stage->bytes > 0)
            ((HostKernel *)stage->function)(stage->parameters, stage->low, stage->high, threads);
}

// ---- One rank's part

static Span slab_of_part(const Wavefront *wavefront, int slab, int slabs) {
    const WavefrontPart *part = wavefront->part;
    int64_t rim = last_skew(wavefront, wavefront->grid->dims - 1), grain = grain_of(wavefront);
    int64_t low = part->low - part->has_neighbour[0] * rim, high = part->high + part->has_neighbour[1] * rim;
    int64_t grains = (high - low) / grain;
    return (Span){low + grains * slab / slabs * grain,
                  slab == slabs - 1 ? high : low + grains * (slab + 1) / slabs * grain,
                  slab > 0 || part->has_neighbour[0], -(slab < slabs - 1 || part->has_neighbour[1])};
}

// What is clear of the halos goes first, unless it is too thin to narrow. The ends then lean on it.
static void run_slab_of_part(const Wavefront *wavefront, Span slab, bool awaits, atomic_bool *arrived) {
    const WavefrontPart *part = wavefront->part;
    Span inner = {most(slab.low, part->inner_low), least(slab.high, part->inner_high), slab.low_lean,
                  slab.high_lean};
    bool is_whole = inner.low == slab.low && inner.high == slab.high;
    bool splits = is_whole || inner.high - inner.low >= 2 * last_skew(wavefront, wavefront->grid->dims - 1);
    if (splits) run_slab(wavefront, inner);
    if (awaits) {
        part->await(part->context);
        *arrived = true;
    }
    while (!is_whole && !*arrived) sched_yield();
    if (!splits) run_slab(wavefront, slab);
    if (splits && slab.low < inner.low) run_slab(wavefront, (Span){slab.low, inner.low, 1, 1});
    if (splits && inner.high < slab.high) run_slab(wavefront, (Span){inner.high, slab.high, -1, -1});
}

static void run_part(const Wavefront *wavefront, int threads, int64_t thinnest) {
    int slabs = (int)most(least(threads, (wavefront->part->high - wavefront->part->low) / thinnest), 1);
    atomic_bool arrived = false;
#pragma omp parallel num_threads(threads) if (slabs > 1)
    {
#pragma omp for schedule(static, 1)
        for (int slab = 0; slab < slabs; slab++)
            run_slab_of_part(wavefront, slab_of_part(wavefront, slab, slabs), slab == 0, &arrived);
#pragma omp for schedule(static, 1) nowait
        for (int slab = 1; slab < slabs; slab++) {
            int64_t cut = slab_of_part(wavefront, slab, slabs).low;
            run_slab(wavefront, (Span){cut, cut, -1, 1});
        }
    }
}

// ---- The whole grid

// More than one lets quick cores help slow ones, but each adds a wedge.
static int slabs_for_each(const Wavefront *wavefront, int threads, int64_t thinnest) {
    enum { MOST = 8, LEAST_BYTES = 2 << 20 };
    int64_t by_planes = wavefront->cells[wavefront->grid->dims - 1] / (3 * thinnest);
    return (int)most(least(least(by_planes, wavefront->stages[0].bytes / LEAST_BYTES) / threads, MOST), 1);
}

static void run_slabs(const Wavefront *wavefront, int threads, int slabs) {
    int periodic = wavefront->grid->periodic[wavefront->grid->dims - 1];
    sc_turn slab_turns[threads], wedge_turns[threads];
    sc_start_turns(slab_turns, threads);
    sc_start_turns(wedge_turns, threads);
#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(static, 1)
        for (int thread = 0; thread < threads; thread++)
            for (int slab, helped = 0;
                 (slab = sc_next_piece(slab_turns, threads, slabs, thread, &helped)) >= 0;)
                run_slab(wavefront, (Span){cut_at(wavefront, slab, slabs), cut_at(wavefront, slab + 1, slabs),
                                           slab > 0 || periodic, -(slab < slabs - 1 || periodic)});
#pragma omp for schedule(static, 1) nowait
        for (int thread = 0; thread < threads; thread++)
            for (int slab, helped = 0;
                 (slab = sc_next_piece(wedge_turns, threads, slabs, thread, &helped)) >= 0;) {
                int64_t cut = cut_at(wavefront, slab, slabs);
                if (slab > 0 || periodic) run_slab(wavefront, (Span){cut, cut, -1, 1});
            }
    }
}

void wavefront_run(const Wavefront *wavefront, int threads) {
    int march = wavefront->grid->dims - 1, periodic = wavefront->grid->periodic[march];
    int64_t thinnest = round_up(most(2 * last_skew(wavefront, march), 1), grain_of(wavefront));
    if (wavefront->part) {
        run_part(wavefront, threads, thinnest);
        return;
    }
    int slabs = (int)least(threads, wavefront->cells[march] / thinnest);
    if (slabs == 0) { // the grid is thinner than the skew
        run_one_by_one(wavefront, threads);
        return;
    }
    if (slabs == 1) { // even a parallel region of one thread makes a system call
        run_slab(wavefront, (Span){0, wavefront->cells[march], periodic, -periodic});
        if (periodic) run_slab(wavefront, (Span){0, 0, -1, 1});
        return;
    }
    run_slabs(wavefront, threads, slabs * slabs_for_each(wavefront, threads, thinnest));
}
