#include "runtime/files/csv_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// An entry that a message may have to name.
typedef struct {
    int64_t line; // 0 if there is none
    CsvEntry entry;
} Witness;

// What a line holds, not counting empty entries at its end.
typedef struct {
    const char *start;
    int64_t number;
    int64_t entries, words, data;
    bool has_phrase; // some entry has a space in it
    CsvEntry first;
} Line;

typedef struct {
    const char *path;
    Error *error;
    char separator;
    CsvRows *rows;
    int64_t count, capacity;
    Line first_row;
    Witness point, comma; // the first number with each decimal mark
    bool mark_is_certain; // some number's mark can't be one that groups thousands
    Line leading_zero;    // the first whose second entry starts with a needless zero
    bool all_whole;       // and so each row could be one number with a decimal comma
} Reader;

// For "%.*s": the start of an entry, cut between characters.
#define SHOWN(entry) shown_length(&(entry)), (entry).text

static int shown_length(const CsvEntry *entry) {
    enum { LONGEST = 40 };
    int length = 0;
    while (length < entry->length && (unsigned char)entry->text[length] >= ' ' &&
           (length < LONGEST || (entry->text[length] & 0xc0) == 0x80))
        length++;
    return length;
}

static Line survey(const Reader *reader, const char *start, int64_t number) {
    Line line = {.start = start, .number = number};
    CsvLine entries = {start, reader->separator};
    CsvEntry entry;
    for (int64_t column = 1; csv_next_entry(&entries, &entry); column++) {
        if (column == 1) line.first = entry;
        if (entry.kind == ENTRY_EMPTY) continue;
        line.entries = column;
        *(entry.kind == ENTRY_WORD ? &line.words : &line.data) += 1;
        if (memchr(entry.text, ' ', (size_t)entry.length)) line.has_phrase = true;
    }
    return line;
}

static const char *next_line(const char *start) {
    const char *end = strchr(start, '\n');
    return end ? end + 1 : NULL;
}

static bool push(Reader *reader, double value) {
    if (reader->count == reader->capacity) {
        reader->capacity = reader->capacity ? 2 * reader->capacity : 1024;
        double *values = realloc(reader->rows->values, (size_t)reader->capacity * sizeof *values);
        if (!values) return error_out_of_memory(reader->error);
        reader->rows->values = values;
    }
    reader->rows->values[reader->count++] = value;
    return true;
}

static void note_style(Reader *reader, const CsvEntry *entry, const Line *line, int64_t column) {
    Witness *mark = entry->decimal_mark == ',' ? &reader->comma : &reader->point;
    if (entry->decimal_mark && !mark->line) *mark = (Witness){line->number, *entry};
    if (entry->decimal_mark && !entry->may_be_grouped) reader->mark_is_certain = true;
    if (entry->kind != ENTRY_TRUTH) reader->rows->is_truth = false;
    // The digits after a decimal comma follow it directly, with no sign.
    bool is_fraction = column == 2 && entry->text[-1] == ',' && strchr("0123456789", *entry->text);
    if (entry->decimal_mark || entry->kind == ENTRY_TRUTH || (column == 2 && !is_fraction))
        reader->all_whole = false;
    if (is_fraction && entry->length > 1 && *entry->text == '0' && !reader->leading_zero.start)
        reader->leading_zero = *line;
}

static bool not_a_number(const Reader *reader, const CsvEntry *entry, int64_t line, int64_t column) {
    const char *hint = reader->rows->rows == 0 ? " (if this line is a title, start it with #)" : "";
    if (entry->kind == ENTRY_EMPTY)
        return bad_file(reader->error, reader->path, "line %" PRId64 ", column %" PRId64 " is empty%s", line,
                        column, hint);
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 ", column %" PRId64 ": '%.*s' is not a number%s", line, column,
                    SHOWN(*entry), hint);
}

static bool read_row(Reader *reader, const char *start, int64_t number) {
    CsvLine entries = {start, reader->separator};
    const Line line = {.start = start, .number = number};
    CsvEntry entry, last = {0};
    int64_t count = 0;
    for (int64_t column = 1; csv_next_entry(&entries, &entry); column++) {
        if (entry.kind == ENTRY_EMPTY) continue;
        if (column != ++count) return not_a_number(reader, &(CsvEntry){.kind = ENTRY_EMPTY}, number, count);
        if (entry.kind != ENTRY_NUMBER && entry.kind != ENTRY_TRUTH)
            return not_a_number(reader, &entry, number, column);
        note_style(reader, &entry, &line, column);
        if (!push(reader, entry.value)) return false;
        last = entry;
    }
    if (count == 0) return true;
    if (count != reader->first_row.entries)
        return bad_file(reader->error, reader->path,
                        "line %" PRId64 " has %" PRId64 " value%s, ending in '%.*s', but line %" PRId64
                        " has %" PRId64,
                        number, count, count == 1 ? "" : "s", SHOWN(last), reader->first_row.number,
                        reader->first_row.entries);
    reader->rows->rows++;
    return true;
}

// The first line of numbers alone. Failing that, the first with any, whose words will be the error.
static Line find_first_row(const Reader *reader, const char *text) {
    Line mixed = {0};
    for (int64_t number = 1; text; text = next_line(text), number++) {
        Line line = survey(reader, text, number);
        if (line.data && !line.words) return line;
        if (line.data && !mixed.start) mixed = line;
    }
    return mixed;
}

// Finds the last line above the numbers. One with numbers in it passes for a title only if it could not be
// a row with a slip in it.
static bool read_titles(Reader *reader, const char *text, Line *last) {
    for (int64_t number = 1; text && number < reader->first_row.number; text = next_line(text), number++) {
        Line line = survey(reader, text, number);
        bool may_be_row = line.entries == reader->first_row.entries || line.data > line.words;
        // In a single column, "about 1.5" splits into two entries.
        if (reader->first_row.entries == 1 && line.data >= line.words) may_be_row = true;
        if (line.data && may_be_row) return read_row(reader, text, number);
        if (line.entries) *last = line;
    }
    return true;
}

static bool check_header(Reader *reader, const Line *header) {
    bool fits = header->entries == reader->rows->columns;
    if (fits && header->first.kind == ENTRY_EMPTY)
        return bad_file(reader->error, reader->path,
                        "line %" PRId64
                        " gives the first column no name, so it may hold row numbers; name it "
                        "or leave it out",
                        header->number);
    if (fits) reader->rows->header = (CsvLine){header->start, reader->separator};
    bool is_title = header->entries < 2 || header->has_phrase || header->data || reader->separator == ' ';
    if (fits || is_title) return true;
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 " names %" PRId64 " columns, but line %" PRId64 " has %" PRId64
                    " (if it is a title, start it with #)",
                    header->number, header->entries, reader->first_row.number, reader->rows->columns);
}

static bool check_decimal_marks(const Reader *reader) {
    const Witness *point = &reader->point, *comma = &reader->comma;
    if (point->line && comma->line)
        return bad_file(reader->error, reader->path,
                        "line %" PRId64 " has '%.*s' but line %" PRId64
                        " has '%.*s'; use one decimal mark, and "
                        "none between thousands",
                        point->line, SHOWN(point->entry), comma->line, SHOWN(comma->entry));
    const Witness *unusual = reader->separator == ';' ? point : comma;
    if (!unusual->line || reader->mark_is_certain) return true;
    return bad_file(reader->error, reader->path,
                    "line %" PRId64
                    ": the '%c' in '%.*s' could mark decimals or thousands; save the file with "
                    "commas between values and decimal points",
                    unusual->line, unusual->entry.decimal_mark, SHOWN(unusual->entry));
}

// A single column with decimal commas looks like two columns of whole numbers.
static bool check_split_column(const Reader *reader, const Line *header) {
    if (reader->separator != ',' || reader->rows->columns != 2 || !reader->all_whole) return true;
    if (header->entries == 2 || (header->entries != 1 && !reader->leading_zero.start)) return true;
    const Line *line = reader->leading_zero.start ? &reader->leading_zero : &reader->first_row;
    CsvEntry pair = {.text = line->start, .length = (int)strcspn(line->start, "\n")};
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 ": '%.*s' could be one number or two; use decimal points, or name both "
                    "columns in a header",
                    line->number, SHOWN(pair));
}

bool csv_read_rows(const char *text, const char *path, CsvRows *rows, Error *error) {
    *rows = (CsvRows){.is_truth = true};
    Reader reader = {
        .path = path, .error = error, .separator = csv_find_separator(text), .rows = rows, .all_whole = true};
    reader.first_row = find_first_row(&reader, text);
    if (!reader.first_row.start) return bad_file(error, path, *text ? "it holds no numbers" : "it is empty");
    rows->columns = reader.first_row.entries;
    Line header = {0};
    if (!read_titles(&reader, text, &header)) return false;
    int64_t number = reader.first_row.number;
    for (const char *line = reader.first_row.start; line; line = next_line(line))
        if (!read_row(&reader, line, number++)) return false;
    return check_decimal_marks(&reader) && check_split_column(&reader, &header) &&
           check_header(&reader, &header);
}
