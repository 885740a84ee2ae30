// The schedules that a search may try, as moves: each tries all values of one or two knobs.
#pragma once

#include "core/ir/abi.h"
#include "gen/schedule/request.h"

typedef struct {
    Dialect dialect;
    int dims;
    bool is_loop;
    ScheduleRequest fixed; // what is not zero here stays as it is
} Space;

typedef VEC(ScheduleRequest) Requests;

// The moves that usually gain the most come first.
int space_move_count(const Space *space);
// Where a move leads from `from`, whose group has `depth` steps. Some of these may give the same code, or not
// fit the device.
Requests space_move(Arena *arena, const Space *space, int move, ScheduleRequest from, int depth);
