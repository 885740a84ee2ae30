// An RGB image to draw on. Pixel (0, 0) is at the top left, and whole coordinates are pixel centres.
// It holds one band of its rows at a time.
#pragma once

#include "core/base/error.h"

#include <stdint.h>

typedef struct {
    uint8_t red, green, blue;
} Color;

typedef struct {
    int x, y, width, height;
} Rectangle;

typedef struct {
    double x, y;
} PixelPoint;

typedef struct {
    int width, height;
    int band_rows;   // the most that it can hold
    int top, bottom; // it holds the rows from `top` to before `bottom`
    Color *pixels;
    // How much of each pixel the traced lines cover. They are painted together, so joints get no darker.
    uint8_t *traced;
    int traced_low[2], traced_high[2];
} Canvas;

// The number is 0xRRGGBB.
Color color_from_hex(uint32_t hex);
Color color_mix(Color from, Color to, double share);

// With room for one of `bands` equal bands, of which it holds none yet. Free it even if this fails.
bool canvas_create(Canvas *canvas, int64_t width, int64_t height, int bands, Error *error);
void canvas_free(Canvas *canvas);
// Moves on to the band that has this row, all white.
void canvas_move_to(Canvas *canvas, int y);
Color *canvas_pixel(const Canvas *canvas, int x, int y);

// These cut off what lies outside the band.
void canvas_fill(Canvas *canvas, Rectangle rectangle, Color color);
void canvas_trace(Canvas *canvas, PixelPoint from, PixelPoint to, double thickness);
// Paints all that was traced since the last call.
void canvas_paint(Canvas *canvas, Color color);
