// VTK's XML formats: .vti images, and the .pvd that lists a series of them.
#pragma once

#include "io/formats/write_request.h"

#include <stdio.h>

void vti_write(FILE *stream, const WriteRequest *request);

typedef struct {
    char *file; // in the folder of the .pvd
    double time;
} PvdFrame;

void pvd_write(FILE *stream, const PvdFrame *frames, int count);
