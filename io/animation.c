// .gif and .apng files, which grow by a frame at each `write` and are whole after each.
#include "core/base/integer.h"
#include "io/formats/disk.h"
#include "io/growing.h"
#include "io/pictures/apng.h"
#include "io/pictures/gif.h"

#include <errno.h>
#include <unistd.h>

enum { APNG_END_BYTES = 12 };

static const double usual_fps = 20, least_fps = 0.01, most_fps = 100;

static bool is_gif(const Growing *animation) {
    return path_has_extension(animation->path, ".gif");
}

static int frames_in(const Growing *animation) {
    return (int)animation->numbers[ANIMATION_FRAMES];
}

// A frame, and the mark that ends the file.
static bool encode(FILE *stream, const Growing *animation, Picture *picture, double fps, Error *error) {
    if (is_gif(animation)) return gif_add_frame(stream, picture, frames_in(animation) == 0, fps, error);
    if (!apng_write_frame(stream, picture, frames_in(animation), fps, error)) return false;
    apng_write_end(stream);
    return true;
}

static bool write_first(Growing *animation, Picture *picture, double fps, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, animation->path, error)) return false;
    bool is_whole = encode(file.stream, animation, picture, fps, error);
    animation->bytes = ftello(file.stream);
    return atomic_file_finish(&file, is_whole, error);
}

// ---- Later frames go behind the old end mark first, where readers don't look. Only then is the mark
// overwritten, which needs no more room on the disk.

typedef struct {
    int descriptor;
    int64_t mark_at, old_end, at;
    char over_mark[APNG_END_BYTES];
    int reason; // the errno of the first fault
} Appending;

static void put_at(Appending *appending, const char *bytes, size_t length, int64_t offset) {
    if (!appending->reason && !disk_write_at(appending->descriptor, bytes, length, offset))
        appending->reason = errno;
}

static ssize_t take_bytes(void *context, const char *bytes, size_t length) {
    Appending *appending = context;
    int64_t early = least(most(appending->old_end - appending->at, 0), (int64_t)length);
    if (early) memcpy(appending->over_mark + (appending->at - appending->mark_at), bytes, early);
    put_at(appending, bytes + early, length - early, appending->at + early);
    appending->at += (int64_t)length;
    return (ssize_t)length;
}

static int seek(void *context, off64_t *offset, int whence) {
    Appending *appending = context;
    *offset = appending->at = *offset + (whence == SEEK_CUR ? appending->at : 0);
    return 0;
}

static bool encode_behind(Appending *appending, const Growing *animation, Picture *picture, double fps,
                          Error *error) {
    FILE *stream = fopencookie(appending, "w", (cookie_io_functions_t){.write = take_bytes, .seek = seek});
    if (!stream) return error_out_of_memory(error);
    bool ok = encode(stream, animation, picture, fps, error);
    fclose(stream);
    return ok && (!appending->reason || disk_write_failed(animation->path, appending->reason, error));
}

static void reveal(Appending *appending, const Growing *animation) {
    put_at(appending, appending->over_mark, appending->old_end - appending->mark_at, appending->mark_at);
    if (is_gif(animation)) return;
    char count[APNG_COUNT_BYTES + 1]; // the stream adds a zero
    FILE *stream = fmemopen(count, sizeof count, "w");
    if (!stream) {
        appending->reason = errno;
        return;
    }
    apng_write_count(stream, frames_in(animation) + 1);
    fclose(stream);
    put_at(appending, count, APNG_COUNT_BYTES, APNG_COUNT_AT);
}

static bool append(Growing *animation, Picture *picture, double fps, Error *error) {
    int descriptor = disk_reopen(animation->path, animation->bytes, animation->path, error);
    if (descriptor < 0) return false;
    int64_t mark_at = animation->bytes - (is_gif(animation) ? 1 : APNG_END_BYTES);
    Appending appending = {descriptor, mark_at, animation->bytes, .at = mark_at};
    bool ok = encode_behind(&appending, animation, picture, fps, error);
    if (ok) reveal(&appending, animation);
    if (!ok && ftruncate(descriptor, animation->bytes) != 0 && errno != EINVAL)
        disk_write_failed(animation->path, errno, error);
    if (close(descriptor) != 0 && !appending.reason) appending.reason = errno;
    if (!ok) return false;
    if (appending.reason) return disk_write_failed(animation->path, appending.reason, error);
    animation->bytes = appending.at;
    return true;
}

// ---- Either

static bool check_frame(const Growing *animation, const Canvas *canvas, double fps, Error *error) {
    const char *path = animation->path;
    int width = (int)animation->numbers[ANIMATION_WIDTH], height = (int)animation->numbers[ANIMATION_HEIGHT];
    if (!(fps >= least_fps && fps <= most_fps))
        return error_set(error, STATUS_BAD_INPUT, "cannot write %s: `fps` must be from %g to %g, but is %g",
                         path, least_fps, most_fps, fps);
    if (frames_in(animation) && (canvas->width != width || canvas->height != height))
        return error_set(error, STATUS_BAD_INPUT,
                         "cannot write %s: this frame has %d x %d pixels, but the earlier ones have %d x %d",
                         path, canvas->width, canvas->height, width, height);
    if (is_gif(animation) && (canvas->width > GIF_LONGEST_SIDE || canvas->height > GIF_LONGEST_SIDE))
        return error_set(
            error, STATUS_BAD_INPUT,
            "cannot write %s: it would have %d x %d pixels, and a GIF has at most %d along a side", path,
            canvas->width, canvas->height, GIF_LONGEST_SIDE);
    return true;
}

bool animation_add_frame(Growing **list, const char *path, Picture *picture, const double *fps,
                         Error *error) {
    GrowingFile empty = {
        .path = path, .numbers = (double[ANIMATION_NUMBERS]){0}, .number_count = ANIMATION_NUMBERS};
    Growing *animation = growing_find(*list, GROWING_ANIMATION, path);
    if (!animation) animation = growing_add(list, GROWING_ANIMATION, empty, error);
    const Canvas *canvas = &picture->canvas;
    double rate = fps ? *fps : usual_fps;
    if (!animation || !check_frame(animation, canvas, rate, error)) return false;
    if (!(frames_in(animation) ? append : write_first)(animation, picture, rate, error)) return false;
    animation->numbers[ANIMATION_FRAMES]++;
    animation->numbers[ANIMATION_WIDTH] = canvas->width;
    animation->numbers[ANIMATION_HEIGHT] = canvas->height;
    return true;
}
