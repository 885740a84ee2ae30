// Ranges of values, and the round numbers that label them.
#pragma once

typedef struct {
    double low, high;
} ValueRange;

enum { MOST_TICKS = 24, LABEL_BYTES = 32 };

typedef struct {
    double position; // from 0 at the low end to 1 at the high end
    char label[LABEL_BYTES];
} Tick;

ValueRange range_empty(void);
// Values that are not finite are left out.
void range_include(ValueRange *range, double value);
// Gives an empty range, or one of a single value, some width.
ValueRange range_widened(ValueRange range);
double range_position(ValueRange range, double value);

// At most `most` ticks, which is from 2 to MOST_TICKS, at multiples of 1, 2 or 5 times a power of ten.
int ruler_ticks(ValueRange range, int most, Tick ticks[MOST_TICKS]);
// The label gets enough digits to tell the ends of the range apart.
void ruler_label(ValueRange range, double value, char label[LABEL_BYTES]);
