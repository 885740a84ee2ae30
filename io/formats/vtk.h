// VTK's XML formats: .vti images, and the .pvd that lists a series of them.
#pragma once

#include "io/formats/write_request.h"

void vti_write(FILE *stream, const WriteRequest *request);
// The files lie in the folder of the .pvd.
void pvd_write(FILE *stream, char *const *files, const double *times, int count);
