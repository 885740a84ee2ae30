// Reading binary and ASCII STL. Stored normals are ignored: the order of the corners tells the outside.
#include "io/formats/file_array.h"
#include "io/geometry/mesh.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    HEADER_BYTES = 84, // 80 of any text, and the count
    TRIANGLE_BYTES = 50,
    NORMAL_BYTES = 12,
    MOST_TRIANGLES = 1 << 28,
    LONGEST_NUMBER = 63,
};

// ---- Binary

static uint32_t little_endian(const unsigned char *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static int64_t stated_triangles(const unsigned char *bytes) {
    return little_endian(bytes + HEADER_BYTES - sizeof(uint32_t));
}

static bool parse_binary(Arena *arena, const unsigned char *bytes, const char *path, Mesh *mesh,
                         Error *error) {
    int64_t count = stated_triangles(bytes);
    if (count == 0) return bad_file(error, path, "it has no triangles");
    if (count > MOST_TRIANGLES)
        return bad_file(error, path, "it has %lld triangles, and the limit is %d", (long long)count,
                        MOST_TRIANGLES);
    *mesh = (Mesh){ARENA_NEW(arena, Triangle, count), .capacity = (int)count};
    for (; mesh->count < mesh->capacity; mesh->count++) {
        const unsigned char *numbers =
            bytes + HEADER_BYTES + (size_t)mesh->count * TRIANGLE_BYTES + NORMAL_BYTES;
        for (int i = 0; i < 3 * MAX_AXES; i++) {
            uint32_t bits = little_endian(numbers + i * sizeof bits);
            float value;
            memcpy(&value, &bits, sizeof value);
            if (!isfinite(value))
                return bad_file(error, path, "triangle %d has a corner that is not finite", mesh->count + 1);
            mesh->items[mesh->count].corner[i / MAX_AXES].at[i % MAX_AXES] = value;
        }
    }
    return true;
}

// ---- ASCII

typedef struct {
    const char *at, *end; // what is left
    const char *word;     // the last one read; empty at the end of the file
    int length;
    int64_t line;
    const char *path;
    Error *error;
} Words;

static Words words_of(const unsigned char *bytes, size_t length, const char *path, Error *error) {
    const char *text = (const char *)bytes;
    bool has_mark = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0;
    return (Words){text + (has_mark ? 3 : 0), text + length, .line = 1, .path = path, .error = error};
}

static bool is_blank(char letter) {
    return (unsigned char)letter <= ' ';
}

static void next_word(Words *words) {
    const char *at = words->at;
    for (; at < words->end && is_blank(*at); at++) words->line += *at == '\n';
    words->word = at;
    while (at < words->end && !is_blank(*at) && at - words->word <= LONGEST_NUMBER) at++;
    words->length = (int)(at - words->word);
    words->at = at;
}

// The word may be in capitals.
static bool word_is(const Words *words, const char *keyword) {
    return words->length == (int)strlen(keyword) && strncasecmp(words->word, keyword, words->length) == 0;
}

static bool unexpected(const Words *words, const char *wanted) {
    if (words->at == words->end)
        return bad_file(words->error, words->path, "it is cut short: it ends where %s should follow", wanted);
    return bad_file(words->error, words->path, "line %lld has `%.*s` where %s should be",
                    (long long)words->line, words->length, words->word, wanted);
}

static bool read_keyword(Words *words, const char *keyword, const char *quoted) {
    next_word(words);
    return word_is(words, keyword) || unexpected(words, quoted);
}
#define READ_KEYWORD(words, keyword) read_keyword(words, keyword, "`" keyword "`")

// Some exporters write their locale's decimal comma.
static bool read_coordinate(Words *words, double *value) {
    next_word(words);
    if (words->length == 0 || words->length > LONGEST_NUMBER) return unexpected(words, "a number");
    char text[LONGEST_NUMBER + 1], *end;
    for (int i = 0; i < words->length; i++) text[i] = words->word[i] == ',' ? '.' : words->word[i];
    text[words->length] = 0;
    *value = strtod(text, &end);
    return (!*end && isfinite(*value)) || unexpected(words, "a finite number");
}

static bool read_facet(Words *words, Triangle *triangle) {
    next_word(words);
    if (word_is(words, "normal"))
        for (int i = 0; i <= MAX_AXES; i++) next_word(words);
    if (!word_is(words, "outer")) return unexpected(words, "`outer loop`");
    if (!READ_KEYWORD(words, "loop")) return false;
    for (int corner = 0; corner < 3; corner++) {
        if (!READ_KEYWORD(words, "vertex")) return false;
        for (int axis = 0; axis < MAX_AXES; axis++)
            if (!read_coordinate(words, &triangle->corner[corner].at[axis])) return false;
    }
    return READ_KEYWORD(words, "endloop") && READ_KEYWORD(words, "endfacet");
}

// A solid's name is the rest of its line. This reads the word after it.
static void skip_name(Words *words) {
    while (words->at < words->end && *words->at != '\n' && *words->at != '\r') words->at++;
    next_word(words);
}

// A file may hold several solids.
static bool parse_ascii(Arena *arena, Words *words, Mesh *mesh) {
    *mesh = (Mesh){0};
    for (next_word(words); words->length; skip_name(words)) {
        if (!word_is(words, "solid")) return unexpected(words, "`solid`");
        for (skip_name(words); word_is(words, "facet"); next_word(words)) {
            Triangle triangle;
            if (!read_facet(words, &triangle)) return false;
            if (mesh->count == MOST_TRIANGLES)
                return bad_file(words->error, words->path, "it has over %d triangles", MOST_TRIANGLES);
            VEC_PUSH(arena, *mesh, triangle);
        }
        if (!word_is(words, "endsolid")) return unexpected(words, "`facet` or `endsolid`");
    }
    return mesh->count || bad_file(words->error, words->path, "it has no triangles");
}

// ---- Which of the two

// The size decides first, since a binary file's header may start with `solid` too.
static bool find_form(const unsigned char *bytes, size_t length, const char *path, bool *is_binary,
                      Error *error) {
    enum { LOOKED_AT = 512 };
    int64_t needed = length < HEADER_BYTES ? 0 : HEADER_BYTES + TRIANGLE_BYTES * stated_triangles(bytes);
    bool has_zeros = memchr(bytes, 0, length < LOOKED_AT ? length : LOOKED_AT);
    int64_t surplus = (int64_t)length - needed;
    *is_binary = needed && (surplus == 0 || (has_zeros && surplus > 0 && surplus < TRIANGLE_BYTES));
    Words words = words_of(bytes, length, path, error);
    next_word(&words);
    if (*is_binary || (!has_zeros && word_is(&words, "solid"))) return true;
    if (length == 0) return bad_file(error, path, "it is empty");
    if (!needed || !has_zeros)
        return bad_file(error, path, "it is neither a binary STL nor text that starts with `solid`");
    return bad_file(error, path, "a binary STL of %lld triangles has %lld bytes, but this has %zu%s",
                    (long long)stated_triangles(bytes), (long long)needed, length,
                    surplus < 0 ? "; it is cut short, or no STL" : "");
}

bool stl_check(const char *path, Error *error) {
    MappedFile file;
    bool is_binary;
    bool ok =
        disk_map_file(&file, path, error) && find_form(file.bytes, file.length, path, &is_binary, error);
    disk_unmap_file(&file);
    return ok;
}

bool stl_parse(Arena *arena, const unsigned char *bytes, size_t length, const char *path, Mesh *mesh,
               Error *error) {
    bool is_binary;
    if (!find_form(bytes, length, path, &is_binary, error)) return false;
    Words words = words_of(bytes, length, path, error);
    return is_binary ? parse_binary(arena, bytes, path, mesh, error) : parse_ascii(arena, &words, mesh);
}
