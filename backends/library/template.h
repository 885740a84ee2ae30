// Fills in the files of templates/.
#pragma once

#include "core/base/text.h"

typedef struct {
    const char *key, *value;
} Blank;

// Appends templates/NAME with each @key@ replaced. `blanks` ends with a null key, and may be NULL if
// the file has none.
void template_fill(Text *text, const char *name, const Blank *blanks);
