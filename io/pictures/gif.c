#include "io/pictures/gif.h"

#include "io/pictures/palette.h"

#include <gif_lib.h>
#include <math.h>
#include <stdlib.h>

enum {
    INDEX_BITS = 8,
    LEAST_DELAY = 2, // in hundredths of a second; browsers slow down anything shorter
};

_Static_assert(sizeof(Color) == sizeof(GifColorType), "a palette goes to giflib as it is");

// giflib hears of no fault of the stream, so it can fail only for lack of memory.
static int put_bytes(GifFileType *gif, const GifByteType *bytes, int count) {
    fwrite(bytes, 1, count, gif->UserData);
    return count;
}

static bool put_header(GifFileType *gif, const Canvas *canvas) {
    static const char application[] = "NETSCAPE2.0", loop_for_ever[] = {1, 0, 0};
    EGifSetGifVersion(gif, true);
    return EGifPutScreenDesc(gif, canvas->width, canvas->height, INDEX_BITS, 0, NULL) &&
           EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif, sizeof application - 1, application) &&
           EGifPutExtensionBlock(gif, sizeof loop_for_ever, loop_for_ever) && EGifPutExtensionTrailer(gif);
}

static bool put_delay(GifFileType *gif, double fps) {
    GraphicsControlBlock control = {.DisposalMode = DISPOSE_DO_NOT,
                                    .DelayTime = (int)fmax(LEAST_DELAY, rint(100 / fps)),
                                    .TransparentColor = NO_TRANSPARENT_COLOR};
    GifByteType bytes[4];
    return EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, (int)EGifGCBToExtension(&control, bytes), bytes);
}

static bool put_image(GifFileType *gif, Picture *picture) {
    const Canvas *canvas = &picture->canvas;
    Palette *palette = palette_for(picture);
    GifPixelType *indices = malloc(canvas->width);
    bool ok = palette && indices;
    if (ok) {
        ColorMapObject colors = {PALETTE_COLORS, INDEX_BITS, .Colors = (GifColorType *)palette->colors};
        ok = EGifPutImageDesc(gif, 0, 0, canvas->width, canvas->height, false, &colors);
    }
    for (int y = 0; ok && y < canvas->height; y++) {
        const Color *row = picture_row(picture, y);
        for (int x = 0; x < canvas->width; x++) indices[x] = palette_index(palette, row[x]);
        ok = EGifPutLine(gif, indices, canvas->width);
    }
    free(palette);
    free(indices);
    return ok;
}

// giflib has no call to append, but it writes a header only when asked, and a frame needs nothing from one.
bool gif_add_frame(FILE *stream, Picture *picture, bool is_first, double fps, Error *error) {
    GifFileType *gif = EGifOpen(stream, put_bytes, NULL);
    if (!gif) return error_out_of_memory(error);
    bool ok =
        (!is_first || put_header(gif, &picture->canvas)) && put_delay(gif, fps) && put_image(gif, picture);
    EGifCloseFile(gif, NULL);
    return ok ? !picture->failed : error_out_of_memory(error);
}
