#include "io/animation.h"

#include "core/base/integer.h"
#include "io/formats/disk.h"
#include "io/pictures/apng.h"
#include "io/pictures/gif.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { APNG_END_BYTES = 12, LARGEST_COUNT = 1 << 30 };

static const double usual_fps = 20, least_fps = 0.01, most_fps = 100;

struct Animation {
    Animation *next;
    char *path;
    Format format;
    int frames, width, height;
    int64_t bytes;
};

static Animation *find_or_add(Animation **list, const char *path, Error *error) {
    while (*list && strcmp((*list)->path, path) != 0) list = &(*list)->next;
    if (*list) return *list;
    Format format = format_of_path(path, ANIMATION_FORMATS, "write", error);
    if (!format) return NULL;
    Animation *animation = malloc(sizeof *animation);
    if (animation) *animation = (Animation){.path = strdup(path), .format = format};
    if (animation && animation->path) return *list = animation;
    free(animation);
    error_out_of_memory(error);
    return NULL;
}

// A frame, and the mark that ends the file.
static bool encode(FILE *stream, const Animation *animation, Picture *picture, double fps, Error *error) {
    if (animation->format == FORMAT_GIF)
        return gif_add_frame(stream, picture, animation->frames == 0, fps, error);
    if (!apng_write_frame(stream, picture, animation->frames, fps, error)) return false;
    apng_write_end(stream);
    return true;
}

static bool write_first(Animation *animation, Picture *picture, double fps, Error *error) {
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

static bool encode_behind(Appending *appending, const Animation *animation, Picture *picture, double fps,
                          Error *error) {
    FILE *stream = fopencookie(appending, "w", (cookie_io_functions_t){.write = take_bytes, .seek = seek});
    if (!stream) return error_out_of_memory(error);
    bool ok = encode(stream, animation, picture, fps, error);
    fclose(stream);
    return ok && (!appending->reason || disk_write_failed(animation->path, appending->reason, error));
}

static void reveal(Appending *appending, const Animation *animation) {
    put_at(appending, appending->over_mark, appending->old_end - appending->mark_at, appending->mark_at);
    if (animation->format == FORMAT_GIF) return;
    char count[APNG_COUNT_BYTES + 1]; // the stream adds a zero
    FILE *stream = fmemopen(count, sizeof count, "w");
    if (!stream) {
        appending->reason = errno;
        return;
    }
    apng_write_count(stream, animation->frames + 1);
    fclose(stream);
    put_at(appending, count, APNG_COUNT_BYTES, APNG_COUNT_AT);
}

static bool append(Animation *animation, Picture *picture, double fps, Error *error) {
    int descriptor = disk_reopen(animation->path, animation->bytes, animation->path, error);
    if (descriptor < 0) return false;
    int64_t mark_at = animation->bytes - (animation->format == FORMAT_GIF ? 1 : APNG_END_BYTES);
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

// ---- The list

static bool check_frame(const Animation *animation, const Canvas *canvas, double fps, Error *error) {
    const char *path = animation->path;
    if (!(fps >= least_fps && fps <= most_fps))
        return error_set(error, STATUS_BAD_INPUT, "cannot write %s: `fps` must be from %g to %g, but is %g",
                         path, least_fps, most_fps, fps);
    if (animation->frames && (canvas->width != animation->width || canvas->height != animation->height))
        return error_set(error, STATUS_BAD_INPUT,
                         "cannot write %s: this frame has %d x %d pixels, but the earlier ones have %d x %d",
                         path, canvas->width, canvas->height, animation->width, animation->height);
    if (animation->format == FORMAT_GIF &&
        (canvas->width > GIF_LONGEST_SIDE || canvas->height > GIF_LONGEST_SIDE))
        return error_set(
            error, STATUS_BAD_INPUT,
            "cannot write %s: it would have %d x %d pixels, and a GIF has at most %d along a side", path,
            canvas->width, canvas->height, GIF_LONGEST_SIDE);
    return true;
}

bool animation_add_frame(Animation **list, const char *path, Picture *picture, const double *fps,
                         Error *error) {
    Animation *animation = find_or_add(list, path, error);
    const Canvas *canvas = &picture->canvas;
    double rate = fps ? *fps : usual_fps;
    if (!animation || !check_frame(animation, canvas, rate, error)) return false;
    if (!(animation->frames ? append : write_first)(animation, picture, rate, error)) return false;
    animation->frames++;
    animation->width = canvas->width;
    animation->height = canvas->height;
    return true;
}

void animation_free_all(Animation *list) {
    while (list) {
        Animation *next = list->next;
        free(list->path);
        free(list);
        list = next;
    }
}

bool animation_visit_all(const Animation *list, GrowingVisitor visitor, Error *error) {
    for (const Animation *each = list; each; each = each->next) {
        double numbers[] = {each->frames, each->width, each->height};
        GrowingFile file = {"animation", each->path, .numbers = numbers, .number_count = 3};
        if (each->frames && !visitor.visit(visitor.context, &file, error)) return false;
    }
    return true;
}

bool animation_adopt(Animation **list, const GrowingFile *file, const void *bytes, size_t length,
                     Error *error) {
    bool is_valid = file->number_count == 3 && length > APNG_COUNT_AT;
    for (int i = 0; is_valid && i < 3; i++)
        is_valid = file->numbers[i] >= 1 && file->numbers[i] <= LARGEST_COUNT;
    if (!is_valid) return growing_file_refuse(file, error);
    Animation *animation = find_or_add(list, file->path, error);
    if (!animation || !disk_write_file(file->path, bytes, length, error)) return false;
    animation->frames = (int)file->numbers[0];
    animation->width = (int)file->numbers[1];
    animation->height = (int)file->numbers[2];
    animation->bytes = (int64_t)length;
    return true;
}
