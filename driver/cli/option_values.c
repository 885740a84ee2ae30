#include "driver/cli/option_values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool option_refuse(OptionReader *reader, const char *value, const char *wanted) {
    return error_set(reader->error, STATUS_BAD_INPUT, "%s takes %s, not `%s`", reader->info->name, wanted,
                     value);
}

int option_choice(OptionReader *reader, const char *value, const char *const *choices, int count) {
    Text listed = {.arena = reader->arena};
    Suggestion spelling = {.word = value};
    for (int i = 0; i < count; i++) {
        if (strcasecmp(value, choices[i]) == 0) return i;
        text_format(&listed, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
        spelling_consider(&spelling, choices[i]);
    }
    option_refuse(reader, value, text_string(&listed));
    error_set(reader->error, STATUS_BAD_INPUT, "%s%s", reader->error->message,
              suggestion_text(reader->arena, &spelling));
    return -1;
}

// Moves past the digits at `*at`, and gives -1 if there are none or too many.
static int64_t scan_whole(const char **at) {
    if (!isdigit((unsigned char)**at)) return -1;
    char *end;
    errno = 0;
    int64_t whole = strtoll(*at, &end, 10);
    *at = end;
    return errno ? -1 : whole;
}

int64_t option_whole(OptionReader *reader, const char *value, int least, int64_t most) {
    const char *at = value;
    int64_t whole = scan_whole(&at);
    if (!*at && whole >= least && whole <= most) return whole;
    option_refuse(reader, value,
                  most == INT64_MAX
                      ? arena_format(reader->arena, "a whole number from %d up", least)
                      : arena_format(reader->arena, "a whole number from %d to %" PRId64, least, most));
    return -1;
}

int option_sizes(const char *at, int64_t *sizes, int room, int64_t most) {
    for (int count = 0; count < room;) {
        at += strspn(at, " ");
        int64_t size = scan_whole(&at);
        if (size < 1 || size > most) return 0;
        sizes[count++] = size;
        at += strspn(at, " ");
        if (!*at) return count;
        bool is_times_sign = strncmp(at, "×", strlen("×")) == 0;
        if (!is_times_sign && !strchr("xX,", *at)) return 0;
        at += is_times_sign ? strlen("×") : 1;
    }
    return 0;
}

bool option_duration(OptionReader *reader, const char *value, double *seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}};
    char *unit;
    double number = strtod(value, &unit);
    for (int i = 0; i < COUNT_OF(units); i++) {
        *seconds = number * units[i].seconds;
        if (strcmp(unit, units[i].name) == 0 && *seconds > 0 && isfinite(*seconds)) return true;
    }
    return option_refuse(reader, value, "a time such as 30, 0.5s, 10m or 1h");
}

bool option_pair(OptionReader *reader, const char *value, const char *form, Override *pair) {
    const char *equals = strchr(value, '=');
    int length = equals ? (int)(equals - value) : 0;
    while (length > 0 && value[length - 1] == ' ') length--;
    if (length == 0 || !equals[1]) return option_refuse(reader, value, form);
    *pair = (Override){arena_format(reader->arena, "%.*s", length, value), equals + 1};
    return true;
}
