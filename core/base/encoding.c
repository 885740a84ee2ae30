#include "core/base/encoding.h"

#include <endian.h>
#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static const char UTF8[] = "UTF-8", REPLACEMENT[] = "\ufffd";

Decoder encoding_start(const void *bytes, size_t length) {
    static const struct {
        const char *mark, *charset;
    } kinds[] = {{"\xef\xbb\xbf", UTF8}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}, {"", UTF8}};
    const unsigned char *at = length ? bytes : "";
    for (int i = 0;; i++) {
        size_t skipped = strlen(kinds[i].mark);
        if (skipped <= length && memcmp(at, kinds[i].mark, skipped) == 0)
            return (Decoder){at + skipped, at + length, .charset = kinds[i].charset};
    }
}

static bool open_converter(iconv_t *converter, const char *to, const char *from) {
    *converter = iconv_open(to, from);
    return (intptr_t)*converter != -1;
}

static void add_fault(char *text, Decoded *decoded) {
    if (decoded->first_fault < 0) decoded->first_fault = (ptrdiff_t)decoded->length;
    for (const char *byte = REPLACEMENT; *byte; byte++) text[decoded->length++] = *byte;
}

// Adds at most three bytes for each that it is given.
static void add_clean(Decoder *decoder, const char *from, const char *end, char *text, Decoded *decoded) {
    for (; from < end; from++) {
        if (*from == 0) {
            decoder->has_zero = true;
            add_fault(text, decoded);
        } else if ((unsigned char)*from >= 0xf4 && !utf8_decode(from, &(unsigned){0})) { // beyond Unicode
            add_fault(text, decoded);
            while (from + 1 < end && (from[1] & 0xc0) == 0x80) from++;
        } else if (*from == '\r') {
            text[decoded->length++] = '\n';
        } else if (*from != '\n' || !decoder->follows_cr) {
            text[decoded->length++] = *from;
        }
        decoder->follows_cr = *from == '\r';
    }
}

bool encoding_decode(Decoder *decoder, char *text, size_t room, Decoded *decoded) {
    enum { GROWTH = sizeof REPLACEMENT - 1 };
    *decoded = (Decoded){.first_fault = -1};
    iconv_t converter;
    if (!open_converter(&converter, UTF8, decoder->charset)) return false;
    while (decoder->at < decoder->end && room - decoded->length >= DECODING_SLACK) {
        char piece[4096], *in = (char *)decoder->at, *out = piece;
        size_t rest = decoder->end - decoder->at,
               space = MIN((room - decoded->length) / GROWTH - 1, sizeof piece);
        // iconv works ahead on all that it is given, and does that again if the result does not fit.
        size_t given = MIN(rest, space), left = given;
        int fault = iconv(converter, &in, &left, &out, &space) == (size_t)-1 ? errno : 0;
        bool is_malformed = fault == EILSEQ || (fault == EINVAL && given == rest);
        add_clean(decoder, piece, out, text, decoded);
        decoder->at = (const unsigned char *)in;
        if (!is_malformed) continue;
        add_fault(text, decoded);
        decoder->follows_cr = false;
        decoder->at += decoder->charset == UTF8 || decoder->end - decoder->at < 2 ? 1 : 2;
    }
    iconv_close(converter);
    decoder->has_begun |= decoded->length > 0;
    return true;
}

int utf8_decode(const char *text, unsigned *character) {
    *character = (unsigned char)*text;
    if (*character < 0x80) return 1;
    iconv_t converter;
    if (!open_converter(&converter, "UTF-32LE", UTF8)) return 0;
    uint32_t code = 0;
    char *in = (char *)text, *out = (char *)&code;
    size_t left = strnlen(text, LONGEST_CHARACTER), space = sizeof code;
    iconv(converter, &in, &left, &out, &space); // it stops when the one character is full
    iconv_close(converter);
    if (in > text) *character = le32toh(code);
    return (int)(in - text);
}
