// The parts of an animated PNG. Faults of the stream are left in it.
#pragma once

#include "io/pictures/picture.h"

enum { APNG_COUNT_AT = 33, APNG_COUNT_BYTES = 20 }; // of the chunk that counts the frames

// Frame 0 brings the file's header, and is what a viewer of still pictures shows. The stream must seek.
bool apng_write_frame(FILE *stream, Picture *picture, int frame, double fps, Error *error);
void apng_write_count(FILE *stream, int frames);
void apng_write_end(FILE *stream);
