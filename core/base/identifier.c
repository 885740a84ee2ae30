#include "core/base/identifier.h"

#include "core/base/text.h"

#include <string.h>

enum { LONGEST_IDENTIFIER = 40 };

static bool is_letter(unsigned char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// The spelling of the Greek letter that starts here in UTF-8, or NULL.
static const char *greek_letter(const unsigned char *at) {
    static const char *const letters[] = {"alpha",   "beta", "gamma", "delta",  "epsilon", "zeta", "eta",
                                          "theta",   "iota", "kappa", "lambda", "mu",      "nu",   "xi",
                                          "omicron", "pi",   "rho",   "sigma",  "sigma",   "tau",  "upsilon",
                                          "phi",     "chi",  "psi",   "omega"};
    if ((at[0] & 0xe0) != 0xc0) return NULL;
    int code = (at[0] & 0x1f) << 6 | (at[1] & 0x3f);
    int index = code - (code >= 0x3b1 ? 0x3b1 : 0x391);
    return index >= 0 && index < COUNT_OF(letters) ? letters[index] : NULL;
}

const char *name_as_identifier(Arena *arena, const char *name) {
    Text text = {.arena = arena};
    bool gap = false;
    for (const unsigned char *at = (const unsigned char *)name; *at && text.length < LONGEST_IDENTIFIER;
         at++) {
        const char *greek = greek_letter(at);
        bool digit = *at >= '0' && *at <= '9';
        if (!greek && !digit && !is_letter(*at)) {
            gap |= (*at & 0xc0) != 0x80;
            continue;
        }
        if (text.length ? gap : digit) text_add(&text, text.length ? "_" : "n");
        text_add_bytes(&text, greek ? greek : (const char *)at, greek ? strlen(greek) : 1);
        gap = false;
    }
    return text.length ? text_string(&text) : "unnamed";
}

const char *name_as_comment(Arena *arena, const char *text) {
    char *safe = arena_format(arena, "%s", text);
    for (char *at = safe; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '\\' || (*at == '?' && at[1] == '?'))
            *at = '_'; // ??/ is a backslash too
    return safe;
}
