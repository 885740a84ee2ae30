#include "io/pictures/canvas.h"

#include "core/base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SIDE = 1000000, MOST_PIXELS = 1 << 28 }; // the first is libpng's limit

_Static_assert(sizeof(Color) == 3, "a row of pixels goes to libpng as it is");

Color color_from_hex(uint32_t hex) {
    return (Color){hex >> 16 & 0xff, hex >> 8 & 0xff, hex & 0xff};
}

static uint8_t mix(int from, int to, double share) {
    return (uint8_t)lrint(from + (to - from) * share);
}

Color color_mix(Color from, Color to, double share) {
    return (Color){mix(from.red, to.red, share), mix(from.green, to.green, share),
                   mix(from.blue, to.blue, share)};
}

static void forget_traced_box(Canvas *canvas) {
    canvas->traced_low[0] = canvas->width;
    canvas->traced_low[1] = canvas->height;
    canvas->traced_high[0] = canvas->traced_high[1] = -1;
}

bool canvas_create(Canvas *canvas, int64_t width, int64_t height, int bands, Error *error) {
    *canvas = (Canvas){0};
    if (width > LONGEST_SIDE || height > LONGEST_SIDE || width * height > MOST_PIXELS)
        return error_set(error, STATUS_BAD_INPUT,
                         "the picture would have %" PRId64 " x %" PRId64 " pixels; the limits are %d a side "
                         "and %d in all",
                         width, height, LONGEST_SIDE, MOST_PIXELS);
    int64_t band_rows = ceil_div(height, bands);
    size_t count = (size_t)(width * band_rows);
    *canvas = (Canvas){.width = (int)width,
                       .height = (int)height,
                       .band_rows = (int)band_rows,
                       .pixels = malloc(count * sizeof(Color)),
                       .traced = calloc(count, 1)};
    if (!canvas->pixels || !canvas->traced) return error_out_of_memory(error);
    forget_traced_box(canvas);
    return true;
}

void canvas_free(Canvas *canvas) {
    free(canvas->pixels);
    free(canvas->traced);
    *canvas = (Canvas){0};
}

void canvas_move_to(Canvas *canvas, int y) {
    canvas->top = y - y % canvas->band_rows;
    canvas->bottom = (int)least(canvas->top + canvas->band_rows, canvas->height);
    memset(canvas->pixels, 0xff, (size_t)canvas->band_rows * canvas->width * sizeof(Color));
}

static int place_of(const Canvas *canvas, int x, int y) {
    return (y - canvas->top) * canvas->width + x;
}

Color *canvas_pixel(const Canvas *canvas, int x, int y) {
    return &canvas->pixels[place_of(canvas, x, y)];
}

void canvas_fill(Canvas *canvas, Rectangle rectangle, Color color) {
    int right = rectangle.x + rectangle.width, bottom = rectangle.y + rectangle.height;
    for (int y = (int)most(rectangle.y, canvas->top); y < bottom && y < canvas->bottom; y++)
        for (int x = rectangle.x < 0 ? 0 : rectangle.x; x < right && x < canvas->width; x++)
            *canvas_pixel(canvas, x, y) = color;
}

static double distance_to_segment(PixelPoint point, PixelPoint from, PixelPoint to) {
    double dx = to.x - from.x, dy = to.y - from.y, px = point.x - from.x, py = point.y - from.y;
    double squared = dx * dx + dy * dy;
    double along = squared > 0 ? fmin(fmax((px * dx + py * dy) / squared, 0), 1) : 0;
    px -= along * dx;
    py -= along * dy;
    return sqrt(px * px + py * py);
}

void canvas_trace(Canvas *canvas, PixelPoint from, PixelPoint to, double thickness) {
    double reach = thickness / 2 + 0.5;
    int low[2] = {(int)fmax(fmin(from.x, to.x) - reach, 0),
                  (int)fmax(fmin(from.y, to.y) - reach, canvas->top)};
    int high[2] = {(int)fmin(fmax(from.x, to.x) + reach, canvas->width - 1),
                   (int)fmin(fmax(from.y, to.y) + reach, canvas->bottom - 1)};
    for (int y = low[1]; y <= high[1]; y++)
        for (int x = low[0]; x <= high[0]; x++) {
            double cover = 255 * fmin(reach - distance_to_segment((PixelPoint){x, y}, from, to), 1);
            uint8_t *traced = &canvas->traced[place_of(canvas, x, y)];
            if (cover > *traced) *traced = (uint8_t)cover;
        }
    for (int i = 0; i < 2; i++) {
        lower_to(&canvas->traced_low[i], low[i]);
        raise_to(&canvas->traced_high[i], high[i]);
    }
}

void canvas_paint(Canvas *canvas, Color color) {
    for (int y = canvas->traced_low[1]; y <= canvas->traced_high[1]; y++)
        for (int x = canvas->traced_low[0]; x <= canvas->traced_high[0]; x++) {
            uint8_t *traced = &canvas->traced[place_of(canvas, x, y)];
            Color *pixel = canvas_pixel(canvas, x, y);
            if (*traced) *pixel = color_mix(*pixel, color, *traced / 255.0);
            *traced = 0;
        }
    forget_traced_box(canvas);
}
