#include "runtime/files/gif.h"

#include "runtime/pictures/palette.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLEAR = PALETTE_COLORS,
    END = CLEAR + 1,
    INDEX_BITS = 8,
    MOST_CODES = 4096,
    TABLE_BITS = 13,
    BLOCK_BYTES = 255,
    LEAST_DELAY = 2, // in hundredths of a second; browsers slow down anything shorter
};

static void put_short(FILE *stream, int value) {
    fputc(value & 0xff, stream);
    fputc(value >> 8, stream);
}

void gif_write_header(FILE *stream, const Canvas *canvas) {
    static const char no_palette[] = "\x70\0\0", loops[] = "\x21\xff\x0bNETSCAPE2.0\x03\x01\0\0\0";
    fputs("GIF89a", stream);
    put_short(stream, canvas->width);
    put_short(stream, canvas->height);
    fwrite(no_palette, 1, sizeof no_palette - 1, stream);
    fwrite(loops, 1, sizeof loops - 1, stream);
}

// ---- LZW

typedef struct {
    FILE *stream;
    uint32_t bits; // not yet a whole byte
    int bit_count;
    uint8_t block[BLOCK_BYTES];
    int block_count;
    int next_code, code_bits;
    struct {
        uint32_t string; // 1 + (a known string's code, then one more index); 0 in an empty slot
        uint16_t code;
    } table[1 << TABLE_BITS];
} Encoder;

static void end_block(Encoder *encoder) {
    fputc(encoder->block_count, encoder->stream);
    fwrite(encoder->block, 1, encoder->block_count, encoder->stream);
    encoder->block_count = 0;
}

static void put_bits(Encoder *encoder, uint32_t bits, int count) {
    encoder->bits |= bits << encoder->bit_count;
    for (encoder->bit_count += count; encoder->bit_count >= 8; encoder->bit_count -= 8) {
        if (encoder->block_count == BLOCK_BYTES) end_block(encoder);
        encoder->block[encoder->block_count++] = encoder->bits & 0xff;
        encoder->bits >>= 8;
    }
}

// The decoder widens its codes once the next one would not fit.
static void put_code(Encoder *encoder, int code) {
    put_bits(encoder, code, encoder->code_bits);
    if (encoder->next_code == 1 << encoder->code_bits && encoder->next_code < MOST_CODES)
        encoder->code_bits++;
}

static void start_afresh(Encoder *encoder) {
    put_bits(encoder, CLEAR, encoder->code_bits);
    memset(encoder->table, 0, sizeof encoder->table);
    encoder->next_code = END + 1;
    encoder->code_bits = INDEX_BITS + 1;
}

// The code of the string so far, after one more index.
static int extend(Encoder *encoder, int code, int index) {
    uint32_t string = 1 + (code << INDEX_BITS | index), slot = string * 0x9e3779b1 >> (32 - TABLE_BITS);
    for (; encoder->table[slot].string; slot = (slot + 1) % (1 << TABLE_BITS))
        if (encoder->table[slot].string == string) return encoder->table[slot].code;
    put_code(encoder, code);
    if (encoder->next_code == MOST_CODES) {
        start_afresh(encoder);
    } else {
        encoder->table[slot].string = string;
        encoder->table[slot].code = encoder->next_code++;
    }
    return index;
}

static void write_pixels(Encoder *encoder, Picture *picture, const Palette *palette) {
    fputc(INDEX_BITS, encoder->stream);
    start_afresh(encoder);
    int code = palette_index(palette, *picture_row(picture, 0));
    for (int y = 0; y < picture->canvas.height; y++) {
        const Color *row = picture_row(picture, y);
        for (int x = y == 0; x < picture->canvas.width; x++)
            code = extend(encoder, code, palette_index(palette, row[x]));
    }
    put_code(encoder, code);
    put_bits(encoder, END, encoder->code_bits);
    put_bits(encoder, 0, -encoder->bit_count & 7);
    end_block(encoder);
    end_block(encoder);
}

// ---- Frames

static void describe_frame(FILE *stream, const Canvas *canvas, double fps, const Palette *palette) {
    static const char control[] = "\x21\xf9\x04\x04", image_at_corner[] = "\0\0\x2c\0\0\0\0";
    enum { OWN_PALETTE = 0x80 | (INDEX_BITS - 1) };
    fwrite(control, 1, sizeof control - 1, stream);
    put_short(stream, (int)fmax(LEAST_DELAY, rint(100 / fps)));
    fwrite(image_at_corner, 1, sizeof image_at_corner - 1, stream);
    put_short(stream, canvas->width);
    put_short(stream, canvas->height);
    fputc(OWN_PALETTE, stream);
    fwrite(palette->colors, sizeof *palette->colors, PALETTE_COLORS, stream);
}

bool gif_write_frame(FILE *stream, Picture *picture, double fps, Error *error) {
    Palette *palette = palette_for(picture);
    Encoder *encoder = malloc(sizeof *encoder);
    bool ok = palette && encoder;
    if (ok) {
        *encoder = (Encoder){stream, .code_bits = INDEX_BITS + 1};
        describe_frame(stream, &picture->canvas, fps, palette);
        write_pixels(encoder, picture, palette);
    }
    free(palette);
    free(encoder);
    return ok ? !picture->failed : error_out_of_memory(error);
}
