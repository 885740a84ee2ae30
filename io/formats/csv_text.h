// The text of a .csv file, as people save it: its separator, and what each entry of a line is.
#pragma once

#include <stdbool.h>

// Replaces typographic minus signs, quotes and spaces by plain ones, in place.
void csv_normalise(char *text);
// A comma, semicolon or tab. 0 if the line has none, or is not one of data.
char csv_find_separator(const char *line);

typedef enum {
    ENTRY_EMPTY,
    ENTRY_NUMBER,
    ENTRY_TRUTH,
    ENTRY_WORD,   // may belong to a header or title
    ENTRY_FAULTY, // meant as data, but no number: "1.2.3", "N/A"
} EntryKind;

typedef struct {
    const char *text; // without quotes and blanks; not ended by a zero
    int length;
    EntryKind kind;
    double value;
    char decimal_mark;   // 0 if it has none
    bool may_be_grouped; // the mark could also separate thousands, as in 1,250
} CsvEntry;

// It starts as {start of the line, separator}.
typedef struct {
    const char *at; // NULL after the last entry
    char separator; // a space stands for any run of blanks
} CsvLine;

// Returns false at the end of the line, or at a comment.
bool csv_next_entry(CsvLine *line, CsvEntry *entry);
