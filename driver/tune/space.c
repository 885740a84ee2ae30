#include "driver/tune/space.h"

#include "core/base/integer.h"

typedef enum {
    KNOB_NONE,
    KNOB_DEPTH,
    KNOB_SHAPE,
    KNOB_PATCH_X,
    KNOB_PATCH_Y,
    KNOB_GROUP_X,
    KNOB_GROUP_Y,
    KNOB_MARCH,
    KNOB_RESIDENT,
    KNOB_RINGS,   // a CPU's group in 3-D has the shape `shared`, rather than being a wavefront
    KNOB_COLUMNS, // of a CPU's tile in 1-D and 2-D
    KNOB_ROWS,    // in 3-D
} Knob;

enum { MOST_VALUES = 16 };

// Each list ends with a zero.
static const int knob_values[][MOST_VALUES] = {
    [KNOB_NONE] = {1},
    [KNOB_DEPTH] = {2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64},
    [KNOB_SHAPE] = {SHAPE_GLOBAL, SHAPE_COLUMN, SHAPE_SHARED},
    [KNOB_PATCH_X] = {1, 2, 4},
    [KNOB_PATCH_Y] = {1, 2, 3, 4},
    [KNOB_GROUP_X] = {16, 32, 64, 128, 256, 512},
    [KNOB_GROUP_Y] = {1, 2, 4, 6, 8, 12, 16, 24, 32},
    [KNOB_MARCH] = {8, 16, 32, 64, 128, 256, 512},
    [KNOB_RESIDENT] = {1, 2, 3, 4, 6, 8, 12, 16},
    [KNOB_RINGS] = {SHAPE_SHARED},
    [KNOB_COLUMNS] = {256, 512, 1024, 2048, 4096, 8192, 16384},
    [KNOB_ROWS] = {2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256},
};

typedef Knob Move[2];

// Knobs that the subject lacks do nothing, so one list serves kernels and loops in any dimension.
static const Move gpu_moves[] = {
    {KNOB_DEPTH},
    {KNOB_SHAPE, KNOB_PATCH_X},
    {KNOB_PATCH_Y},
    {KNOB_GROUP_Y},
    {KNOB_GROUP_X},
    {KNOB_MARCH},
    {KNOB_RESIDENT},
    {KNOB_DEPTH, KNOB_PATCH_X},
    {KNOB_PATCH_Y, KNOB_GROUP_Y},
    {KNOB_GROUP_X, KNOB_GROUP_Y},
    {KNOB_DEPTH, KNOB_GROUP_Y},
    {KNOB_DEPTH, KNOB_GROUP_X},
};
static const Move cpu_moves[] = {{KNOB_DEPTH},
                                 {KNOB_COLUMNS, KNOB_ROWS},
                                 {KNOB_DEPTH, KNOB_RINGS},
                                 {KNOB_DEPTH, KNOB_COLUMNS},
                                 {KNOB_DEPTH, KNOB_ROWS}};

// Returns NULL if the subject lacks the knob.
static int *setting_of(const Space *space, ScheduleRequest *request, Knob knob) {
    switch (knob) {
    case KNOB_DEPTH: return space->is_loop ? &request->fuse : NULL;
    case KNOB_SHAPE: return space->is_loop ? NULL : (int *)&request->shape;
    case KNOB_PATCH_X: return &request->patch[0];
    case KNOB_PATCH_Y: return space->dims > 1 ? &request->patch[1] : NULL;
    case KNOB_GROUP_X: return request->tile[0] ? NULL : &request->group[0];
    case KNOB_GROUP_Y: return space->dims > 1 ? &request->group[1] : NULL;
    case KNOB_MARCH:
        return space->dims > 1 && (space->is_loop || request->shape > SHAPE_GLOBAL)
                   ? &request->tile[space->dims - 1]
                   : NULL;
    case KNOB_RESIDENT: return &request->resident;
    case KNOB_RINGS: return space->dims == 3 && space->is_loop ? (int *)&request->shape : NULL;
    case KNOB_COLUMNS: return space->dims < 3 && space->is_loop ? &request->tile[0] : NULL;
    case KNOB_ROWS: return space->dims == 3 ? &request->tile[1] : NULL;
    default: return NULL;
    }
}

static Knob if_free(const Space *space, ScheduleRequest from, Knob knob) {
    ScheduleRequest fixed = space->fixed;
    const int *pinned = setting_of(space, &fixed, knob);
    return setting_of(space, &from, knob) && !(pinned && *pinned) ? knob : KNOB_NONE;
}

// A group far deeper than the best so far takes long to compile and to time, so depth moves by degrees.
static bool set_knob(const Space *space, ScheduleRequest *request, Knob knob, int value, int depth) {
    int *setting = setting_of(space, request, knob);
    if (setting) *setting = value;
    return knob != KNOB_DEPTH || (value <= 2 * most(depth, 2) && 2 * value >= depth);
}

int space_move_count(const Space *space) {
    return space->dialect == DIALECT_OMP ? COUNT_OF(cpu_moves) : COUNT_OF(gpu_moves);
}

Requests space_move(Arena *arena, const Space *space, int move, ScheduleRequest from, int depth) {
    const Knob *knobs = space->dialect == DIALECT_OMP ? cpu_moves[move] : gpu_moves[move];
    Knob first = if_free(space, from, knobs[0]), second = if_free(space, from, knobs[1]);
    Requests requests = {0};
    for (const int *a = knob_values[first]; *a; a++) {
        for (const int *b = knob_values[second]; *b; b++) {
            ScheduleRequest request = from;
            if (set_knob(space, &request, first, *a, depth) && set_knob(space, &request, second, *b, depth))
                VEC_PUSH(arena, requests, request);
        }
    }
    return requests;
}
