#include "io/formats/csv_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SHOWN = 40 };

// An entry that a message may have to name.
typedef struct {
    int64_t line; // 0 if there is none
    char text[LONGEST_SHOWN + LONGEST_CHARACTER];
} Witness;

typedef struct {
    const char *path;
    Error *error;
    CsvRows *rows;
    Witness point, comma; // the first number with each decimal mark
    bool mark_is_certain; // some number's mark can't be one that groups thousands
    Witness first_row;
    Witness leading_zero; // the first line whose second entry starts with a needless zero
    bool all_whole;       // and so each row could be one number with a decimal comma
} CsvReader;

// This gives "%.*s" the start of an entry, cut between characters.
#define SHOWN(entry) shown_length(&(entry)), (entry).text

static int shown_length(const CsvEntry *entry) {
    int length = 0;
    while (length < entry->length && (unsigned char)entry->text[length] >= ' ' &&
           (length < LONGEST_SHOWN || (entry->text[length] & 0xc0) == 0x80))
        length++;
    return length;
}

static Witness witness_of(const CsvRows *rows, const CsvEntry *entry) {
    Witness witness = {.line = rows->lines.number};
    snprintf(witness.text, sizeof witness.text, "%.*s", SHOWN(*entry));
    return witness;
}

static Witness whole_line(const CsvRows *rows) {
    const char *text = rows->lines.text;
    return witness_of(
        rows, &(CsvEntry){.text = text, .length = (int)strnlen(text, LONGEST_SHOWN + LONGEST_CHARACTER)});
}

static bool next_line(CsvRows *rows) {
    if (!text_lines_next(&rows->lines)) return false;
    csv_normalise(rows->lines.text);
    return true;
}

static bool read_to_the_end(const CsvRows *rows, Error *error) {
    if (rows->lines.decoder.has_zero)
        return bad_file(error, rows->path,
                        "it holds NUL bytes; save it as UTF-8, or as UTF-16 with a byte-order mark");
    return !rows->lines.is_out_of_memory || error_out_of_memory(error);
}

static CsvSurvey survey(const CsvRows *rows) {
    CsvSurvey line = {.number = rows->lines.number};
    CsvLine entries = {rows->lines.text, rows->separator};
    CsvEntry entry;
    for (int64_t column = 1; csv_next_entry(&entries, &entry); column++) {
        if (column == 1) line.starts_empty = entry.kind == ENTRY_EMPTY;
        if (entry.kind == ENTRY_EMPTY) continue;
        line.entries = column;
        *(entry.kind == ENTRY_WORD ? &line.words : &line.data) += 1;
        if (memchr(entry.text, ' ', (size_t)entry.length)) line.has_phrase = true;
    }
    return line;
}

static void note_style(CsvReader *reader, const CsvEntry *entry, int64_t column) {
    Witness *mark = entry->decimal_mark == ',' ? &reader->comma : &reader->point;
    if (entry->decimal_mark && !mark->line) *mark = witness_of(reader->rows, entry);
    if (entry->decimal_mark && !entry->may_be_grouped) reader->mark_is_certain = true;
    if (entry->kind != ENTRY_TRUTH) reader->rows->is_truth = false;
    // The digits after a decimal comma follow it directly, with no sign.
    bool is_fraction = column == 2 && entry->text[-1] == ',' && strchr("0123456789", *entry->text);
    if (entry->decimal_mark || entry->kind == ENTRY_TRUTH || (column == 2 && !is_fraction))
        reader->all_whole = false;
    if (is_fraction && entry->length > 1 && *entry->text == '0' && !reader->leading_zero.line)
        reader->leading_zero = whole_line(reader->rows);
}

static bool not_a_number(const CsvReader *reader, const CsvEntry *entry, int64_t line, int64_t column) {
    const char *hint = reader->rows->rows == 0 ? " (if this line is a title, start it with #)" : "";
    if (entry->kind == ENTRY_EMPTY)
        return bad_file(reader->error, reader->path, "line %" PRId64 ", column %" PRId64 " is empty%s", line,
                        column, hint);
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 ", column %" PRId64 ": '%.*s' is not a number%s", line, column,
                    SHOWN(*entry), hint);
}

// A line with no entries adds no row.
static bool read_row(CsvReader *reader) {
    CsvRows *rows = reader->rows;
    CsvLine entries = {rows->lines.text, rows->separator};
    CsvEntry entry, last = {0};
    int64_t count = 0, number = rows->lines.number;
    for (int64_t column = 1; csv_next_entry(&entries, &entry); column++) {
        if (entry.kind == ENTRY_EMPTY) continue;
        if (column != ++count) return not_a_number(reader, &(CsvEntry){.kind = ENTRY_EMPTY}, number, count);
        if (entry.kind != ENTRY_NUMBER && entry.kind != ENTRY_TRUTH)
            return not_a_number(reader, &entry, number, column);
        note_style(reader, &entry, column);
        if (count <= rows->columns) rows->values[count - 1] = entry.value;
        last = entry;
    }
    if (count == 0) return true;
    if (count != rows->columns)
        return bad_file(
            reader->error, reader->path,
            "line %" PRId64 " has %" PRId64 " value%s, ending in '%.*s', but line %" PRId64 " has %" PRId64,
            number, count, count == 1 ? "" : "s", SHOWN(last), rows->first_row.number, rows->columns);
    if (rows->rows++ == 0) reader->first_row = whole_line(rows);
    return true;
}

// ---- Opening

// Titles may hold any punctuation, so the last line of data that has a separator decides. It is looked for in
// ever longer ends of the file.
static char find_separator(CsvRows *rows) {
    size_t length = rows->lines.file->length;
    for (size_t end = 4096;; end *= 16) {
        char last = 0;
        for (text_lines_start(&rows->lines, end < length ? length - end : 0); next_line(rows);) {
            char separator = csv_find_separator(rows->lines.text);
            if (separator) last = separator;
        }
        if (last) return last;
        if (end >= length) return ' ';
    }
}

// The first line of numbers alone. Failing that, the first with any, whose words will be the error.
static CsvSurvey find_first_row(CsvRows *rows) {
    CsvSurvey mixed = {0};
    for (text_lines_start(&rows->lines, 0); next_line(rows);) {
        CsvSurvey line = survey(rows);
        if (line.data && !line.words) return line;
        if (line.data && !mixed.number) mixed = line;
    }
    return mixed;
}

// Finds the last line above the numbers. One with numbers in it passes for a title only if it could not be
// a row with a slip in it.
static bool read_titles(CsvRows *rows, Error *error) {
    for (text_lines_start(&rows->lines, 0); next_line(rows) && rows->lines.number < rows->first_row.number;) {
        CsvSurvey line = survey(rows);
        bool may_be_row = line.entries == rows->columns || line.data > line.words;
        // In a single column, "about 1.5" splits into two entries.
        if (rows->columns == 1 && line.data >= line.words) may_be_row = true;
        if (line.data && may_be_row) return read_row(&(CsvReader){rows->path, error, .rows = rows});
        if (!line.entries) continue;
        rows->last_title = line;
        free(rows->title);
        rows->title = strdup(rows->lines.text);
        if (!rows->title) return error_out_of_memory(error);
    }
    return read_to_the_end(rows, error);
}

bool csv_rows_open(CsvRows *rows, const MappedFile *file, const char *path, Error *error) {
    *rows = (CsvRows){path, .lines.file = file};
    rows->separator = find_separator(rows);
    rows->first_row = find_first_row(rows);
    if (!read_to_the_end(rows, error)) return false;
    if (!rows->first_row.number)
        return bad_file(error, path, rows->lines.decoder.has_begun ? "it holds no numbers" : "it is empty");
    rows->columns = rows->first_row.entries;
    rows->values = calloc(rows->columns, sizeof *rows->values);
    if (!rows->values) return error_out_of_memory(error);
    if (!read_titles(rows, error)) return false;
    if (rows->last_title.entries == rows->columns && !rows->last_title.starts_empty)
        rows->header = (CsvLine){rows->title, rows->separator};
    return true;
}

void csv_rows_close(CsvRows *rows) {
    free(rows->lines.text);
    free(rows->title);
    free(rows->values);
}

// ---- Reading

static bool check_header(const CsvReader *reader) {
    const CsvRows *rows = reader->rows;
    const CsvSurvey *header = &rows->last_title;
    bool fits = header->entries == rows->columns;
    if (fits && header->starts_empty)
        return bad_file(reader->error, reader->path,
                        "line %" PRId64
                        " gives the first column no name, so it may hold row numbers; name it "
                        "or leave it out",
                        header->number);
    bool is_title = header->entries < 2 || header->has_phrase || header->data || rows->separator == ' ';
    if (fits || is_title) return true;
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 " names %" PRId64 " columns, but line %" PRId64 " has %" PRId64
                    " (if it is a title, start it with #)",
                    header->number, header->entries, rows->first_row.number, rows->columns);
}

static bool check_decimal_marks(const CsvReader *reader) {
    const Witness *point = &reader->point, *comma = &reader->comma;
    if (point->line && comma->line)
        return bad_file(reader->error, reader->path,
                        "line %" PRId64 " has '%s' but line %" PRId64
                        " has '%s'; use one decimal mark, and none between thousands",
                        point->line, point->text, comma->line, comma->text);
    const Witness *unusual = reader->rows->separator == ';' ? point : comma;
    if (!unusual->line || reader->mark_is_certain) return true;
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 ": the '%c' in '%s' could mark decimals or thousands; save the file with "
                    "commas between values and decimal points",
                    unusual->line, unusual == point ? '.' : ',', unusual->text);
}

// A single column with decimal commas looks like two columns of whole numbers.
static bool check_split_column(const CsvReader *reader) {
    const CsvRows *rows = reader->rows;
    if (rows->separator != ',' || rows->columns != 2 || !reader->all_whole) return true;
    int64_t names = rows->last_title.entries;
    if (names == 2 || (names != 1 && !reader->leading_zero.line)) return true;
    const Witness *pair = reader->leading_zero.line ? &reader->leading_zero : &reader->first_row;
    return bad_file(reader->error, reader->path,
                    "line %" PRId64 ": '%s' could be one number or two; use decimal points, or name both "
                    "columns in a header",
                    pair->line, pair->text);
}

bool csv_rows_read(CsvRows *rows, CsvRowTaker *take, void *context, Error *error) {
    CsvReader reader = {rows->path, error, rows, .all_whole = true};
    rows->rows = 0;
    rows->is_truth = true;
    for (text_lines_start(&rows->lines, 0); next_line(rows);) {
        if (rows->lines.number < rows->first_row.number) continue;
        int64_t row = rows->rows;
        if (!read_row(&reader) || (rows->rows > row && !take(context, row, rows->values, error)))
            return false;
    }
    return read_to_the_end(rows, error) && check_decimal_marks(&reader) && check_split_column(&reader) &&
           check_header(&reader);
}
