// An RGB image to draw on. Pixel (0, 0) is at the top left, and whole coordinates are pixel centres.
#pragma once

#include "core/error.h"

#include <stdint.h>

typedef struct {
    uint8_t red, green, blue;
} Color;

typedef struct {
    int x, y, width, height;
} Rectangle;

typedef struct {
    double x, y;
} Point;

typedef struct {
    int width, height;
    Color *pixels;
    // How much of each pixel the traced lines cover. They are painted together, so joints get no darker.
    uint8_t *traced;
    int traced_low[2], traced_high[2];
} Canvas;

// From 0xRRGGBB.
Color color_from_hex(uint32_t hex);
Color color_mix(Color from, Color to, double share);

// It starts white. Free it even if this fails.
bool canvas_create(Canvas *canvas, int64_t width, int64_t height, Error *error);
void canvas_free(Canvas *canvas);
Color *canvas_pixel(const Canvas *canvas, int x, int y);

// These cut off what lies outside.
void canvas_fill(Canvas *canvas, Rectangle rectangle, Color color);
void canvas_trace(Canvas *canvas, Point from, Point to, double thickness);
// Paints all that was traced since the last call.
void canvas_paint(Canvas *canvas, Color color);
