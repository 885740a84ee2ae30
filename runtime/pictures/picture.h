// What `write` draws for a .png.
#pragma once

#include "runtime/files/output.h"
#include "runtime/pictures/canvas.h"

// Makes the canvas, which the caller frees even if this fails.
bool picture_draw(const WriteRequest *request, Canvas *canvas, Error *error);
