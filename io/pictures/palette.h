// The 256 colours that best stand for a picture's.
#pragma once

#include "io/pictures/picture.h"

enum { PALETTE_COLORS = 256, SHADE_BITS = 6, SHADES = 1 << 3 * SHADE_BITS };

// A shade is the colours that agree in the top bits of each channel.
typedef struct {
    Color colors[PALETTE_COLORS];
    uint8_t index_of_shade[SHADES];
} Palette;

// The caller frees the palette. It is NULL if memory ran out.
Palette *palette_for(Picture *picture);

static inline int shade_of(Color color) {
    enum { DROPPED = 8 - SHADE_BITS };
    return (color.red >> DROPPED << SHADE_BITS | color.green >> DROPPED) << SHADE_BITS |
           color.blue >> DROPPED;
}

// The colour must be one that the picture has.
static inline int palette_index(const Palette *palette, Color color) {
    return palette->index_of_shade[shade_of(color)];
}
