// The plane or line of cells that a picture shows, and what all kinds of picture share.
#pragma once

#include "runtime/pictures/colormap.h"
#include "runtime/pictures/font.h"
#include "runtime/pictures/picture.h"

enum { INK = 0x1f2430, FAINT_INK = 0x565e6c, NAN_COLOR = 0xff00ff };

typedef struct {
    const WriteRequest *request;
    const ItemView *item;
    const Colormap *colormap;
    int across, up; // grid axes; `up` means nothing if there is one row
    int columns, rows;
    int64_t plane; // the index along z, if the items have all three axes
    int scale;     // pixels per cell; 0 if not given
} Scene;

// Row 0 is the lowest.
double scene_value(const Scene *scene, const ComponentView *component, int column, int row);
bool scene_hides(const Scene *scene, int column, int row);
// The range that was given, or else that of the finite values on show.
Range scene_range(const Scene *scene);
// The item's name at `left`, and any time at `right`.
void scene_draw_heading(const Scene *scene, Canvas *canvas, int left, int right, int baseline, double size);

// Each makes the canvas.
bool map_draw(const Scene *scene, Picture *picture, Error *error);
bool plot_draw(const Scene *scene, Picture *picture, Error *error);

// Shades the cells, already drawn in `area`, with streaks along the `lic` vector.
bool lic_draw(const Scene *scene, Canvas *canvas, Rectangle area, Error *error);
