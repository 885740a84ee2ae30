// The frames of an animated GIF, through giflib.
#pragma once

#include "io/pictures/picture.h"

enum { GIF_LONGEST_SIDE = 65535 };

// Writes a frame with its own palette, and the one byte that ends a file. The first frame also starts a film
// that loops; a later one goes in place of that byte. Faults of the stream are left in it.
bool gif_add_frame(FILE *stream, Picture *picture, bool is_first, double fps, Error *error);
