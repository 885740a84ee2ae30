// Numbered series of .vti files, each listed in a .pvd.
#pragma once

#include "io/output.h"

// A list, which starts as NULL.
typedef struct Series Series;

// Notes the file just written to `path`, if the request's file name has a value in it.
bool series_add_frame(Series **list, Destinations *destinations, const char *path,
                      const WriteRequest *request, Error *error);
// Writes each .pvd that has changed.
bool series_flush_all(Series *list, Error *error);
void series_free_all(Series *list);

bool series_visit_all(const Series *list, GrowingVisitor visitor, Error *error);
bool series_adopt(Series **list, const GrowingFile *file, Error *error);
