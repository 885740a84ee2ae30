#include "io/pictures/ruler.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ValueRange range_empty(void) {
    return (ValueRange){INFINITY, -INFINITY};
}

void range_include(ValueRange *range, double value) {
    if (!isfinite(value)) return;
    if (value < range->low) range->low = value;
    if (value > range->high) range->high = value;
}

// The whole width could overflow.
static double half_width(ValueRange range) {
    return range.high / 2 - range.low / 2;
}

ValueRange range_widened(ValueRange range) {
    if (range.low > range.high) return (ValueRange){0, 1};
    if (half_width(range) > 0) return range;
    double margin = fabs(range.low) >= DBL_MIN ? fabs(range.low) / 10 : 1;
    return (ValueRange){fmax(range.low - margin, -DBL_MAX), fmin(range.high + margin, DBL_MAX)};
}

double range_position(ValueRange range, double value) {
    return (value / 2 - range.low / 2) / half_width(range);
}

static double magnitude(ValueRange range) {
    return fmax(fabs(range.low), fabs(range.high));
}

static void format_label(double value, int digits, char label[LABEL_BYTES]) {
    enum { PLAIN_DIGITS = 6 };
    // Printing the rounded value again keeps 20000 from becoming 2e+04.
    snprintf(label, LABEL_BYTES, "%.*g", digits, value == 0 ? 0 : value);
    double rounded = strtod(label, NULL);
    if (digits < PLAIN_DIGITS && isfinite(rounded))
        snprintf(label, LABEL_BYTES, "%.*g", PLAIN_DIGITS, rounded);
    char *exponent = strchr(label, 'e');
    if (exponent) snprintf(exponent, sizeof "e-308", "e%d", (int)strtol(exponent + 1, NULL, 10) % 1000);
}

// The digits that show a difference of `step` anywhere in the range.
static int digits_for(ValueRange range, double step) {
    return (int)fmin(floor(log10(magnitude(range))) - floor(log10(step) + 1e-9) + 1, DBL_DECIMAL_DIG);
}

void ruler_label(ValueRange range, double value, char label[LABEL_BYTES]) {
    format_label(value, (int)fmax(digits_for(range, half_width(range) / 5), 3), label);
}

int ruler_ticks(ValueRange range, int most, Tick ticks[MOST_TICKS]) {
    double least_step = half_width(range) / (most - 1) * 2;
    double power = pow(10, floor(log10(least_step))), ratio = least_step / power;
    double step = power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    if (!isnormal(step) || step < 4 * DBL_EPSILON * magnitude(range)) {
        for (int end = 0; end < 2; end++) {
            ticks[end].position = end;
            ruler_label(range, end ? range.high : range.low, ticks[end].label);
        }
        return 2;
    }
    const double slack = 1e-9;
    double first = ceil(range.low / step - slack);
    int count = 0;
    for (; count < most && first + count <= range.high / step + slack; count++) {
        double value = (first + count) * step;
        ticks[count].position = range_position(range, value);
        format_label(value, digits_for(range, step), ticks[count].label);
    }
    return count;
}
