// A .csv file's rows of numbers, without its titles and comments. Whatever could be misread is refused.
//
// The last line of data gives the separator, and the first line of numbers alone gives the count of columns.
// The lines above that are *titles*, and the last title is the *header* if it has a name for each column. So
// "1,5;2,5" is two numbers with decimal commas, while "1,05" under one name could be one or two.
#pragma once

#include "io/formats/csv_text.h"
#include "io/formats/file_array.h"
#include "io/formats/text_lines.h"

// What a line holds, not counting empty entries at its end.
typedef struct {
    int64_t number; // 0 if there is no such line
    int64_t entries, words, data;
    bool has_phrase; // some entry has a space in it
    bool starts_empty;
} CsvSurvey;

typedef struct {
    const char *path;
    TextLines lines;
    char separator;
    CsvSurvey first_row, last_title;
    char *title;    // that one's text
    CsvLine header; // the line that names each column; `at` is NULL if there is none
    int64_t columns;
    double *values; // of the row that was read last
    int64_t rows;   // read so far
    bool is_truth;  // every value is `true` or `false`
} CsvRows;

// Finds the header and the first row. Close it even if this fails.
bool csv_rows_open(CsvRows *rows, const MappedFile *file, const char *path, Error *error);
void csv_rows_close(CsvRows *rows);

typedef bool CsvRowTaker(void *context, int64_t row, const double *values, Error *error);

// Goes through all the rows, and checks the whole file. It may be called again.
bool csv_rows_read(CsvRows *rows, CsvRowTaker *take, void *context, Error *error);
