// A fused group on the CPU, for kernels with many arrays, whose wavefront would not stay in cache.
//
// A thread marches a *block* of whole rows along z, and so reads and writes memory once. Rows are numbered
// plane by plane, halos included. While the *front* is at row n, each stage works out row n - lag, and hands
// it on in a *ring* of the thread's own. A lag is the least at which the stage's reads have been worked out,
// and a ring reaches back to the oldest row that is read. With 10 rows to a plane and reads one plane up and
// down, a second stage has lag 10, and the first one's ring holds 21 rows.
#pragma once

#include "gen/schedule/schedule.h"

// Versions with the same producer and storage, and about the same depth. A slot holds a row of each in turn.
typedef struct {
    int producer;
    Storage storage;
    int depth; // slots
    int versions;
    int64_t first; // in elements
} Bank;

typedef struct {
    int bank; // -1 if no later stage reads the version
    int number;
    int halo[2]; // cells before and after a periodic row that repeat its other end
} BankSlot;

typedef struct {
    const Chain *chain;
    Schedule schedule;
    int *lags; // for each stage, in rows
    Halo halo; // the widest of the stages'
    int rows;  // in a plane
    VEC(Bank) banks;
    BankSlot *bank_slots; // for each version
    int pitch;            // elements in one version's row
    int64_t bytes;        // of one thread's rings
} Blocks;

Blocks blocks_plan(Arena *arena, const Chain *chain, const Schedule *schedule);
// How many rows after the one that is worked out a read lies.
int blocks_distance(const Blocks *blocks, const AxisMap at[MAX_AXES]);

// The tile whose rings fit in `cache_bytes` and that shares the grid best among the threads. Returns the time
// of a step in units of an unfused one; infinity if no tile fits.
double blocks_choose(Arena *arena, const Chain *chain, const Target *target, double cache_bytes,
                     Schedule *schedule);
