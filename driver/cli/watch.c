// A character shows two pixels: the upper half block in one colour, on a background of another.
#include "driver/cli/watch.h"

#include "core/base/clock.h"
#include "core/base/integer.h"
#include "io/formats/disk.h"
#include "io/formats/format.h"
#include "io/pictures/picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_ROWS = 3 }; // the caption, the progress line, and one line of what came before

static const double frame_seconds = 0.04;

bool watch_check(const Program *program, Error *error) {
    ACTION_EACH (action, program->root) {
        if (action->kind != ACTION_WRITE) continue;
        const char *end = action->text.items[action->text.count - 1].text;
        if (format_of_path(end, PICTURE_FORMATS, "watch", error)) return true;
    }
    return error_set(
        error, STATUS_BAD_INPUT,
        "--watch shows the pictures that a run writes, and this one writes none; add a line such as "
        "`write \"u.png\" u` to its loop");
}

static int brightness(Color color) {
    return color.red + color.green + color.blue;
}

// The pixels that half a character stands for.
typedef struct {
    int64_t sum[3], count;
    Color darkest;
} PixelBlock;

static void add_pixel(PixelBlock *block, Color color) {
    block->sum[0] += color.red;
    block->sum[1] += color.green;
    block->sum[2] += color.blue;
    if (block->count++ == 0 || brightness(color) < brightness(block->darkest)) block->darkest = color;
}

// Fills row `y` of `down` rows, each of which has `across` blocks.
static void fill_blocks(Picture *picture, PixelBlock *blocks, int64_t y, int across, int down) {
    Rectangle area = picture->subject;
    int64_t top = y * area.height / down, bottom = most(top + 1, (y + 1) * area.height / down);
    memset(blocks, 0, across * sizeof *blocks);
    for (int64_t j = top; j < bottom; j++) {
        const Color *row = picture_row(picture, area.y + j) + area.x;
        for (int64_t x = 0; x < across; x++) {
            int64_t left = x * area.width / across, right = most(left + 1, (x + 1) * area.width / across);
            for (int64_t i = left; i < right; i++) add_pixel(&blocks[x], row[i]);
        }
    }
}

// A block shows its mean colour, or in a plot its darkest, so that thin curves stay visible.
static Color block_color(const Picture *picture, const PixelBlock *block) {
    int64_t count = most(block->count, 1);
    return picture->is_plot ? block->darkest
                            : (Color){block->sum[0] / count, block->sum[1] / count, block->sum[2] / count};
}

// The nearest of the levels 0, 95, 135, 175, 215 and 255 in the 256-colour cube.
static int cube_level(int channel) {
    return channel < 48 ? 0 : channel < 115 ? 1 : (channel - 35) / 40;
}

// `layer` is 38 for the letter and 48 for its background.
static void put_color(FILE *stream, int layer, Color color, bool has_all_colors) {
    if (has_all_colors)
        fprintf(stream, "\033[%d;2;%d;%d;%dm", layer, color.red, color.green, color.blue);
    else
        fprintf(stream, "\033[%d;5;%dm", layer,
                16 + 36 * cube_level(color.red) + 6 * cube_level(color.green) + cube_level(color.blue));
}

static void put_caption(FILE *stream, const Picture *picture, int columns) {
    char low[LABEL_BYTES], high[LABEL_BYTES], line[512];
    ruler_label(picture->range, picture->range.low, low);
    ruler_label(picture->range, picture->range.high, high);
    int length = snprintf(line, sizeof line, "%s from %s to %s, in %s", picture->scene.item->name, low, high,
                          picture->scene.request->path);
    length = (int)least(least(length, sizeof line - 1), columns);
    while ((line[length] & 0xc0) == 0x80) length--; // not within a letter
    fprintf(stream, "%.*s\033[K\n", length, line);
}

// Gives the count of lines, or 0 if memory runs out.
static int put_picture(FILE *stream, Picture *picture) {
    const char *claim = getenv("COLORTERM");
    bool has_all_colors = claim && (strcmp(claim, "truecolor") == 0 || strcmp(claim, "24bit") == 0);
    TerminalSize room = terminal_size();
    Rectangle area = picture->subject;
    double scale = fmin((room.columns - 1.0) / area.width, 2.0 * (room.rows - SPARE_ROWS) / area.height);
    int columns = (int)fmax(1, rint(area.width * scale)), rows = (int)fmax(1, rint(area.height * scale / 2));
    PixelBlock *upper = malloc(2 * sizeof *upper * columns);
    if (!upper) return 0;
    PixelBlock *lower = upper + columns;
    for (int row = 0; row < rows; row++) {
        fill_blocks(picture, upper, 2 * row, columns, 2 * rows);
        fill_blocks(picture, lower, 2 * row + 1, columns, 2 * rows);
        for (int column = 0; column < columns; column++) {
            put_color(stream, 38, block_color(picture, &upper[column]), has_all_colors);
            put_color(stream, 48, block_color(picture, &lower[column]), has_all_colors);
            fputs("▀", stream);
        }
        fputs("\033[0m\033[K\n", stream);
    }
    free(upper);
    put_caption(stream, picture, room.columns - 1);
    return rows + 1;
}

// Short of memory, the older picture stays.
void watch_take(Watch *watch, Picture *picture) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) return;
    int rows = put_picture(stream, picture);
    if (disk_close(stream) != 0 || rows == 0 || picture->failed) {
        free(text);
        return;
    }
    free(watch->text);
    watch->text = text;
    watch->rows = rows;
    watch->is_new = true;
    watch_refresh(watch);
}

static void draw(Watch *watch) {
    console_draw_above(watch->console, watch->text, watch->rows);
    watch->is_new = false;
    watch->drawn_at = clock_seconds();
}

void watch_refresh(Watch *watch) {
    if (!watch->text || !watch->console->is_terminal) return;
    bool is_wiped = watch->console->rows_above == 0;
    if (is_wiped || (watch->is_new && clock_seconds() - watch->drawn_at >= frame_seconds)) draw(watch);
}

void watch_close(Watch *watch) {
    if (!watch->text) return;
    draw(watch);
    watch->console->rows_above = 0;
    free(watch->text);
    watch->text = NULL;
}
