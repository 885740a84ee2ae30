#include "dsl/stripped_text.h"

#include "dsl/parse.h"

StrippedText stripped_text_of(Arena *arena, const Source *source) {
    Names names = {.arena = arena};
    Diagnostics diagnostics = {.arena = arena};
    Parser parser = parser_new(source, &names, &diagnostics, TOKEN_PARSE_FILE);
    char *text = ARENA_NEW(arena, char, source->bytes + 1);
    int *offsets = ARENA_NEW(arena, int, source->bytes + 1), length = 0, at = 0;
    scanner_start(&parser);
    for (Token token = scanner_next(&parser); token.kind != TOKEN_END; token = scanner_next(&parser)) {
        for (; token.kind != TOKEN_LINE_END && at < token.range.end; at++) {
            offsets[at] = length;
            if (at >= token.range.start) text[length++] = source->text[at];
        }
    }
    while (at <= source->bytes) offsets[at++] = length;
    return (StrippedText){source, text, offsets};
}
