#include "io/pictures/font.h"

#include "core/base/arena.h"

#include <math.h>
#include <string.h>

// A glyph is a list of strokes with spaces between them. A stroke is a run of points, each two hexadecimal
// digits, x then y; one after a tilde is the control point of a curve. The baseline is y = 3.
enum { BASELINE = 3, LETTER_GAP = 3, CURVE_PIECES = 6 };

static const char *const ASCII[128] = {
    [' '] = "",
    ['!'] = "0d06 0303",
    ['"'] = "0d0a 3d3a",
    ['#'] = "3d13 6d43 0a7a 0676",
    ['$'] = "6b~5c3c~0c0a~0838~6866~6434~1405 3e32",
    ['%'] = "137d 0d2d2a0a0d 6686836366",
    ['&'] = "732a~1d3d~5d5b~5a38~0705~0333~6377",
    ['\''] = "0d0a",
    ['('] = "3e~0b07~0431",
    [')'] = "0e~3b37~3401",
    ['*'] = "2d28 0c49 094c",
    ['+'] = "0868 3b35",
    [','] = "141301",
    ['-'] = "0858",
    ['.'] = "0303",
    ['/'] = "025e",
    ['0'] = "3d~0d08~0333~6368~6d3d",
    ['1'] = "1b3d33 1353",
    ['2'] = "0b~1d3d~6d6a~68470363",
    ['3'] = "0c~1d3d~6d6b~683828 38~6866~6333~1304",
    ['4'] = "535d0666",
    ['5'] = "5d1d08~2939~6966~6333~1304",
    ['6'] = "5d4d~0d0706~0333~6366~6939~1907",
    ['7'] = "0d6d23",
    ['8'] = "38~080b~0d3d~6d6b~6838~0806~0333~6366~6838",
    ['9'] = "1323~63696a~6d3d~0d0a~0737~5769",
    [':'] = "0909 0303",
    [';'] = "1919 141301",
    ['<'] = "6b0865",
    ['='] = "0969 0666",
    ['>'] = "0b6805",
    ['?'] = "0c~1d3d~5d5b~5938~2726 2323",
    ['@'] = "69~2a27~256569 65~9598~9d5d~0d08~024272",
    ['A'] = "034d83 1676",
    ['B'] = "030d3d~6d6b~683808 38~7876~734303",
    ['C'] = "7c~6d4d~0d08~0343~6374",
    ['D'] = "030d3d~7d78~733303",
    ['E'] = "6d0d0363 0858",
    ['F'] = "6d0d03 0858",
    ['G'] = "7c~6d4d~0d08~0343~63747848",
    ['H'] = "030d 737d 0878",
    ['I'] = "030d",
    ['J'] = "4d46~432303",
    ['K'] = "030d 6d07 2963",
    ['L'] = "0d0363",
    ['M'] = "030d458d83",
    ['N'] = "030d737d",
    ['O'] = "4d~0d08~0343~8388~8d4d",
    ['P'] = "030d3d~6d6a~673707",
    ['Q'] = "4d~0d08~0343~8388~8d4d 5582",
    ['R'] = "030d3d~6d6a~673707 3763",
    ['S'] = "6c~5d3d~0d0b~0938~6765~6333~1304",
    ['T'] = "0d8d 4d43",
    ['U'] = "0d07~033343~73777d",
    ['V'] = "0d438d",
    ['W'] = "0d235b83ad",
    ['X'] = "037d 0d73",
    ['Y'] = "0d488d 4843",
    ['Z'] = "0d7d0373",
    ['['] = "2e0e0121",
    ['\\'] = "0e52",
    [']'] = "0e2e2101",
    ['^'] = "0a3d6a",
    ['_'] = "0161",
    ['`'] = "0d2b",
    ['a'] = "19~2a3a~6a6763 6737~0705~0323~5365",
    ['b'] = "0d03 08~1a3a~6a6766~6333~1305",
    ['c'] = "59~4a3a~0a0706~0333~4354",
    ['d'] = "6d63 68~5a3a~0a0706~0333~5365",
    ['e'] = "0767~6a3a~0a0706~0333~5364",
    ['f'] = "131b~1d3d4d 0a4a",
    ['g'] = "6a63~6030~2011 68~5a3a~0a0706~0333~5365",
    ['h'] = "0d03 08~1a3a~6a6763",
    ['i'] = "0a03 0d0d",
    ['j'] = "2a22~2000 2d2d",
    ['k'] = "0d03 5a06 2753",
    ['l'] = "0d05~0323",
    ['m'] = "0a03 08~1a3a~5a5753 58~6a8a~aaa7a3",
    ['n'] = "0a03 08~1a3a~6a6763",
    ['o'] = "3a~0a0706~0333~636667~6a3a",
    ['p'] = "0a00 08~1a3a~6a6766~6333~1305",
    ['q'] = "6a60 68~5a3a~0a0706~0333~5365",
    ['r'] = "0a03 07~1a3a4a",
    ['s'] = "59~4a2a~0a08~0727~5655~5323~1304",
    ['t'] = "1c15~133343 0a4a",
    ['u'] = "0a06~0333~5365 6a63",
    ['v'] = "0a336a",
    ['w'] = "0a235a83aa",
    ['x'] = "036a 0a63",
    ['y'] = "0a33 6a33~2000",
    ['z'] = "0a5a0353",
    ['{'] = "4e~2e2b~2808~2825~2141",
    ['|'] = "0e01",
    ['}'] = "0e~2e2b~2848~2825~2101",
    ['~'] = "07~1a38~5669",
};

static const struct {
    const char *letter, *strokes;
} GREEK[] = {
    {"α", "7a~5333~030607~0a3a~5a67~6383"},
    {"β", "000a~0d3d~5d5b~5929~6966~6333~1305"},
    {"γ", "0a~2a3330 336a"},
    {"δ", "5d2d~0d1b39~6866~6333~0306~0939"},
    {"ε", "5a3a~0a08~0737 37~0705~033353"},
    {"ζ", "1d5d~0906~0333~5351~5030"},
    {"η", "0a03 08~1a3a~6a6760"},
    {"θ", "3d~0d08~0333~6368~6d3d 0868"},
    {"κ", "0a03 5a0753"},
    {"λ", "0d~2d3a63 3a03"},
    {"μ", "0a00 06~0333~5365 6a63"},
    {"ν", "0a33~676a"},
    {"ξ", "5d3d~1d1b~1949 49~0906~0333~5351~5030"},
    {"π", "0a8a 2a23 6a63"},
    {"ρ", "0007~0a3a~6a6766~6333~1305"},
    {"σ", "3a~0a0706~0333~636667~6a3a8a"},
    {"τ", "0a6a 3a35~3353"},
    {"φ", "4a~0a0706~0343~838687~8a4a 4d40"},
    {"χ", "006a 0a60"},
    {"ψ", "0a07~0343~83878a 4c40"},
    {"ω", "1a~0806~0323~434648 46~4363~8386~887a"},
    {"Γ", "6d0d03"},
    {"Δ", "034d8303"},
    {"Θ", "4d~0d08~0343~8388~8d4d 2868"},
    {"Σ", "6d0d480363"},
    {"Φ", "4b~0b08~0545~8588~8b4b 4d43"},
    {"Ψ", "0d0a~0646~868a8d 4d43"},
    {"Ω", "033334~0509~0d4d~8d89~85545383"},
};

// Moves `*text` past one character.
static const char *next_glyph(const char **text) {
    static const char BOX[] = "030d6d6303";
    const char *start = *text;
    do ++*text;
    while ((**text & 0xc0) == 0x80);
    unsigned char first = (unsigned char)*start;
    if (first < COUNT_OF(ASCII)) return ASCII[first] ? ASCII[first] : BOX;
    for (int i = 0; i < COUNT_OF(GREEK); i++)
        if (strncmp(start, GREEK[i].letter, strlen(GREEK[i].letter)) == 0) return GREEK[i].strokes;
    return BOX;
}

static int hex_digit(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

// A glyph advances by whole pixels, which keeps upright strokes sharp.
static int advance(const char *glyph, double size) {
    int width = *glyph ? 0 : 2;
    for (const char *at = glyph; *at; at += 2) {
        at += strspn(at, " ~");
        if (hex_digit(*at) > width) width = hex_digit(*at);
    }
    return (int)lround((width + LETTER_GAP) * size);
}

int font_width(const char *text, TextStyle style) {
    int width = 0;
    while (*text) width += advance(next_glyph(&text), style.size);
    return width ? width - (int)lround(LETTER_GAP * style.size) : 0;
}

static PixelPoint next_point(const char **glyph, PixelPoint origin, double size) {
    const char *digits = *glyph;
    *glyph += 2;
    return (PixelPoint){origin.x + hex_digit(digits[0]) * size,
                        origin.y - (hex_digit(digits[1]) - BASELINE) * size};
}

static void trace_curve(Canvas *canvas, PixelPoint from, PixelPoint control, PixelPoint to,
                        double thickness) {
    PixelPoint last = from;
    for (int i = 1; i <= CURVE_PIECES; i++) {
        double t = (double)i / CURVE_PIECES, a = (1 - t) * (1 - t), b = 2 * t * (1 - t), c = t * t;
        PixelPoint next = {a * from.x + b * control.x + c * to.x, a * from.y + b * control.y + c * to.y};
        canvas_trace(canvas, last, next, thickness);
        last = next;
    }
}

static void trace_glyph(Canvas *canvas, const char *glyph, PixelPoint origin, double size) {
    double thickness = 1.25 * size;
    while (*glyph) {
        PixelPoint pen = next_point(&glyph, origin, size);
        while (*glyph && *glyph != ' ') {
            bool is_curve = *glyph == '~';
            glyph += is_curve;
            PixelPoint control = is_curve ? next_point(&glyph, origin, size) : pen;
            PixelPoint to = next_point(&glyph, origin, size);
            bool is_dot = to.x == pen.x && to.y == pen.y;
            trace_curve(canvas, pen, control, to, is_dot ? 1.5 * thickness : thickness);
            pen = to;
        }
        glyph += *glyph == ' ';
    }
}

void font_draw(Canvas *canvas, int x, int y, Alignment alignment, const char *text, TextStyle style) {
    if (alignment != ALIGN_LEFT) x -= font_width(text, style) / (alignment == ALIGN_CENTRE ? 2 : 1);
    while (*text && x < canvas->width) {
        const char *glyph = next_glyph(&text);
        trace_glyph(canvas, glyph, (PixelPoint){x, y}, style.size);
        x += advance(glyph, style.size);
    }
    canvas_paint(canvas, color_from_hex(style.color));
}
