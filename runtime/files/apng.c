// libpng knows only still pictures, so each frame is made as one and its pixel data is wrapped anew.
#include "runtime/files/apng.h"

#include "core/arena.h"
#include "runtime/files/disk.h"
#include "runtime/files/png.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { NAME_BYTES = 4, CHUNK_HEAD = 8, CHUNK_FRAME = 12, TICKS_PER_SECOND = 600 };

// Its data is some whole numbers, then some bytes.
static void put_chunk(FILE *stream, const char *name, const uint32_t *numbers, int count, const void *bytes,
                      size_t length) {
    uint32_t size = htonl(count * sizeof *numbers + length);
    fwrite(&size, sizeof size, 1, stream);
    fwrite(name, 1, NAME_BYTES, stream);
    uLong check = crc32(0, (const Bytef *)name, NAME_BYTES);
    for (int i = 0; i < count; i++) {
        uint32_t number = htonl(numbers[i]);
        fwrite(&number, sizeof number, 1, stream);
        check = crc32(check, (const Bytef *)&number, sizeof number);
    }
    if (length) {
        fwrite(bytes, 1, length, stream);
        check = crc32(check, bytes, length);
    }
    uint32_t stored = htonl(check);
    fwrite(&stored, sizeof stored, 1, stream);
}

void apng_write_count(FILE *stream, int frames) {
    enum { FOR_EVER = 0 };
    put_chunk(stream, "acTL", (uint32_t[]){frames, FOR_EVER}, 2, NULL, 0);
}

void apng_write_end(FILE *stream) {
    put_chunk(stream, "IEND", NULL, 0, NULL, 0);
}

// Joins a PNG's pixel data in place, after its header, and gives its length.
static size_t gather_pixels(char *png, size_t length) {
    size_t gathered = 0;
    for (size_t at = APNG_COUNT_AT, size; at < length; at += size + CHUNK_FRAME) {
        uint32_t stored;
        memcpy(&stored, png + at, sizeof stored);
        size = ntohl(stored);
        if (memcmp(png + at + sizeof stored, "IDAT", NAME_BYTES) != 0) continue;
        memmove(png + APNG_COUNT_AT + gathered, png + at + CHUNK_HEAD, size);
        gathered += size;
    }
    return gathered;
}

static void wrap_frame(FILE *stream, const Canvas *canvas, uint32_t frame, double fps, char *png,
                       size_t length) {
    static const uint8_t replaces_all[2] = {0, 0};
    if (frame == 0) {
        fwrite(png, 1, APNG_COUNT_AT, stream);
        apng_write_count(stream, 1);
    }
    uint32_t delay = (uint32_t)lrint(TICKS_PER_SECOND / fps) << 16 | TICKS_PER_SECOND, sequence = 2 * frame;
    uint32_t control[] = {frame ? sequence - 1 : 0, canvas->width, canvas->height, 0, 0, delay};
    put_chunk(stream, "fcTL", control, COUNT_OF(control), replaces_all, sizeof replaces_all);
    put_chunk(stream, frame ? "fdAT" : "IDAT", &sequence, frame ? 1 : 0, png + APNG_COUNT_AT,
              gather_pixels(png, length));
}

bool apng_write_frame(FILE *stream, const Canvas *canvas, int frame, double fps, Error *error) {
    char *png = NULL;
    size_t length = 0;
    FILE *still = open_memstream(&png, &length);
    if (!still) return error_out_of_memory(error);
    bool ok = png_file_write(still, canvas, error), is_whole = disk_close(still) == 0;
    ok = ok && (is_whole || error_out_of_memory(error));
    if (ok) wrap_frame(stream, canvas, frame, fps, png, length);
    free(png);
    return ok;
}
