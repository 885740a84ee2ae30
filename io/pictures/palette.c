// The group of shades with the largest squared error is split at its mean, until there are enough groups.
#include "io/pictures/palette.h"

#include <math.h>
#include <stdlib.h>

enum { CHANNELS = 3 };

typedef struct {
    int shade;
    double pixels, sum[CHANNELS];
} Bin;

typedef struct {
    Bin *bins;
    int count;
    double mean[CHANNELS];
    int widest;   // channel
    double error; // along it
} ShadeGroup;

static ShadeGroup group_of(Bin *bins, int count) {
    ShadeGroup group = {bins, count, .error = 0};
    for (int c = 0; c < CHANNELS; c++) {
        double pixels = 0, sum = 0, error = 0;
        for (const Bin *bin = bins; bin < bins + count; bin++) {
            pixels += bin->pixels;
            sum += bin->sum[c];
        }
        group.mean[c] = sum / pixels;
        for (const Bin *bin = bins; count > 1 && bin < bins + count; bin++) {
            double off = bin->sum[c] / bin->pixels - group.mean[c];
            error += off * off * sqrt(bin->pixels); // rare colours, such as those of labels, count too
        }
        if (error > group.error) group.widest = c;
        group.error = fmax(group.error, error);
    }
    return group;
}

// Bins of different shades differ by a whole step in some channel, so neither part is empty.
static ShadeGroup split(ShadeGroup *group) {
    Bin *bins = group->bins;
    int below = 0, count = group->count, c = group->widest;
    for (int i = 0; i < count; i++) {
        Bin bin = bins[i];
        if (bin.sum[c] / bin.pixels >= group->mean[c]) continue;
        bins[i] = bins[below];
        bins[below++] = bin;
    }
    *group = group_of(bins, below);
    return group_of(bins + below, count - below);
}

static void add_row(Bin *bins, const Color *row, int width) {
    for (const Color *color = row; color < row + width; color++) {
        Bin *bin = &bins[shade_of(*color)];
        bin->pixels++;
        bin->sum[0] += color->red;
        bin->sum[1] += color->green;
        bin->sum[2] += color->blue;
    }
}

// Moves the shades that occur to the front, and counts them.
static int fill_bins(Picture *picture, Bin *bins) {
    for (int y = 0; y < picture->canvas.height; y++)
        add_row(bins, picture_row(picture, y), picture->canvas.width);
    int count = 0;
    for (int shade = 0; shade < SHADES; shade++) {
        if (bins[shade].pixels == 0) continue;
        bins[count] = bins[shade];
        bins[count++].shade = shade;
    }
    return count;
}

static void choose_colors(Palette *palette, Bin *bins, int bin_count) {
    ShadeGroup groups[PALETTE_COLORS] = {group_of(bins, bin_count)};
    int count = 1;
    while (count < PALETTE_COLORS && count < bin_count) {
        ShadeGroup *worst = groups;
        for (ShadeGroup *group = groups; group < groups + count; group++)
            if (group->error > worst->error) worst = group;
        groups[count++] = split(worst);
    }
    for (int i = 0; i < count; i++) {
        const double *mean = groups[i].mean;
        palette->colors[i] =
            (Color){(uint8_t)lrint(mean[0]), (uint8_t)lrint(mean[1]), (uint8_t)lrint(mean[2])};
        for (int k = 0; k < groups[i].count; k++)
            palette->index_of_shade[groups[i].bins[k].shade] = (uint8_t)i;
    }
}

Palette *palette_for(Picture *picture) {
    Bin *bins = calloc(SHADES, sizeof *bins);
    Palette *palette = bins ? calloc(1, sizeof *palette) : NULL;
    if (palette) choose_colors(palette, bins, fill_bins(picture, bins));
    free(bins);
    return palette;
}
