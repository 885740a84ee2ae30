#include "runtime/files/png.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { SIGNATURE_BYTES = 8, MOST_PIXELS = 1 << 28, RGBA16_BYTES = 8 };
enum { BEST_COMPRESSION = 1032 }; // the most that deflate can shrink anything

// libpng reports a fault by a jump, so whatever must survive one lives here.
typedef struct {
    png_structp png;
    png_infop info;
    char fault[200];
    const unsigned char *bytes;
    size_t length, offset;
    unsigned char *pixels;
    double *levels;
} Codec;

static void on_fault(png_structp png, png_const_charp message) {
    Codec *codec = png_get_error_ptr(png);
    snprintf(codec->fault, sizeof codec->fault, "%s", message);
    png_longjmp(png, 1);
}

// Warnings concern colour profiles and other chunks that have no bearing on the pixels.
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep destination, size_t count) {
    Codec *codec = png_get_io_ptr(png);
    if (count > codec->length - codec->offset) png_error(png, "the file is cut short");
    memcpy(destination, codec->bytes + codec->offset, count);
    codec->offset += count;
}

// The luma of the stored values, with no gamma, on white paper. Whole numbers keep greys exact.
static double grey_level(const unsigned char *pixel) {
    const int64_t full = 65535, parts = 1000;
    int64_t rgba[4];
    for (int i = 0; i < 4; i++) rgba[i] = pixel[2 * i] << 8 | pixel[2 * i + 1];
    int64_t luma = 299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2];
    return (double)(luma * rgba[3] + parts * full * (full - rgba[3])) / (double)(parts * full * full);
}

static bool read_levels(Codec *codec, const char *path, FileArray *array, Error *error) {
    png_structp png = codec->png;
    png_set_read_fn(png, codec, read_bytes);
    png_read_info(png, codec->info);
    size_t width = png_get_image_width(png, codec->info), height = png_get_image_height(png, codec->info);
    if (width * height > MOST_PIXELS)
        return bad_file(error, path, "it has %zu x %zu pixels, and the limit is %d in all", width, height,
                        MOST_PIXELS);
    if (png_get_rowbytes(png, codec->info) * height / BEST_COMPRESSION > codec->length)
        png_error(png, "the file is cut short");
    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, codec->info);

    // Each pass of an interlaced image adds to the rows of the one before.
    size_t row_bytes = width * RGBA16_BYTES, kept_rows = passes > 1 ? height : 1;
    codec->pixels = calloc(kept_rows, row_bytes);
    codec->levels = malloc(width * height * sizeof *codec->levels);
    if (!codec->pixels || !codec->levels) return error_out_of_memory(error);
    for (int pass = 1; pass <= passes; pass++)
        for (size_t y = 0; y < height; y++) {
            unsigned char *row = codec->pixels + y % kept_rows * row_bytes;
            png_read_row(png, row, NULL);
            for (size_t x = 0; pass == passes && x < width; x++)
                codec->levels[(height - 1 - y) * width + x] = grey_level(row + x * RGBA16_BYTES);
        }
    png_read_end(png, NULL);
    *array = file_array_of_doubles((FileShape){2, {(int64_t)height, (int64_t)width}, false}, codec->levels);
    codec->levels = NULL;
    return true;
}

static bool read_or_catch(Codec *codec, const char *path, FileArray *array, Error *error) {
    if (setjmp(png_jmpbuf(codec->png))) return bad_file(error, path, "the PNG is damaged: %s", codec->fault);
    return read_levels(codec, path, array, error);
}

bool png_file_parse(const unsigned char *bytes, size_t length, const char *path, FileArray *array,
                    Error *error) {
    *array = (FileArray){0};
    if (length < SIGNATURE_BYTES || png_sig_cmp(bytes, 0, SIGNATURE_BYTES) != 0)
        return bad_file(error, path, length ? "it is not a PNG image" : "it is empty");
    Codec codec = {.bytes = bytes, .length = length};
    codec.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &codec, on_fault, on_warning);
    codec.info = png_create_info_struct(codec.png);
    bool ok = codec.info ? read_or_catch(&codec, path, array, error) : error_out_of_memory(error);
    png_destroy_read_struct(&codec.png, &codec.info, NULL);
    free(codec.pixels);
    free(codec.levels);
    return ok;
}

typedef struct {
    FILE *stream;
    PixelData *data; // NULL for the whole file
} Sink;

static void write_bytes(png_structp png, png_bytep bytes, size_t count) {
    enum { IDAT = 'I' << 24 | 'D' << 16 | 'A' << 8 | 'T' };
    const Sink *sink = png_get_io_ptr(png);
    if (sink->data) {
        if (!(png_get_io_state(png) & PNG_IO_CHUNK_DATA) || png_get_io_chunk_type(png) != IDAT) return;
        sink->data->length += (uint32_t)count;
        sink->data->checksum = (uint32_t)crc32_z(sink->data->checksum, bytes, count);
    }
    fwrite(bytes, 1, count, sink->stream);
}

// Without this, libpng would take the sink for a stream.
static void leave_unflushed(png_structp png) {
    (void)png;
}

static bool write_or_catch(Codec *codec, Sink *sink, Picture *picture, Error *error) {
    enum { QUICK_COMPRESSION = 4 };
    png_structp png = codec->png;
    const Canvas *canvas = &picture->canvas;
    if (setjmp(png_jmpbuf(png))) return error_set(error, STATUS_SYSTEM, "libpng failed: %s", codec->fault);
    png_set_write_fn(png, sink, write_bytes, leave_unflushed);
    png_set_compression_level(png, QUICK_COMPRESSION);
    png_set_IHDR(png, codec->info, (png_uint_32)canvas->width, (png_uint_32)canvas->height, 8,
                 PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, codec->info);
    for (int y = 0; y < canvas->height; y++) png_write_row(png, (png_const_bytep)picture_row(picture, y));
    png_write_end(png, NULL);
    return !picture->failed;
}

static bool write_to(Sink sink, Picture *picture, Error *error) {
    Codec codec = {0};
    codec.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &codec, on_fault, on_warning);
    codec.info = png_create_info_struct(codec.png);
    bool ok = codec.info ? write_or_catch(&codec, &sink, picture, error) : error_out_of_memory(error);
    png_destroy_write_struct(&codec.png, &codec.info);
    return ok;
}

bool png_file_write(FILE *stream, Picture *picture, Error *error) {
    return write_to((Sink){stream, NULL}, picture, error);
}

bool png_write_pixel_data(FILE *stream, Picture *picture, PixelData *data, Error *error) {
    return write_to((Sink){stream, data}, picture, error);
}
