// Each thread takes a slab of the slowest axis that narrows from stage to stage, and so needs no other
// thread. The wedges that are left between slabs follow, tile by tile.
#include "runtime/devices/wavefront.h"

#include "core/ir/layout.h"
#include "runtime/devices/slab.h"
#include "templates/work_stealing.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

// Along x, cuts fall between cache lines.
static int64_t grain_of(const Wavefront *wavefront) {
    return wavefront->grid->dims == 1 ? 4 * ROW_MULTIPLE : 1;
}

static int64_t cut_at(const Wavefront *wavefront, int slab, int slabs) {
    int64_t cells = wavefront->cells[wavefront->grid->dims - 1], grain = grain_of(wavefront);
    return slab == slabs ? cells : cells / grain * slab / slabs * grain;
}

static void run_one_by_one(const Wavefront *wavefront, int threads) {
    for (const Launch *stage = wavefront->stages;
         stage < wavefront->stages + wavefront->group->chain->stages.count; stage++)
        if (stage->bytes > 0)
            ((HostKernel *)stage->function)(stage->parameters, stage->low, stage->high, threads);
}

// ---- One rank's part

static Span slab_of_part(const Wavefront *wavefront, int slab, int slabs) {
    const WavefrontPart *part = wavefront->part;
    int64_t halo = last_skew(wavefront, wavefront->grid->dims - 1), grain = grain_of(wavefront);
    int64_t low = part->low - part->has_neighbour[0] * halo,
            high = part->high + part->has_neighbour[1] * halo;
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
            slab_run(wavefront, (Span){cut, cut, -1, 1});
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

// How far a slab, and the wedge below it, have got across their width.
typedef struct {
    _Alignas(HOST_ALIGNMENT) _Atomic int64_t slab, wedge;
    atomic_bool wedge_is_taken;
} Progress;

typedef struct {
    const Wavefront *wavefront;
    Progress *progress;
    int slabs;
    bool periodic;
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
    int64_t cut = cut_at(board->wavefront, slab, board->slabs);
    while (wedge_is_ready(board, slab) && progress->wedge < limit)
        progress->wedge = slab_run_tile(board->wavefront, (Span){cut, cut, -1, 1}, progress->wedge);
    progress->wedge_is_taken = false;
}

// The wedges on either side follow while their cells are in cache. They stay a tile behind, so that the work
// falls to the quicker neighbour.
static void run_numbered_slab(const WedgeBoard *board, int slab) {
    const Wavefront *wavefront = board->wavefront;
    Span span = {cut_at(wavefront, slab, board->slabs), cut_at(wavefront, slab + 1, board->slabs),
                 slab > 0 || board->periodic, -(slab < board->slabs - 1 || board->periodic)};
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
    WedgeBoard board = {wavefront, progress, slabs, wavefront->grid->periodic[wavefront->grid->dims - 1]};
    for (int slab = 0; slab < slabs; slab++) progress[slab] = (Progress){0};
    if (!board.periodic) progress[0].wedge = slab_width(wavefront);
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
        slab_run(wavefront, (Span){0, wavefront->cells[march], periodic, -periodic});
        if (periodic) slab_run(wavefront, (Span){0, 0, -1, 1});
        return;
    }
    run_slabs(wavefront, threads, slabs * slabs_for_each(wavefront, threads, thinnest));
}
