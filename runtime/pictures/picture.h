// What `write` draws for a .png file, or for a frame of an animation.
#pragma once

#include "runtime/files/output.h"
#include "runtime/pictures/canvas.h"
#include "runtime/pictures/ruler.h"

struct Picture {
    const WriteRequest *request;
    Canvas canvas;
    Rectangle subject; // the cells or curves, without labels
    Range range;       // of the colours, or of the upright axis
    bool is_plot;
};

// Free its canvas even if this fails.
bool picture_draw(const WriteRequest *request, Picture *picture, Error *error);
