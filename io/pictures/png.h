// PNG images, through libpng.
#pragma once

#include "io/formats/file_array.h"
#include "io/pictures/picture.h"

// Grey levels in [0, 1], with the shape (height, width) and the bottom row first. `path` is for messages.
bool png_file_parse(const MappedFile *file, const char *path, Planes wanted, FileArray *array, Error *error);

typedef struct {
    uint32_t length, checksum; // a CRC-32
} PixelData;

// Faults of the stream are left in it. With `data`, it writes only what the file's IDAT chunks would hold,
// adds to the length, and goes on from the checksum.
bool png_file_write(FILE *stream, Picture *picture, PixelData *data, Error *error);
