// PNG images, through libpng.
#pragma once

#include "runtime/files/file_array.h"
#include "runtime/pictures/canvas.h"

#include <stdio.h>

// Grey levels in [0, 1], with the shape (height, width) and the bottom row first. `path` is for messages.
bool png_file_parse(const unsigned char *bytes, size_t length, const char *path, FileArray *array,
                    Error *error);
// Faults of the stream are left in it.
bool png_file_write(FILE *stream, const Canvas *canvas, Error *error);
