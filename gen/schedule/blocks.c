#include "gen/schedule/blocks.h"

#include "core/base/integer.h"
#include "core/ir/layout.h"
#include "gen/schedule/traits.h"

#include <math.h>
#include <stdlib.h>

enum { Y = 1, Z = 2, MOST_RING_BYTES = 1 << 28 };
// These keep the rows' numbers within an int.
enum { MOST_ROWS = 1 << 12, MOST_PLANES = 1 << 16, WIDEST_HALO = 1 << 10 };

int blocks_distance(const Blocks *blocks, const AxisMap at[MAX_AXES]) {
    return at[Z].offset * blocks->rows + at[Y].offset;
}

// For each version, the rows from the newest back to the oldest that is still read.
static int *find_depths(Arena *arena, Blocks *blocks) {
    const Chain *chain = blocks->chain;
    int *depths = ARENA_NEW(arena, int, chain->versions.count);
    for (int stage = 0; stage < chain->stages.count; stage++) {
        int *lag = &blocks->lags[stage];
        *lag = 0;
        VEC_EACH (read, chain->stages.items[stage].reads) {
            int producer = chain->versions.items[read->version].producer;
            if (producer != FROM_MEMORY)
                raise_to(lag, blocks->lags[producer] + blocks_distance(blocks, read->at));
        }
        VEC_EACH (read, chain->stages.items[stage].reads) {
            int producer = chain->versions.items[read->version].producer;
            if (producer != FROM_MEMORY)
                raise_to(&depths[read->version],
                         *lag - blocks_distance(blocks, read->at) - blocks->lags[producer] + 1);
        }
    }
    return depths;
}

static int planes_in(const Blocks *blocks, int depth) {
    return (depth + blocks->rows / 2) / blocks->rows;
}

static void take_bank_slot(Arena *arena, Blocks *blocks, int version, int depth) {
    Bank wanted = {blocks->chain->versions.items[version].producer, version_storage(blocks->chain, version),
                   depth, 0, 0};
    int number = 0;
    for (; number < blocks->banks.count; number++) {
        const Bank *bank = &blocks->banks.items[number];
        if (bank->producer == wanted.producer && bank->storage == wanted.storage &&
            planes_in(blocks, bank->depth) == planes_in(blocks, depth))
            break;
    }
    if (number == blocks->banks.count) VEC_PUSH(arena, blocks->banks, wanted);
    raise_to(&blocks->banks.items[number].depth, depth);
    blocks->bank_slots[version].bank = number;
    blocks->bank_slots[version].number = blocks->banks.items[number].versions++;
}

static void lay_out_rings(Arena *arena, Blocks *blocks) {
    blocks->rows = blocks->schedule.tile[Y] + blocks->halo.low[Y] + blocks->halo.high[Y];
    blocks->banks.count = 0;
    const int *depths = find_depths(arena, blocks);
    for (int version = 0; version < blocks->chain->versions.count; version++) {
        blocks->bank_slots[version].bank = -1;
        if (depths[version]) take_bank_slot(arena, blocks, version, depths[version]);
    }
    blocks->bytes = HOST_MARGIN_BYTES + (int64_t)blocks->pitch * (int64_t)sizeof(double);
    int64_t margin = blocks->bytes;
    VEC_EACH (bank, blocks->banks) {
        int64_t element = storage_bytes(bank->storage), slot = bank->versions * element * blocks->pitch;
        blocks->bytes = round_up(blocks->bytes + blocks->pitch * element, HOST_ALIGNMENT);
        bank->first = blocks->bytes / element;
        blocks->bytes += slot * bank->depth;
    }
    blocks->bytes += margin;
}

// A row's halo before it lies at the end of the room of the row before. The pitch is an odd number of cache
// lines, so that the versions start in different sets.
static void lay_out_rows(Blocks *blocks) {
    const Chain *chain = blocks->chain;
    int widest[2] = {0};
    VEC_EACH (stage, chain->stages)
        VEC_EACH (read, stage->reads) {
            if (chain->versions.items[read->version].producer == FROM_MEMORY) continue;
            int side = read->at[0].offset > 0, cells = abs(read->at[0].offset);
            raise_to(&widest[side], cells);
            if (chain->program->grid.periodic[0])
                raise_to(&blocks->bank_slots[read->version].halo[side], cells);
        }
    int64_t cells = traits_of(chain).cells[0];
    int64_t room = widest[0] + most(round_up(cells, ROW_MULTIPLE), cells + widest[1]);
    blocks->pitch = (int)(ceil_div(room, ROW_MULTIPLE) | 1) * ROW_MULTIPLE;
}

Blocks blocks_plan(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Blocks blocks = {chain, *schedule, .lags = ARENA_NEW(arena, int, chain->stages.count)};
    VEC_EACH (stage, chain->stages) halo_widen(&blocks.halo, &stage->halo, (AxisMap[MAX_AXES]){0});
    blocks.bank_slots = ARENA_NEW(arena, BankSlot, chain->versions.count);
    lay_out_rows(&blocks);
    lay_out_rings(arena, &blocks);
    return blocks;
}

// ---- Choosing

// The rows of one tile that a stage works out.
static double covered(const Blocks *blocks, int stage) {
    const Halo *halo = &blocks->chain->stages.items[stage].halo;
    const int *tile = blocks->schedule.tile;
    return (double)(tile[Y] + halo->low[Y] + halo->high[Y]) * (tile[Z] + halo->low[Z] + halo->high[Z]);
}

// The bytes that go out to the last cache and back, for each cell along x of one tile. Rings begin to lose
// their place well before they fill a core's own cache, since the arrays pass through it too, and so may
// another thread's work.
static double spilled_bytes(const Blocks *blocks, const DeviceLimits *limits) {
    double share = fmin(fmax((double)blocks->bytes / (double)limits->cache_bytes - 0.5, 0), 1), bytes = 0;
    VEC_EACH (bank, blocks->banks)
        if (2 * bank->depth > blocks->rows)
            bytes += 2 * covered(blocks, bank->producer) * bank->versions * storage_bytes(bank->storage);
    return share * bytes;
}

// Of one core, per cell. It waits for memory and computes mostly by turns.
static double relative_time(const Blocks *blocks, const Traits *traits, const DeviceLimits *limits) {
    const Chain *chain = blocks->chain;
    int threads = limits->compute_units;
    const CpuModel *model = &target_table(limits)->cpu;
    double instruction_ns = model->instruction_ns,
           byte_ns = model->byte_ns * fmax((double)threads / model->cores_per_memory, 1);
    const int *tile = blocks->schedule.tile;
    double compute = 0, lanes = chain->precision == PRECISION_F64 ? 2 : 1;
    for (int stage = 0; stage < chain->stages.count; stage++)
        compute += covered(blocks, stage) * chain->stages.items[stage].cost.instructions * lanes;
    double traffic = (covered(blocks, 0) + (double)tile[Y] * tile[Z]) / 2 *
                     (chain->steps > 1 ? traits->bytes : chain_bytes(chain));
    int64_t tiles = ceil_div(traits->cells[Y], tile[Y]) * ceil_div(traits->cells[Z], tile[Z]);
    double fused_time =
        (double)ceil_div(tiles, threads) * (compute * instruction_ns + traffic * byte_ns +
                                            spilled_bytes(blocks, limits) * model->last_cache_byte_ns);
    double unfused = traits->instructions * lanes * instruction_ns + traits->bytes * byte_ns;
    return fused_time * threads /
           ((double)traits->cells[Y] * (double)traits->cells[Z] * chain->steps * unfused);
}

static bool has_wide_halo(const Chain *chain) {
    int64_t reach = 0;
    VEC_EACH (stage, chain->stages)
        for (int axis = 0; axis < MAX_AXES; axis++)
            reach += (int64_t)stage->reach.low[axis] + stage->reach.high[axis];
    return reach > WIDEST_HALO;
}

double blocks_choose(Arena *arena, const Chain *chain, const Target *target, double cache_bytes,
                     Schedule *schedule) {
    if (has_wide_halo(chain)) return INFINITY;
    Traits traits = traits_of(chain);
    const int *asked = target->request.tile;
    int threads = target->limits.compute_units;
    Blocks blocks = blocks_plan(
        arena, chain,
        &(Schedule){.tile = {MAX_CELLS_PER_AXIS, 1, 1}, .patch = {1, 1, 1}, .shape = SHAPE_SHARED});
    int *tile = blocks.schedule.tile;
    double best = INFINITY;
    for (int64_t rows = least(traits.cells[Y], MOST_ROWS); rows > 0; rows = tile[Y] - 1) {
        tile[Y] = asked[Y] ? (int)least(asked[Y], rows)
                           : (int)ceil_div(traits.cells[Y], ceil_div(traits.cells[Y], rows));
        lay_out_rings(arena, &blocks);
        bool fits = blocks.bytes <= MOST_RING_BYTES && (asked[Y] || (double)blocks.bytes <= cache_bytes);
        for (int slabs = 1; fits && slabs <= threads; slabs++) {
            tile[Z] = (int)least(asked[Z] ? asked[Z] : ceil_div(traits.cells[Z], slabs), MOST_PLANES);
            double time = relative_time(&blocks, &traits, &target->limits);
            if (time < best) best = time, *schedule = blocks.schedule;
        }
        if (asked[Y]) break;
    }
    return best;
}
