// A schedule: how a chain is laid over a device. It never changes a result.
#pragma once

#include "core/ir/chain.h"
#include "core/ir/target.h"
#include "gen/schedule/request.h"

enum { PACK_BYTES = 16, WIDEST_PACK = 4, NO_MARCH = -1 };

// When a march loads a plane into registers. After the first stage, its last plane's registers are free.
typedef enum { FETCH_A_TURN_EARLY, FETCH_WHEN_NEEDED, FETCH_AFTER_FIRST_STAGE } Fetch;

typedef struct Schedule {
    int tile[MAX_AXES];  // the cells that one group stores; on the CPU, the block that stays in cache
    int patch[MAX_AXES]; // one thread's cells; on the CPU, patch[1] is schedule_jammed_rows
    // CPU: the arrays are a caller's own, with no margins, padding or alignment.
    bool caller_owned;
    // NULL, or the merged parts of the chain's one kernel. All else is then about that chain, whose code is
    // launched just as the kernel's own would be.
    const Chain *parts;

    // GPU:
    const TargetTable *table;
    GpuShape shape;
    int resident;        // groups that must fit a multiprocessor at once, which caps registers; 0 for no cap
    int most_exchanged;  // how many arrays from memory may pass through shared memory
    bool interior_tiles; // tiles that are clear of the faces run a version without guards
    bool unrolls;        // the march, so that registers take turns instead of being copied
    Fetch fetch;
    bool fetches_all_early; // also the planes that are in cache already
    // NVIDIA's GPUs wait for all of a thread's loads at once. If a rule's loads were waited for after its
    // branch, every thread would wait there for the next plane too.
    bool settles_loads;
    // A division has a branch, and CUDA's compiler moves loads behind it, so a thread would wait twice.
    bool pins_loads;
    int planes_ahead; // of what a march is loading, it asks the cache for so many more
    bool wraps_once;  // no periodic axis is shorter than what is read beyond its ends
    int warps;        // that share a piece of a reduction
    int riders;       // the chain's last stages, which have thin boxes; see gen/lower/gpu/riders.c
    unsigned
        deferred;     // the rules that merged parts leave until after the march; see gen/lower/gpu/deferred.c
    bool whole_packs; // the row's length is a multiple of patch[0]
} Schedule;

// Everything but the chain that decides a schedule.
typedef struct Target {
    Dialect dialect;
    DeviceLimits limits;
    ScheduleRequest request;
    bool grid_is_known;              // else it is only likely
    int most_reach;                  // in one-copy mode, of a fused group along the slowest axis
    unsigned deferred;               // see Schedule
    const struct Sparsity *sparsity; // NULL for dense arrays
} Target;

// Fails if what was requested does not fit the device.
bool schedule_choose(Arena *arena, const Chain *chain, const Target *target, Schedule *schedule,
                     Error *error);

// On the CPU a kernel may take the rows of two planes at a time, which share most of their loads.
int schedule_jammed_rows(const Chain *chain, const Target *target);

const char *shape_name(GpuShape shape);
