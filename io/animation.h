// .gif and .apng files, which grow by a frame at each `write` and are whole after each.
#pragma once

#include "io/formats/format.h"
#include "io/growing.h"
#include "io/pictures/picture.h"

#include <stddef.h>

enum { ANIMATION_FORMATS = FORMAT_GIF | FORMAT_APNG };

// A list, which starts as NULL.
typedef struct Animation Animation;

// The first frame for a path starts the file afresh. `fps` is NULL for the usual rate.
bool animation_add_frame(Animation **list, const char *path, Picture *picture, const double *fps,
                         Error *error);
void animation_free_all(Animation *list);

bool animation_visit_all(const Animation *list, GrowingVisitor visitor, Error *error);
// Puts these bytes at the file's path.
bool animation_adopt(Animation **list, const GrowingFile *file, const void *bytes, size_t length,
                     Error *error);
