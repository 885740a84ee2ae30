// The files of `record`, which grow by whole rows and are valid after every flush.
#pragma once

#include "io/formats/format.h"
#include "io/growing.h"

enum { RECORD_FORMATS = FORMAT_NPY | FORMAT_CSV };

// A list, which starts as NULL.
typedef struct Record Record;

bool record_add_row(Record **list, const char *path, const char *const *names, const double *values,
                    int count, Error *error);
// The record that `path` leads to, however it is spelled, or NULL.
Record *record_find(Record *list, const char *path);
// A record that fails does not keep the others from being saved.
bool record_flush_all(Record *list, Error *error);
void record_free_all(Record *list);

// The records must have been flushed.
bool record_visit_all(const Record *list, GrowingVisitor visitor, Error *error);
bool record_adopt(Record **list, const GrowingFile *file, Error *error);
