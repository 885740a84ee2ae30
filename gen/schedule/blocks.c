#include "gen/schedule/blocks.h"

#include "core/integer.h"
#include "core/layout.h"
#include "gen/schedule/traits.h"

#include <math.h>

enum { Y = 1, Z = 2, MOST_RING_BYTES = 1 << 28 };

// Of one core, per cell. It waits for memory and computes mostly by turns.
static const double instruction_ns = 0.015, byte_ns = 0.05;

// For each stream, the planes from the newest back to the oldest that is still read.
static int *find_depths(Arena *arena, Blocks *blocks) {
    const Chain *chain = blocks->chain;
    int *depths = ARENA_NEW(arena, int, chain->streams.count);
    for (int stage = 0; stage < chain->stages.count; stage++) {
        int *lag = &blocks->stages[stage].lag;
        VEC_EACH (read, chain->stages.items[stage].reads) {
            int producer = chain->streams.items[read->stream].producer;
            if (producer != FROM_MEMORY) raise_to(lag, blocks->stages[producer].lag + read->at[Z].offset);
        }
        VEC_EACH (read, chain->stages.items[stage].reads) {
            int producer = chain->streams.items[read->stream].producer;
            if (producer != FROM_MEMORY)
                raise_to(&depths[read->stream], *lag - read->at[Z].offset - blocks->stages[producer].lag + 1);
        }
    }
    return depths;
}

static Berth take_berth(Arena *arena, Blocks *blocks, Bank wanted) {
    int number = 0;
    for (; number < blocks->banks.count; number++) {
        const Bank *bank = &blocks->banks.items[number];
        if (bank->producer == wanted.producer && bank->storage == wanted.storage &&
            bank->depth == wanted.depth)
            break;
    }
    if (number == blocks->banks.count) VEC_PUSH(arena, blocks->banks, wanted);
    return (Berth){number, blocks->banks.items[number].streams++};
}

int blocks_rows(const Blocks *blocks, int stage) {
    const Rim *rim = &blocks->stages[stage].rim;
    return blocks->schedule.tile[Y] + rim->low[Y] + rim->high[Y];
}

static void lay_out_banks(Blocks *blocks) {
    blocks->bytes = HOST_MARGIN_BYTES;
    VEC_EACH (bank, blocks->banks) {
        int64_t element = storage_bytes(bank->storage), row = bank->streams * element * blocks->pitch;
        bank->first = blocks->bytes / element;
        blocks->bytes =
            round_up(blocks->bytes + row * blocks_rows(blocks, bank->producer) * bank->depth, HOST_ALIGNMENT);
    }
    blocks->bytes += HOST_MARGIN_BYTES;
}

Blocks blocks_plan(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Blocks blocks = {chain, *schedule, .stages = routes_rims(arena, chain, schedule).stages};
    // An odd number of cache lines, so that the streams start in different sets.
    blocks.pitch = (int)(ceil_div(traits_of(chain).cells[0], ROW_MULTIPLE) | 1) * ROW_MULTIPLE;
    blocks.berths = ARENA_NEW(arena, Berth, chain->streams.count);
    const int *depths = find_depths(arena, &blocks);
    for (int stream = 0; stream < chain->streams.count; stream++) {
        Bank bank = {chain->streams.items[stream].producer, stream_storage(chain, stream), depths[stream], 0,
                     0};
        blocks.berths[stream] = depths[stream] ? take_berth(arena, &blocks, bank) : (Berth){-1, 0};
    }
    lay_out_banks(&blocks);
    return blocks;
}

// ---- Choosing

// The rows of one tile that a stage works out.
static double covered(const Blocks *blocks, int stage) {
    const Rim *rim = &blocks->stages[stage].rim;
    return (double)blocks_rows(blocks, stage) * (blocks->schedule.tile[Z] + rim->low[Z] + rim->high[Z]);
}

static double relative_time(const Blocks *blocks, const Traits *traits, int threads) {
    const Chain *chain = blocks->chain;
    const int *tile = blocks->schedule.tile;
    double compute = 0, lanes = chain->precision == PRECISION_F64 ? 2 : 1;
    for (int stage = 0; stage < chain->stages.count; stage++)
        compute += covered(blocks, stage) * chain->stages.items[stage].cost.instructions * lanes;
    double traffic = (covered(blocks, 0) + (double)tile[Y] * tile[Z]) / 2 * traits->bytes;
    int64_t tiles = ceil_div(traits->cells[Y], tile[Y]) * ceil_div(traits->cells[Z], tile[Z]);
    double pass = (double)ceil_div(tiles, threads) * (compute * instruction_ns + traffic * byte_ns);
    double unfused = traits->instructions * lanes * instruction_ns + traits->bytes * byte_ns;
    return pass * threads / ((double)traits->cells[Y] * (double)traits->cells[Z] * chain->steps * unfused);
}

double blocks_choose(Arena *arena, const Chain *chain, const Target *target, double cache_bytes,
                     Schedule *schedule) {
    Traits traits = traits_of(chain);
    const int *asked = target->request.tile;
    int threads = target->limits.compute_units;
    Blocks blocks = blocks_plan(
        arena, chain,
        &(Schedule){.tile = {MAX_CELLS_PER_AXIS, 1, 1}, .patch = {1, 1, 1}, .shape = SHAPE_SHARED});
    int *tile = blocks.schedule.tile;
    double best = INFINITY;
    for (int64_t rows = traits.cells[Y]; rows > 0; rows = tile[Y] - 1) {
        tile[Y] = asked[Y] ? (int)least(asked[Y], rows)
                           : (int)ceil_div(traits.cells[Y], ceil_div(traits.cells[Y], rows));
        lay_out_banks(&blocks);
        bool fits = blocks.bytes <= MOST_RING_BYTES && (asked[Y] || (double)blocks.bytes <= cache_bytes);
        for (int slabs = 1; fits && slabs <= threads; slabs++) {
            tile[Z] = asked[Z] ? asked[Z] : (int)ceil_div(traits.cells[Z], slabs);
            double time = relative_time(&blocks, &traits, threads);
            if (time < best) best = time, *schedule = blocks.schedule;
        }
        if (asked[Y]) break;
    }
    return best;
}
