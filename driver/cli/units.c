// Quantities as people read them.
#include "driver/cli/units.h"

#include <inttypes.h>
#include <stdio.h>

// Three digits and an SI prefix.
static Phrase scaled(double value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int prefix = 0;
    for (; value >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++) value /= 1000;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.3g%s%s%s", value, prefix || *unit ? " " : "",
             prefixes[prefix], unit);
    return phrase;
}

Phrase phrase_rate(double per_second) {
    return scaled(per_second, "");
}

Phrase phrase_bytes(double bytes) {
    return scaled(bytes, "B");
}

Phrase phrase_duration(double seconds) {
    Phrase phrase;
    long whole = seconds < 1e12 ? (long)(seconds + 0.5) : (long)1e12;
    if (seconds < 0.9995)
        snprintf(phrase.text, sizeof phrase.text, "%.3g ms", 1000 * seconds);
    else if (whole < 60)
        snprintf(phrase.text, sizeof phrase.text, "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(phrase.text, sizeof phrase.text, "%ld min %ld s", whole / 60, whole % 60);
    else
        snprintf(phrase.text, sizeof phrase.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    return phrase;
}

Phrase phrase_grid(const int64_t cells[MAX_AXES], int dims) {
    Phrase phrase = {"no grid"};
    size_t length = 0;
    for (int axis = 0; axis < dims; axis++)
        length += (size_t)snprintf(phrase.text + length, sizeof phrase.text - length, "%s%" PRId64,
                                   axis ? "x" : "", cells[axis]);
    return phrase;
}

Phrase phrase_count(int64_t count, const char *one, const char *many) {
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRId64 " %s", count, count == 1 ? one : many);
    return phrase;
}
