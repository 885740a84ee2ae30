// What the user asked of the schedule. Zero leaves a choice to the compiler.
#pragma once

typedef enum { SHAPE_AUTO, SHAPE_GLOBAL, SHAPE_COLUMN, SHAPE_SHARED } Shape;

typedef struct {
    Shape shape;  // --schedule
    int fuse;     // --fuse
    int tile[3];  // --tile, in cells
    int patch[2]; // --cells: a GPU thread's cells along x and y
    int resident; // --resident: groups that must fit a multiprocessor at once
} ScheduleRequest;
