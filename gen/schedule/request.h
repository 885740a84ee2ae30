// What the user asked of the schedule. Zero leaves a choice to the compiler.
#pragma once

typedef enum { SHAPE_AUTO, SHAPE_GLOBAL, SHAPE_COLUMN, SHAPE_SHARED } Shape;

typedef struct {
    Shape shape; // --schedule
    int fuse;    // --fuse
    int tile[2]; // --tile, in cells
} ScheduleRequest;
