// PNG images, through libpng.
#pragma once

#include "io/formats/file_array.h"
#include "io/pictures/picture.h"

#include <stdio.h>

// Grey levels in [0, 1], with the shape (height, width) and the bottom row first. `path` is for messages.
bool png_file_parse(const MappedFile *file, const char *path, Planes wanted, FileArray *array, Error *error);
// Faults of the stream are left in it.
bool png_file_write(FILE *stream, Picture *picture, Error *error);

typedef struct {
    uint32_t length, checksum; // a CRC-32
} PixelData;

// Only what that file's IDAT chunks would hold. It adds to the length, and goes on from the checksum.
bool png_write_pixel_data(FILE *stream, Picture *picture, PixelData *data, Error *error);
