// Colour maps, by name.
#pragma once

#include "io/pictures/canvas.h"

enum { COLORMAP_STOPS = 33 };

// Colours are 0xRRGGBB.
typedef struct {
    const char *name;
    bool is_diverging;
    uint32_t hidden;                // a colour that is not in the map, for hidden cells
    uint32_t stops[COLORMAP_STOPS]; // evenly spaced
} Colormap;

// NULL gives the default. An unknown name is an error that lists the choices.
const Colormap *colormap_find(const char *name, Error *error);
// `position` is cut to [0, 1].
Color colormap_color(const Colormap *map, double position);
