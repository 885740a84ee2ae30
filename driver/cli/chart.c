#include "driver/cli/chart.h"

#include <math.h>

enum { LEFT = 80, RIGHT = 680, TOP = 50, BOTTOM = 430, WIDTH = 960, HEIGHT = 490, LEGEND_ROW = 20 };

// Okabe and Ito's colours, which stay apart for the colour-blind.
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
static const char *const dashes[] = {"none", "9 4", "2 3", "9 3 2 3"};

static void print_text(Text *svg, double x, double y, const char *attributes, const char *text) {
    text_format(svg, "<text x='%.0f' y='%.0f' %s>", x, y, attributes);
    for (; *text; text++) {
        if (*text == '<' || *text == '&')
            text_add(svg, *text == '<' ? "&lt;" : "&amp;");
        else
            text_add_bytes(svg, text, 1);
    }
    text_add(svg, "</text>\n");
}

static void print_level(Text *svg, double y, const char *colour) {
    text_format(svg, "<path d='M%d %.0fH%d' stroke='%s'/>\n", LEFT, y, RIGHT, colour);
}

// 1, 2 or 5 times a power of ten, for four to ten intervals.
static double tick_interval(double highest) {
    double power = pow(10, floor(log10(highest / 10))), least = highest / 10 / power;
    return power * (least <= 2 ? 2 : least <= 5 ? 5 : 10);
}

static double x_of(const Chart *chart, int place) {
    return LEFT + (RIGHT - LEFT) * (place + 0.5) / chart->places.count;
}

static double y_of(double value, double top) {
    return BOTTOM - (BOTTOM - TOP) * value / top;
}

// Gives the value at the top.
static double print_axes(Text *svg, const Chart *chart) {
    double highest = fmax(chart->level, 1e-9);
    VEC_EACH (curve, chart->curves)
        for (int place = 0; place < chart->places.count; place++)
            highest = fmax(highest, curve->values[place]);
    double interval = tick_interval(highest);
    int ticks = (int)(highest / interval) + 1;
    for (int tick = 0; tick <= ticks; tick++) {
        double y = y_of(tick, ticks);
        print_level(svg, y, "#ddd");
        print_text(svg, LEFT - 8, y + 4, "text-anchor='end'",
                   arena_format(svg->arena, "%g", tick * interval));
    }
    for (int place = 0; place < chart->places.count; place++)
        print_text(svg, x_of(chart, place), BOTTOM + 20, "text-anchor='middle'", chart->places.items[place]);
    print_text(svg, LEFT, TOP - 22, "font-size='15'", chart->title);
    print_text(svg, (LEFT + RIGHT) / 2.0, BOTTOM + 45, "text-anchor='middle'", chart->x_title);
    print_text(svg, -(TOP + BOTTOM) / 2.0, 22, "text-anchor='middle' transform='rotate(-90)'",
               chart->y_title);
    return ticks * interval;
}

static void print_curve(Text *svg, const Chart *chart, const ChartCurve *curve, double top) {
    const char *colour = colours[curve->colour % COUNT_OF(colours)];
    int legend_y = TOP + LEGEND_ROW * (int)(curve - chart->curves.items);
    Text path = {.arena = svg->arena};
    for (int place = 0; place < chart->places.count; place++) {
        if (isnan(curve->values[place])) continue;
        double x = x_of(chart, place), y = y_of(curve->values[place], top);
        text_format(&path, "%c%.1f %.1f", place == 0 || isnan(curve->values[place - 1]) ? 'M' : 'L', x, y);
        text_format(svg, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x, y, colour);
    }
    text_format(svg,
                "<path d='%sM%d %dh36' fill='none' stroke='%s' stroke-width='2' stroke-dasharray='%s'/>\n",
                text_string(&path), RIGHT + 20, legend_y, colour, dashes[curve->dashes % COUNT_OF(dashes)]);
    print_text(svg, RIGHT + 64, legend_y + 4, "", curve->label);
}

void chart_print(Text *svg, const Chart *chart) {
    int height = (int)fmax(HEIGHT, TOP + LEGEND_ROW * chart->curves.count);
    text_format(svg,
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
                "font-size='13'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
                WIDTH, height);
    double top = print_axes(svg, chart);
    print_level(svg, y_of(chart->level, top), "black");
    print_text(svg, LEFT + 4, y_of(chart->level, top) - 5, "", chart->level_label);
    VEC_EACH (curve, chart->curves) print_curve(svg, chart, curve, top);
    text_add(svg, "</svg>\n");
}
