// A small font of pen strokes, with ASCII and the common Greek letters. Other characters show as a box.
#pragma once

#include "io/pictures/canvas.h"

enum { FONT_HEIGHT = 10 }; // of digits and capitals, in pixels at size 1

typedef enum { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } Alignment;

typedef struct {
    double size;
    uint32_t color; // 0xRRGGBB
} TextStyle;

int font_width(const char *text, TextStyle style);
// `y` is the baseline.
void font_draw(Canvas *canvas, int x, int y, Alignment alignment, const char *text, TextStyle style);
