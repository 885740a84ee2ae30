#include "backends/helpers.h"

#include <ctype.h>
#include <string.h>

// The first field of a family decides whether a piece is repeated for it.
static const struct {
    const char *fields;
    const char *values[5][6]; // a row for each copy, and then an empty one
} families[] = {
    {"NBRIFP", {{"32", "4", "float", "int", "f", "ps"}, {"64", "8", "double", "long", "", "pd"}}},
    {"SEL",
     {{"truth", "unsigned char", "m"},
      {"f16", "unsigned short", "f"},
      {"f32", "float", "f"},
      {"f64", "double", "f"}}},
    {"K", {{"sum"}, {"min"}, {"max"}}},
    {"QCM", {{"round", "rint", "8"}, {"floor", "floor", "9"}, {"ceil", "ceil", "10"}}},
};

typedef struct HelperName {
    const char *text;
    size_t length;
    bool is_defined, is_used;
    struct HelperName *next; // in its bucket
} HelperName;

typedef struct {
    const char *text;
    VEC(HelperName *) defined, mentioned;
} HelperPiece;

typedef struct {
    Arena *arena;
    VEC(HelperPiece) pieces;
    HelperName *buckets[1024];
} HelperIndex;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static HelperName *intern(HelperIndex *index, const char *text, size_t length) {
    unsigned hash = 0;
    for (size_t i = 0; i < length; i++) hash = 31 * hash + (unsigned char)text[i];
    HelperName **place = &index->buckets[hash % COUNT_OF(index->buckets)];
    while (*place && ((*place)->length != length || memcmp((*place)->text, text, length) != 0))
        place = &(*place)->next;
    if (!*place)
        *(*place = ARENA_NEW(index->arena, HelperName, 1)) = (HelperName){.text = text, .length = length};
    return *place;
}

static HelperPiece piece_of(HelperIndex *index, const char *text) {
    HelperPiece piece = {.text = text};
    for (const char *at = text, *line = text, *end; *at; at = end) {
        for (end = at; isalnum((unsigned char)*end) || *end == '_';) end++;
        if (end == at) {
            end = at[0] == '/' && at[1] == '/' ? strchrnul(at, '\n') : at + 1;
            if (*at == '\n') line = end;
        } else if (starts_with(at, "sc_") || starts_with(at, "SC_")) {
            HelperName *name = intern(index, at, end - at);
            VEC_PUSH(index->arena, piece.mentioned, name);
            bool is_macro = starts_with(line, "#define ") && at == line + strlen("#define ");
            if (!is_macro && (name->is_defined || starts_with(line, "#if") || starts_with(line, "#elif")))
                continue;
            name->is_defined = true;
            VEC_PUSH(index->arena, piece.defined, name);
        }
    }
    return piece;
}

static const char *filled(Arena *arena, const char *generic, const char *fields, const char *const *values) {
    Text text = {.arena = arena};
    for (const char *at = strchr(generic, '$'); at; at = strchr(at + 1, '$')) {
        const char *field = strchr(fields, at[1]);
        if (!field) continue;
        text_add_bytes(&text, generic, at - generic);
        text_add(&text, values[field - fields]);
        generic = at + 2;
    }
    text_add(&text, generic);
    return text_string(&text);
}

static void add_copies(HelperIndex *index, const char *text) {
    for (int f = 0; f < COUNT_OF(families); f++) {
        if (!strstr(text, (char[]){'$', families[f].fields[0], '\0'})) continue;
        for (int copy = 0; families[f].values[copy][0]; copy++)
            add_copies(index, filled(index->arena, text, families[f].fields, families[f].values[copy]));
        return;
    }
    HelperPiece piece = piece_of(index, text);
    VEC_PUSH(index->arena, index->pieces, piece);
}

// Just past the line that finishes the piece.
static const char *end_of_piece(const char *line) {
    int open = 0; // brackets and #if blocks
    for (bool is_directive = *line == '#'; *line;) {
        const char *end = strchrnul(line, '\n');
        char last = '\0';
        open += starts_with(line, "#if") - starts_with(line, "#endif");
        for (const char *at = line; at < end && !(at[0] == '/' && at[1] == '/'); at++) {
            open += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
            if (*at != ' ') last = *at;
        }
        line = *end ? end + 1 : end;
        if (last == '\\') continue;
        if (open == 0 && (is_directive || last == ';' || last == '}')) break;
        is_directive = *line == '#';
    }
    return line;
}

static void use_names(const HelperPiece *piece) {
    VEC_EACH (name, piece->mentioned) (*name)->is_used = true;
}

void helpers_add_used(Text *text, const char *templates, const char *code) {
    HelperIndex index = {.arena = text->arena};
    for (const char *at = templates, *end; *at; at = end) {
        // Comments that stand alone are about a whole template.
        for (const char *line = at; *line == '\n' || starts_with(line, "//");
             line = strchrnul(line, '\n') + (strchr(line, '\n') != NULL))
            if (*line == '\n') at = line;
        end = end_of_piece(at);
        const char *piece = arena_format(text->arena, "%.*s", (int)(end - at), at);
        // The runtime includes some templates as headers.
        if (!strstr(piece, "#pragma once") && !strstr(piece, "#include \"")) add_copies(&index, piece);
    }
    HelperPiece user = piece_of(&index, code);
    use_names(&user);
    for (int i = index.pieces.count - 1; i >= 0; i--) {
        HelperPiece *piece = &index.pieces.items[i];
        bool is_kept = piece->defined.count == 0;
        VEC_EACH (name, piece->defined) is_kept |= (*name)->is_used;
        if (is_kept)
            use_names(piece);
        else
            piece->text = "";
    }
    VEC_EACH (piece, index.pieces) text_add(text, piece->text);
}
