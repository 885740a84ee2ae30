#include "io/formats/csv_text.h"

#include "core/base/arena.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NUMBER = 400, LONGEST_ENTRY = 1 << 20 };

static const char DIGITS[] = "0123456789";

static bool starts_with(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

void csv_normalise(char *text) {
    static const struct {
        const char *typographic;
        char plain;
    } SIGNS[] = {{"\u00a0", ' '}, {"\u202f", ' '}, {"\u2009", ' '}, {"\u2007", ' '}, {"\u2212", '-'},
                 {"\u2013", '-'}, {"\u201c", '"'}, {"\u201d", '"'}, {"\u201e", '"'}};
    char *out = text;
    for (const char *in = text; *in;) {
        char next = *in;
        size_t length = 1;
        for (int i = 0; (*in & 0x80) && i < COUNT_OF(SIGNS); i++) {
            if (!starts_with(in, SIGNS[i].typographic)) continue;
            size_t size = strlen(SIGNS[i].typographic);
            // Between digits such a space groups thousands. It stays, so that it can't split the number.
            if (SIGNS[i].plain == ' ' && out > text && isdigit((unsigned char)out[-1]) &&
                isdigit((unsigned char)in[size]))
                break;
            next = SIGNS[i].plain;
            length = size;
        }
        *out++ = next;
        in += length;
    }
    *out = 0;
}

// Spreadsheets write their faults with a '#'; such a row must not vanish as a comment.
static bool starts_comment(const char *at) {
    static const char *const FAULTS[] = {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"};
    if (*at != '#') return false;
    for (int i = 0; i < COUNT_OF(FAULTS); i++)
        if (starts_with(at, FAULTS[i])) return false;
    return true;
}

// Returns 0 if the line has none.
static char separator_of_line(const char *line) {
    bool quoted = false, has_tab = false, has_comma = false, commas_may_be_decimal = true;
    for (const char *at = line; *at && *at != '\n' && (quoted || !starts_comment(at)); at++) {
        if (*at == '"') quoted = !quoted;
        if (quoted) continue;
        if (*at == ';') return ';';
        if (*at == '\t' && !strchr("\n#", at[strspn(at, " \t")])) has_tab = true;
        if (*at == ',') has_comma = true;
        if (*at == ',' && !(at > line && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1])))
            commas_may_be_decimal = false;
        if (isblank((unsigned char)*at)) at += strspn(at, *at == ' ' ? " " : " \t") - 1;
    }
    return has_tab && commas_may_be_decimal ? '\t' : has_comma ? ',' : 0;
}

char csv_find_separator(const char *line) {
    char separator = separator_of_line(line + strspn(line, " \t"));
    CsvEntry entry;
    for (CsvLine entries = {line, separator}; separator && csv_next_entry(&entries, &entry);)
        if (entry.kind != ENTRY_EMPTY) return entry.kind == ENTRY_WORD ? 0 : separator;
    return 0;
}

static bool is_one_of(const char *text, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        if (strcasecmp(text, words[i]) == 0) return true;
    return false;
}

static bool parse_number(char *text, CsvEntry *entry) {
    static const char *const NON_FINITE[] = {"nan", "inf", "infinity"};
    char *digits = text + (*text == '-' || *text == '+');
    bool is_finite = !is_one_of(digits, NON_FINITE, COUNT_OF(NON_FINITE));
    if (is_finite && digits[strspn(digits, "0123456789.,eE+-")]) return false;
    size_t whole = strspn(digits, DIGITS);
    char *mark = digits + whole;
    if (*mark == '.' || (*mark == ',' && isdigit((unsigned char)mark[1]))) {
        entry->decimal_mark = *mark;
        entry->may_be_grouped =
            whole >= 1 && whole <= 3 && *digits != '0' && strspn(mark + 1, DIGITS) == 3 && !mark[4];
        *mark = '.';
    }
    char *end;
    entry->value = strtod(text, &end);
    return !*end && (!is_finite || isfinite(entry->value));
}

// What starts like a number is a word only if it has two letters in a row, as "2D heat" has.
static bool is_word(const char *text) {
    static const char *const MISSING[] = {"NA", "N/A", "null", "none", "?"};
    if (*text == '#' || is_one_of(text, MISSING, COUNT_OF(MISSING))) return false;
    if (strncmp(text, "０", 3) >= 0 && strncmp(text, "９", 3) <= 0) return false; // full-width digits
    if (!isdigit((unsigned char)*text) && !strchr("+-.", *text)) return true;
    for (const char *at = text; at[0] && at[1]; at++)
        if (isalpha((unsigned char)at[0]) && isalpha((unsigned char)at[1])) return true;
    return strlen(text) > 2 && !strpbrk(text, DIGITS); // a rule of dashes
}

static EntryKind classify(CsvEntry *entry) {
    if (entry->length == 0) return ENTRY_EMPTY;
    if (entry->length > LONGEST_NUMBER)
        return isdigit((unsigned char)*entry->text) ? ENTRY_FAULTY : ENTRY_WORD;
    char text[LONGEST_NUMBER + 1];
    memcpy(text, entry->text, (size_t)entry->length);
    text[entry->length] = 0;
    if (parse_number(text, entry)) return ENTRY_NUMBER;
    entry->decimal_mark = 0;
    entry->value = strcasecmp(text, "true") == 0;
    if (entry->value != 0 || strcasecmp(text, "false") == 0) return ENTRY_TRUTH;
    return is_word(text) ? ENTRY_WORD : ENTRY_FAULTY;
}

// Where the quotes that open at `at` close; `at` itself if they don't on this line.
static const char *closing_quote(const char *at) {
    for (const char *end = at + 1; *end && *end != '\n'; end++)
        if (*end == '"' && *++end != '"') return end - 1;
    return at;
}

static bool separates(const CsvLine *line, char c) {
    return line->separator == ' ' ? isblank((unsigned char)c) : c == line->separator;
}

bool csv_next_entry(CsvLine *line, CsvEntry *entry) {
    if (!line->at) return false;
    const char *start = line->at + strspn(line->at, line->separator == '\t' ? " " : " \t");
    if (!*start || *start == '\n' || starts_comment(start)) return false;
    const char *quote = *start == '"' ? closing_quote(start) : start, *end = quote;
    while (*end && *end != '\n' && !separates(line, *end) &&
           !(end > start && isblank((unsigned char)end[-1]) && starts_comment(end)))
        end++;
    line->at = separates(line, *end) ? end + 1 : NULL;

    while (end > start && isblank((unsigned char)end[-1])) end--;
    bool is_quoted = quote > start && end == quote + 1;
    if (is_quoted) {
        start++;
        end--;
        while (start < end && isblank((unsigned char)*start)) start++;
        while (end > start && isblank((unsigned char)end[-1])) end--;
    }
    *entry =
        (CsvEntry){.text = start, .length = end - start < LONGEST_ENTRY ? (int)(end - start) : LONGEST_ENTRY};
    entry->kind = classify(entry);
    // A lone "" is how pandas saves a missing value in a single column; it is no empty row.
    if (entry->kind == ENTRY_EMPTY && is_quoted && !line->at && line->separator == ' ')
        entry->kind = ENTRY_FAULTY;
    return true;
}
