// A wavefront does several steps while their cells are in cache, in place, and with no barrier.
//
// A *front* marches along the slowest axis, and each stage stays its *skew* behind it: far enough that all it
// reads has been worked out, and that nobody still needs what it overwrites. Each thread takes a *slab* of
// that axis which narrows by the skew from stage to stage, and so needs no other thread. The *wedges* that
// are left between slabs follow. Across the next axis both go in *tiles*, one after another, which lean back
// by the skew. With skews of 0, 1 and 2, the slabs a and b and the wedge w share twelve planes like this:
//
//     stage 1   a a a a a a b b b b b b
//     stage 2   a a a a a w w b b b b b
//     stage 3   a a a a w w w w b b b b
#include "runtime/devices/wavefront.h"

#include "core/ir/layout.h"
#include "templates/work_stealing.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

typedef struct {
    const Group *group;
    const Launch *stages;
    const Grid *grid;
    int march; // the slowest axis
    int64_t cells[MAX_AXES];
    const WavefrontPart *part; // NULL for the whole grid
    int64_t low, high;         // the launch's planes
} Wavefront;

// ---- One slab or wedge

// A stage's part of an axis is from low + low_lean * skew to below high + high_lean * skew. On a periodic
// axis it may run past either end.
typedef struct {
    int64_t low, high;
    int low_lean, high_lean;
} Span;

static int64_t last_skew(const Wavefront *wavefront, int axis) {
    return wavefront->group->skews[wavefront->group->chain->stages.count - 1][axis];
}

// The cells along the axis that tiles divide; in 1-D the one tile counts as a cell.
static int64_t slab_width(const Wavefront *wavefront) {
    return wavefront->grid->dims > 1 ? wavefront->cells[wavefront->march - 1] : 1;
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
    int march = wavefront->march;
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

// Returns where the next tile starts.
static int64_t slab_run_tile(const Wavefront *wavefront, Span slab, int64_t low) {
    int march = wavefront->march, across = march - 1;
    Span spans[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++) spans[axis] = (Span){0, wavefront->cells[axis], 0, 0};
    spans[march] = slab;
    if (across >= 0) spans[across] = tile_at(wavefront, across, low);
    int64_t end = slab.high + (slab.high_lean + 1) * last_skew(wavefront, march);
    for (int64_t front = slab.low; front < end; front += wavefront->group->code.tile[march])
        run_front(wavefront, spans, front);
    return across >= 0 ? spans[across].high : slab_width(wavefront);
}

static void slab_run(const Wavefront *wavefront, Span slab) {
    for (int64_t low = 0; low < slab_width(wavefront);) low = slab_run_tile(wavefront, slab, low);
}

// Along x, cuts fall between cache lines.
static int64_t grain_of(const Wavefront *wavefront) {
    return wavefront->grid->dims == 1 ? 4 * ROW_MULTIPLE : 1;
}

// A rank's slabs go on into its halos.
static Span slab_at(const Wavefront *wavefront, int slab, int slabs) {
    const WavefrontPart *part = wavefront->part;
    bool periodic = wavefront->grid->periodic[wavefront->march];
    bool has_below = part ? part->has_neighbour[0] : periodic,
         has_above = part ? part->has_neighbour[1] : periodic;
    int64_t halo = part ? last_skew(wavefront, wavefront->march) : 0, grain = grain_of(wavefront);
    int64_t low = wavefront->low - has_below * halo, high = wavefront->high + has_above * halo;
    int64_t grains = (high - low) / grain;
    return (Span){low + grains * slab / slabs * grain,
                  slab == slabs - 1 ? high : low + grains * (slab + 1) / slabs * grain, slab > 0 || has_below,
                  -(slab < slabs - 1 || has_above)};
}

static Span wedge_below(const Wavefront *wavefront, int slab, int slabs) {
    int64_t cut = slab_at(wavefront, slab, slabs).low;
    return (Span){cut, cut, -1, 1};
}

static void run_one_by_one(const Wavefront *wavefront, int threads) {
    for (const Launch *stage = wavefront->stages;
         stage < wavefront->stages + wavefront->group->chain->stages.count; stage++)
        if (stage->bytes > 0)
            ((HostKernel *)stage->function)(stage->parameters, stage->low, stage->high, threads);
}

// ---- One rank's part

// What is clear of the halos goes first, unless it is too thin to narrow. The ends then lean on it.
static void run_slab_of_part(const Wavefront *wavefront, Span slab, bool awaits, atomic_bool *arrived) {
    const WavefrontPart *part = wavefront->part;
    Span inner = {most(slab.low, part->inner_low), least(slab.high, part->inner_high), slab.low_lean,
                  slab.high_lean};
    bool is_whole = inner.low == slab.low && inner.high == slab.high;
    bool splits = is_whole || inner.high - inner.low >= 2 * last_skew(wavefront, wavefront->march);
    if (splits) slab_run(wavefront, inner);
    if (awaits) {
        part->await(part->context);
        *arrived = true;
    }
    while (!is_whole && !*arrived) sched_yield();
    if (!splits) slab_run(wavefront, slab);
    if (splits && slab.low < inner.low) slab_run(wavefront, (Span){slab.low, inner.low, 1, 1});
    if (splits && inner.high < slab.high) slab_run(wavefront, (Span){inner.high, slab.high, -1, -1});
}

static void run_part(const Wavefront *wavefront, int threads, int slabs) {
    atomic_bool arrived = false;
#pragma omp parallel num_threads(threads) if (slabs > 1)
    {
#pragma omp for schedule(static, 1)
        for (int slab = 0; slab < slabs; slab++)
            run_slab_of_part(wavefront, slab_at(wavefront, slab, slabs), slab == 0, &arrived);
#pragma omp for schedule(static, 1) nowait
        for (int slab = 1; slab < slabs; slab++) slab_run(wavefront, wedge_below(wavefront, slab, slabs));
    }
}

// ---- The whole grid

// More than one lets quick cores help slow ones, but each adds a wedge.
static int slabs_for_each(const Wavefront *wavefront, int threads, int64_t thinnest) {
    enum { MOST = 8, LEAST_BYTES = 2 << 20 };
    int64_t by_planes = wavefront->cells[wavefront->march] / (3 * thinnest);
    return (int)most(least(least(by_planes, wavefront->stages[0].bytes / LEAST_BYTES) / threads, MOST), 1);
}

// How far a slab, and the wedge below it, have got across their width.
typedef struct {
    _Alignas(HOST_ALIGNMENT) _Atomic int64_t slab, wedge;
    atomic_bool wedge_is_taken;
} Progress;

typedef struct {
    const Wavefront *wavefront;
    Progress *progress;
    int slabs;
} WedgeBoard;

static bool wedge_is_ready(const WedgeBoard *board, int slab) {
    const Progress *above = &board->progress[slab],
                   *below = &board->progress[(slab + board->slabs - 1) % board->slabs];
    int64_t next = above->wedge;
    return next < above->slab && next < below->slab;
}

// Runs the tiles that start below `limit` and that both slabs have finished, unless another thread is at it.
static void advance_wedge(const WedgeBoard *board, int slab, int64_t limit) {
    Progress *progress = &board->progress[slab];
    if (!wedge_is_ready(board, slab) || atomic_exchange(&progress->wedge_is_taken, true)) return;
    Span wedge = wedge_below(board->wavefront, slab, board->slabs);
    while (wedge_is_ready(board, slab) && progress->wedge < limit)
        progress->wedge = slab_run_tile(board->wavefront, wedge, progress->wedge);
    progress->wedge_is_taken = false;
}

// The wedges on either side follow while their cells are in cache. They stay a tile behind, so that the work
// falls to the quicker neighbour.
static void run_numbered_slab(const WedgeBoard *board, int slab) {
    const Wavefront *wavefront = board->wavefront;
    Span span = slab_at(wavefront, slab, board->slabs);
    for (_Atomic int64_t *done = &board->progress[slab].slab; *done < slab_width(wavefront);) {
        int64_t before = *done;
        *done = slab_run_tile(wavefront, span, *done);
        advance_wedge(board, slab, before);
        advance_wedge(board, (slab + 1) % board->slabs, before);
    }
}

// Cores differ in speed, so the quick ones start on any wedge, their own first, while slabs are still under
// way.
static void run_wedges(const WedgeBoard *board, int first) {
    for (bool is_over = false; !is_over;) {
        is_over = true;
        for (int i = 0; i < board->slabs; i++) {
            int slab = (first + i) % board->slabs;
            advance_wedge(board, slab, INT64_MAX);
            is_over &= board->progress[slab].wedge == slab_width(board->wavefront);
        }
        if (!is_over) sched_yield();
    }
}

static void run_slabs(const Wavefront *wavefront, int threads, int slabs) {
    Progress progress[slabs];
    WedgeBoard board = {wavefront, progress, slabs};
    for (int slab = 0; slab < slabs; slab++) progress[slab] = (Progress){0};
    if (!wavefront->grid->periodic[wavefront->march]) progress[0].wedge = slab_width(wavefront);
    sc_claims claims[threads];
    __builtin_memset(claims, 0, sizeof claims);
#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(static, 1) nowait
        for (int thread = 0; thread < threads; thread++)
            for (int slab, helped = 0; (slab = sc_next_piece(claims, threads, slabs, thread, &helped)) >= 0;)
                run_numbered_slab(&board, slab);
        run_wedges(&board, omp_get_thread_num() * slabs / threads);
    }
}

void wavefront_run(const Launch *launch, int threads) {
    const Program *program = launch->stages->program;
    int march = cut_axis(program), periodic = program->grid.periodic[march];
    Wavefront *wavefront = &(Wavefront){launch->fused,        launch->stages,     &program->grid,     march,
                                        .part = launch->part, launch->low[march], launch->high[march]};
    for (int axis = 0; axis < MAX_AXES; axis++)
        wavefront->cells[axis] = level_cells(program, launch->stages->grid, launch->kernel->level, axis);
    int64_t thinnest = round_up(most(2 * last_skew(wavefront, march), 1), grain_of(wavefront));
    int slabs = (int)least(threads, (wavefront->high - wavefront->low) / thinnest);
    if (wavefront->part) {
        run_part(wavefront, threads, (int)most(slabs, 1));
    } else if (slabs == 0) { // the grid is thinner than the skew
        run_one_by_one(wavefront, threads);
    } else if (slabs == 1) { // even a parallel region of one thread makes a system call
        slab_run(wavefront, slab_at(wavefront, 0, 1));
        if (periodic) slab_run(wavefront, wedge_below(wavefront, 0, 1));
    } else {
        run_slabs(wavefront, threads, slabs * slabs_for_each(wavefront, threads, thinnest));
    }
}
