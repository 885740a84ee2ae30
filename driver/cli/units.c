// Quantities as people read them.
#include "driver/cli/units.h"

#include <inttypes.h>

PRINTF_LIKE(1, 2) static Phrase phrase_of(const char *format, ...) {
    Phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

// Three digits and an SI prefix.
static Phrase scaled(double value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int prefix = 0;
    for (; value >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++) value /= 1000;
    return phrase_of("%.3g%s%s%s", value, prefix || *unit ? " " : "", prefixes[prefix], unit);
}

Phrase phrase_rate(double per_second) {
    return scaled(per_second, "");
}

Phrase phrase_bytes(double bytes) {
    return scaled(bytes, "B");
}

Phrase phrase_duration(double seconds) {
    long whole = seconds < 1e12 ? (long)(seconds + 0.5) : (long)1e12;
    if (seconds < 0.9995) return phrase_of("%.3g ms", 1000 * seconds);
    if (whole < 60) return phrase_of("%.1f s", seconds);
    if (whole < 3600) return phrase_of("%ld min %ld s", whole / 60, whole % 60);
    return phrase_of("%ld h %ld min", whole / 3600, whole / 60 % 60);
}

Phrase phrase_grid(const int64_t cells[MAX_AXES], int dims) {
    if (dims < 2) return dims ? phrase_of("%" PRId64, cells[0]) : (Phrase){"no grid"};
    return phrase_of("%sx%" PRId64, phrase_grid(cells, dims - 1).text, cells[dims - 1]);
}

Phrase phrase_count(int64_t count, const char *one, const char *many) {
    return phrase_of("%" PRId64 " %s", count, count == 1 ? one : many);
}
