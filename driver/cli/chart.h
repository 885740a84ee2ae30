// A chart of curves over labelled places, as SVG.
#pragma once

#include "core/base/text.h"

typedef struct {
    const char *label;
    int colour, dashes;   // each counts from 0, and goes round
    const double *values; // one for each place; NaN leaves a gap
} ChartCurve;

typedef struct {
    const char *title, *x_title, *y_title;
    VEC(const char *) places;
    VEC(ChartCurve) curves;
    double level; // marked across the whole chart
    const char *level_label;
} Chart;

void chart_print(Text *svg, const Chart *chart);
