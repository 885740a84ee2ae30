// A .csv file's rows of numbers, without its titles and comments. Whatever could be misread is refused.
#pragma once

#include "runtime/files/csv_text.h"
#include "runtime/files/file_array.h"

typedef struct {
    double *values; // row by row; the caller frees it, also after a failure
    int64_t rows, columns;
    bool is_truth;  // every value is `true` or `false`
    CsvLine header; // the line that names each column; `at` is NULL if there is none
} CsvRows;

// `text` is normalised.
bool csv_read_rows(const char *text, const char *path, CsvRows *rows, Error *error);
