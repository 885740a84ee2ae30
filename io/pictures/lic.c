// Line integral convolution: fixed noise, averaged along the streamline through each pixel.
#include "io/pictures/scene.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    STEPS = 18,       // each way, a pixel long: longer ones would let the grain of the noise through
    NOISE_SIDE = 512, // the noise repeats
    BATCH = 16,       // streamlines followed together, so that the processor can overlap their steps
};

static const double CONTRAST = 0.16;

typedef struct {
    float x, y;
} Vector;

// Positions are in pixels from the lower left corner.
typedef struct {
    int width, height;
    float cells_per_pixel;
    // Unit vectors, zero where there is no flow to show. A halo of copies spares the interpolation any tests.
    Vector *directions;
    int first_row, row_length;                   // they are those of the rows that the scene holds
    float noise[NOISE_SIDE + 1][NOISE_SIDE + 1]; // of variance 1
    float weights[STEPS];
} Flow;

static Vector direction_of_cell(const Scene *scene, int column, int row) {
    const WriteRequest *request = scene->request;
    bool is_planar = item_component_count(request->lic) == 2;
    const ComponentView *across = &request->lic->components[is_planar ? 0 : scene->across];
    const ComponentView *up = &request->lic->components[is_planar ? 1 : scene->up];
    // Cells are drawn square, whatever their real shape.
    double x = scene_value(scene, across, column, row) / request->geometry.spacing[scene->across];
    double y = scene_value(scene, up, column, row) / request->geometry.spacing[scene->up];
    double length = hypot(x, y);
    if (!isnormal(length) || scene_hides(scene, column, row)) return (Vector){0, 0};
    return (Vector){(float)(x / length), (float)(y / length)};
}

static int nearest_inside(int index, int count) {
    return index < 0 ? 0 : index < count ? index : count - 1;
}

static void fill_directions(Flow *flow, const Scene *scene, int rows) {
    for (int row = -1; row <= rows; row++)
        for (int column = -1; column <= scene->columns; column++)
            flow->directions[(row + 1) * flow->row_length + column + 1] = direction_of_cell(
                scene, nearest_inside(column, scene->columns), flow->first_row + nearest_inside(row, rows));
}

static void fill_noise(Flow *flow) {
    uint64_t state = 1;
    for (int y = 0; y < NOISE_SIDE; y++) {
        for (int x = 0; x < NOISE_SIDE; x++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            flow->noise[y][x] = state >> 63 ? 1 : -1;
        }
        flow->noise[y][NOISE_SIDE] = flow->noise[y][0];
    }
    for (int x = 0; x <= NOISE_SIDE; x++) flow->noise[NOISE_SIDE][x] = flow->noise[0][x];
}

// A bell, scaled so that a whole streamline's sum has a variance near 1.
static void fill_weights(Flow *flow) {
    float squares = 0;
    for (int i = 0; i < STEPS; i++) {
        float t = (float)i / STEPS;
        flow->weights[i] = (1 - t * t) * (1 - t * t);
        squares += 2 * flow->weights[i] * flow->weights[i];
    }
    for (int i = 0; i < STEPS; i++)
        flow->weights[i] /= sqrtf(squares * 0.6f); // interpolation calms the noise
}

static float bilinear(float a, float b, float c, float d, float s, float t) {
    float low = a + (b - a) * s, high = c + (d - c) * s;
    return low + (high - low) * t;
}

static inline Vector direction_at(const Flow *flow, Vector at) {
    float x = at.x * flow->cells_per_pixel + 0.5f, y = at.y * flow->cells_per_pixel + 0.5f;
    int column = (int)x, row = (int)y;
    const Vector *low = &flow->directions[(row - flow->first_row) * flow->row_length + column],
                 *high = low + flow->row_length;
    float s = x - (float)column, t = y - (float)row;
    return (Vector){bilinear(low[0].x, low[1].x, high[0].x, high[1].x, s, t),
                    bilinear(low[0].y, low[1].y, high[0].y, high[1].y, s, t)};
}

static inline float noise_at(const Flow *flow, Vector at) {
    unsigned x = (unsigned)at.x, y = (unsigned)at.y;
    const float *low = &flow->noise[y % NOISE_SIDE][x % NOISE_SIDE];
    const float *high = &flow->noise[y % NOISE_SIDE + 1][x % NOISE_SIDE];
    return bilinear(low[0], low[1], high[0], high[1], at.x - (float)x, at.y - (float)y);
}

static bool is_inside(const Flow *flow, Vector at) {
    return at.x >= 0 && at.y >= 0 && at.x < (float)flow->width && at.y < (float)flow->height;
}

// Adds half the streamline through each of the pixels from (x, y) on; `sign` picks the half.
static void follow(const Flow *flow, int x, int y, float sign, float sums[BATCH]) {
    Vector at[BATCH];
    for (int i = 0; i < BATCH; i++) at[i] = (Vector){(float)(x + i) + 0.5f, (float)y + 0.5f};
    for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < BATCH; i++) {
            if (!is_inside(flow, at[i])) continue;
            Vector direction = direction_at(flow, at[i]);
            float strength = direction.x * direction.x + direction.y * direction.y; // fades at walls
            sums[i] += flow->weights[step] * (step ? strength : strength / 2) * noise_at(flow, at[i]);
            at[i].x += sign * direction.x;
            at[i].y += sign * direction.y;
        }
}

// Streaks are both lighter and darker, so that the colours stay near those of the colour bar.
static Color shade(Color color, double streak) {
    double amount = CONTRAST * fmin(fabs(streak), 2.5);
    return streak < 0 ? color_mix(color, color_from_hex(0), amount)
                      : color_mix(color, color_from_hex(0xffffff), amount * 0.7);
}

static void shade_row(const Flow *flow, const Scene *scene, Color *pixels, int y) {
    int scale = flow->width / scene->columns;
    for (int x = 0; x < flow->width; x += BATCH) {
        float sums[BATCH] = {0};
        follow(flow, x, y, 1, sums);
        follow(flow, x, y, -1, sums);
        for (int i = 0; i < BATCH && x + i < flow->width; i++)
            if (!scene_hides(scene, (x + i) / scale, y / scale))
                pixels[x + i] = shade(pixels[x + i], sums[i]);
    }
}

// With some to spare for interpolation, and for the rounding of positions in a tall picture.
int lic_reach(int scale) {
    return STEPS / scale + 4;
}

bool lic_draw(const Scene *scene, Canvas *canvas, Rectangle area, Error *error) {
    Planes rows = scene->slowest == scene->up ? scene->held : (Planes){0, scene->rows};
    int foot = area.y + area.height, low = MAX(foot - canvas->bottom, 0),
        high = MIN(foot - canvas->top, area.height);
    Flow *flow = malloc(sizeof *flow);
    Vector *directions = calloc((size_t)(scene->columns + 2) * (size_t)(rows.count + 2), sizeof *directions);
    bool ok = flow && directions;
    if (ok) {
        flow->width = area.width;
        flow->height = area.height;
        flow->cells_per_pixel = (float)scene->columns / (float)area.width;
        flow->directions = directions;
        flow->row_length = scene->columns + 2;
        flow->first_row = (int)rows.first;
        fill_directions(flow, scene, (int)rows.count);
        fill_noise(flow);
        fill_weights(flow);
#pragma omp parallel for schedule(static) num_threads(MAX(scene->request->threads, 1))
        for (int y = low; y < high; y++)
            shade_row(flow, scene, canvas_pixel(canvas, area.x, foot - 1 - y), y);
    }
    free(directions);
    free(flow);
    return ok || error_out_of_memory(error);
}
