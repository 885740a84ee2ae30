// A fused pass on the CPU for kernels with many arrays, whose wavefront would not stay in cache.
//
// A thread marches a block of whole rows along z, as a GPU's group does. Results pass from stage to stage in
// rings of planes of its own, so memory is read once and written once, and most addresses are constants.
#pragma once

#include "gen/schedule/routes.h"

// Streams with the same producer, storage and depth. A row of a plane holds that row of each in turn.
typedef struct {
    int producer;
    Storage storage;
    int depth; // planes
    int streams;
    int64_t first; // in elements
} Bank;

typedef struct {
    int bank; // -1 if no later stage reads the stream
    int number;
} Berth;

typedef struct {
    const Chain *chain;
    Schedule schedule;
    StageTiming *stages;
    VEC(Bank) banks;
    Berth *berths; // for each stream
    int pitch;     // elements in one stream's row
    int64_t bytes; // of one thread's rings
} Blocks;

Blocks blocks_plan(Arena *arena, const Chain *chain, const Schedule *schedule);
// The rows of a plane that a stage works out.
int blocks_rows(const Blocks *blocks, int stage);

// The tile whose rings fit in `cache_bytes` and that shares the grid best among the threads. Returns the time
// of a step in units of an unfused one; infinity if no tile fits.
double blocks_choose(Arena *arena, const Chain *chain, const Target *target, double cache_bytes,
                     Schedule *schedule);
