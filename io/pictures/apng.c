// libpng knows only still pictures, so it makes each frame's pixel data and the chunks are made here.
#include "io/pictures/apng.h"

#include "io/pictures/png.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

enum { NAME_BYTES = 4, CHUNK_FRAME = 12, TICKS_PER_SECOND = 600 };

static void put_number(FILE *stream, uint32_t number) {
    uint32_t stored = htonl(number);
    fwrite(&stored, sizeof stored, 1, stream);
}

// A chunk's data is some whole numbers, then `length` bytes. Gives the checksum of what comes before those.
static uint32_t begin_chunk(FILE *stream, const char *name, const uint32_t *numbers, int count,
                            size_t length) {
    put_number(stream, count * sizeof *numbers + length);
    fwrite(name, 1, NAME_BYTES, stream);
    uLong check = crc32(0, (const Bytef *)name, NAME_BYTES);
    for (int i = 0; i < count; i++) {
        uint32_t stored = htonl(numbers[i]);
        put_number(stream, numbers[i]);
        check = crc32(check, (const Bytef *)&stored, sizeof stored);
    }
    return check;
}

static void put_chunk(FILE *stream, const char *name, const uint32_t *numbers, int count, const void *bytes,
                      size_t length) {
    uint32_t check = begin_chunk(stream, name, numbers, count, length);
    if (length) {
        fwrite(bytes, 1, length, stream);
        check = crc32(check, bytes, length);
    }
    put_number(stream, check);
}

void apng_write_count(FILE *stream, int frames) {
    enum { FOR_EVER = 0 };
    put_chunk(stream, "acTL", (uint32_t[]){frames, FOR_EVER}, 2, NULL, 0);
}

void apng_write_end(FILE *stream) {
    put_chunk(stream, "IEND", NULL, 0, NULL, 0);
}

static void put_header(FILE *stream, const Canvas *canvas) {
    static const uint8_t eight_bit_rgb[] = {8, 2, 0, 0, 0};
    fputs("\x89PNG\r\n\x1a\n", stream);
    put_chunk(stream, "IHDR", (uint32_t[]){canvas->width, canvas->height}, 2, eight_bit_rgb,
              sizeof eight_bit_rgb);
    apng_write_count(stream, 1);
}

static void put_control(FILE *stream, const Canvas *canvas, uint32_t frame, double fps) {
    static const uint8_t replaces_all[2] = {0, 0};
    uint32_t delay = (uint32_t)lrint(TICKS_PER_SECOND / fps) << 16 | TICKS_PER_SECOND;
    uint32_t control[] = {frame ? 2 * frame - 1 : 0, canvas->width, canvas->height, 0, 0, delay};
    put_chunk(stream, "fcTL", control, COUNT_OF(control), replaces_all, sizeof replaces_all);
}

// The chunk's length is known only once it has been written.
static bool put_pixels(FILE *stream, Picture *picture, uint32_t frame, Error *error) {
    uint32_t sequence = 2 * frame;
    int numbers = frame ? 1 : 0;
    PixelData data = {numbers * sizeof sequence,
                      begin_chunk(stream, frame ? "fdAT" : "IDAT", &sequence, numbers, 0)};
    if (!png_file_write(stream, picture, &data, error)) return false;
    put_number(stream, data.checksum);
    off_t chunk = (off_t)data.length + CHUNK_FRAME;
    bool went_back = fseeko(stream, -chunk, SEEK_CUR) == 0;
    if (went_back) put_number(stream, data.length);
    return (went_back && fseeko(stream, chunk - (off_t)sizeof data.length, SEEK_CUR) == 0) ||
           ferror(stream) ||
           error_set(error, STATUS_SYSTEM, "cannot go back in an .apng: %s", strerror(errno));
}

bool apng_write_frame(FILE *stream, Picture *picture, int frame, double fps, Error *error) {
    if (ftello(stream) < 0)
        return error_set(error, STATUS_SYSTEM, "an .apng must be a regular file: %s", strerror(errno));
    if (frame == 0) put_header(stream, &picture->canvas);
    put_control(stream, &picture->canvas, frame, fps);
    return put_pixels(stream, picture, frame, error);
}
