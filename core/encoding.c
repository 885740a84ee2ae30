#include "core/encoding.h"

#include <stdlib.h>

enum { MALFORMED = 0, REPLACEMENT = 0xfffd, BYTE_ORDER_MARK = 0xfeff };

// Without a mark, UTF-16 shows in the zero byte of its first character.
static Encoding detect(const unsigned char *bytes, size_t length) {
    if (length < 2) return ENCODING_UTF8;
    if (bytes[0] == 0xff && bytes[1] == 0xfe) return ENCODING_UTF16_LITTLE;
    if (bytes[0] == 0xfe && bytes[1] == 0xff) return ENCODING_UTF16_BIG;
    if (length % 2 == 0 && bytes[0] && !bytes[1]) return ENCODING_UTF16_LITTLE;
    if (length % 2 == 0 && !bytes[0] && bytes[1]) return ENCODING_UTF16_BIG;
    return ENCODING_UTF8;
}

static bool is_surrogate(uint32_t code) {
    return code >= 0xd800 && code <= 0xdfff;
}

static uint32_t next_utf8(Decoder *decoder) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = *decoder->at++;
    if (code < 0x80) return code;
    if (code < 0xc0 || code >= 0xf8) return MALFORMED;
    int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
    code &= 0x3fu >> more;
    for (int i = 0; i < more; i++) {
        if (decoder->at == decoder->end || (*decoder->at & 0xc0) != 0x80) return MALFORMED;
        code = code << 6 | (*decoder->at++ & 0x3f);
    }
    return code < least[more] || code > 0x10ffff || is_surrogate(code) ? MALFORMED : code;
}

static uint32_t next_unit(Decoder *decoder) {
    uint32_t first = *decoder->at++;
    if (decoder->at == decoder->end) return MALFORMED;
    uint32_t second = *decoder->at++;
    return decoder->encoding == ENCODING_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static uint32_t next_utf16(Decoder *decoder) {
    uint32_t high = next_unit(decoder);
    if (!is_surrogate(high)) return high;
    if (high >= 0xdc00 || decoder->at == decoder->end) return MALFORMED;
    uint32_t low = next_unit(decoder);
    if (low < 0xdc00 || low > 0xdfff) return MALFORMED;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static int put_utf8(uint32_t code, char *bytes) {
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3, length = 0;
    bytes[length++] = (char)(lead[more] | code >> 6 * more);
    while (more--) bytes[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    return length;
}

Decoder encoding_start(const void *bytes, size_t length) {
    return (Decoder){bytes, length ? (const unsigned char *)bytes + length : bytes,
                     .encoding = detect(bytes, length)};
}

int encoding_next(Decoder *decoder, char character[LONGEST_CHARACTER]) {
    uint32_t code = decoder->encoding == ENCODING_UTF8 ? next_utf8(decoder) : next_utf16(decoder);
    if (code == MALFORMED) {
        decoder->has_fault = true;
        code = REPLACEMENT;
    }
    bool dropped =
        (code == BYTE_ORDER_MARK && !decoder->has_begun) || (code == '\n' && decoder->previous == '\r');
    decoder->previous = code;
    if (dropped) return 0;
    decoder->has_begun = true;
    return put_utf8(code == '\r' ? '\n' : code, character);
}

DecodedText encoding_decode(const void *bytes, size_t length) {
    // At worst every byte becomes a three-byte replacement.
    DecodedText text = {.bytes = length < SIZE_MAX / 4 ? malloc(3 * length + 1) : NULL, .first_fault = -1};
    if (!text.bytes) return text;
    for (Decoder decoder = encoding_start(bytes, length); decoder.at != decoder.end;) {
        int count = encoding_next(&decoder, text.bytes + text.length);
        if (decoder.has_fault && text.first_fault < 0) text.first_fault = (ptrdiff_t)text.length;
        text.length += count;
    }
    text.bytes[text.length] = 0;
    char *smaller = realloc(text.bytes, text.length + 1);
    if (smaller) text.bytes = smaller;
    return text;
}
