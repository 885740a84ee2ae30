#include "runtime/files/animation.h"

#include "runtime/files/apng.h"
#include "runtime/files/disk.h"
#include "runtime/files/gif.h"

#include <errno.h>
#include <fcntl.h>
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
typedef struct {
    char *bytes;
    size_t length;
    size_t count_length; // APNG: of the chunk that counts the frames, which follows those bytes
} Addition;

static bool encode(const Animation *animation, const Canvas *canvas, double fps, Addition *addition,
                   Error *error) {
    size_t total = 0;
    FILE *stream = open_memstream(&addition->bytes, &total);
    if (!stream) return error_out_of_memory(error);
    bool ok, is_gif = animation->format == FORMAT_GIF;
    if (is_gif) {
        if (animation->frames == 0) gif_write_header(stream, canvas);
        ok = gif_write_frame(stream, canvas, fps, error);
        fputc(GIF_TRAILER, stream);
    } else {
        ok = apng_write_frame(stream, canvas, animation->frames, fps, error);
        apng_write_end(stream);
    }
    addition->length = ftell(stream);
    if (!is_gif) apng_write_count(stream, animation->frames + 1);
    bool is_whole = disk_close(stream) == 0;
    addition->count_length = total - addition->length;
    return ok && (is_whole || error_out_of_memory(error));
}

// The frame goes behind the old end mark first, where readers don't look. Only then is the mark overwritten,
// which needs no more room on the disk.
static bool append(const Animation *animation, const Addition *addition, size_t mark, Error *error) {
    int descriptor = open(animation->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return disk_write_failed(animation->path, errno, error);
    const char *bytes = addition->bytes;
    bool ok = disk_write_at(descriptor, bytes + mark, addition->length - mark, animation->bytes);
    int reason = ok ? 0 : errno;
    if (!ok && ftruncate(descriptor, animation->bytes) != 0 && errno != EINVAL) reason = errno;
    if (ok && !(disk_write_at(descriptor, bytes, mark, animation->bytes - (int64_t)mark) &&
                disk_write_at(descriptor, bytes + addition->length, addition->count_length, APNG_COUNT_AT)))
        reason = errno;
    if (close(descriptor) != 0 && !reason) reason = errno;
    return !reason || disk_write_failed(animation->path, reason, error);
}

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

bool animation_add_frame(Animation **list, const char *path, const Canvas *canvas, const double *fps,
                         Error *error) {
    Animation *animation = find_or_add(list, path, error);
    double rate = fps ? *fps : usual_fps;
    if (!animation || !check_frame(animation, canvas, rate, error)) return false;
    size_t mark = animation->frames == 0 ? 0 : animation->format == FORMAT_GIF ? 1 : APNG_END_BYTES;
    Addition addition = {0};
    bool ok = encode(animation, canvas, rate, &addition, error) &&
              (mark ? append(animation, &addition, mark, error)
                    : disk_write_file(path, addition.bytes, addition.length, error));
    free(addition.bytes);
    if (!ok) return false;
    animation->frames++;
    animation->width = canvas->width;
    animation->height = canvas->height;
    animation->bytes += (int64_t)(addition.length - mark);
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
