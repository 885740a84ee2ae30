// One row of cells on the CPU, a vector at a time: plain code where it can be, guarded code elsewhere.
#pragma once

#include "gen/lower/cell.h"

typedef struct {
    int array; // the first with its layout
    AxisMap y, z;
    Expr *offset;
} RowStart;

// Where a row starts.
typedef struct {
    Expr *pointer, *start;
} RowPlace;

typedef struct Row Row;
struct Row {
    Frame *frame;
    Expr *y, *z;
    Expr *low, *high; // along x
    int stage;
    Expr *streaming; // whether stores go past the cache; NULL if the consumer needs no telling
    VEC(RowStart) starts;
    // Takes a vector's values. If it is `whole`, all its lanes are from `low` to below `high`.
    void (*consume)(Row *row, Cell *cell, Expr **values, bool whole);
    void *consumer;
    // In a chain: the row that is read of an earlier stage's result.
    RowPlace (*find_result)(Row *row, int stream, const AxisMap at[MAX_AXES]);
};

void row_emit(Row *row);
// The element at which the row starts in an array, at the kernel's own y and z.
Expr *row_start(Row *row, int array);
Expr *row_lanes(Frame *frame);
