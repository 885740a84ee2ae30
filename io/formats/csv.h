// Comma-separated values: arrays in, cells and records out.
#pragma once

#include "io/formats/file_array.h"
#include "io/formats/write_request.h"

// `axis_count` is that of the field to be filled, or 0 for a table. `path` is for messages.
bool csv_parse(const MappedFile *file, const char *path, int axis_count, Planes wanted, FileArray *array,
               Error *error);

// The rows of some planes, from which on the items hold the cells; with plane 0, the header too.
void csv_write_planes(FILE *stream, const WriteRequest *request, Planes planes);
// With `component` >= 0 the name is NAME_COMPONENT.
void csv_write_name(FILE *stream, const char *name, int component);
// The number gets enough digits to give the same value of this type back.
void csv_write_number(FILE *stream, double value, Storage storage);
