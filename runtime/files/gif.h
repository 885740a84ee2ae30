// The parts of an animated GIF. Faults of the stream are left in it.
#pragma once

#include "runtime/pictures/picture.h"

#include <stdio.h>

enum { GIF_LONGEST_SIDE = 65535, GIF_TRAILER = 0x3b };

// For a film that loops.
void gif_write_header(FILE *stream, const Canvas *canvas);
// Each frame has its own palette.
bool gif_write_frame(FILE *stream, Picture *picture, double fps, Error *error);
