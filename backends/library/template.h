// Fills in the files of templates/library/.
#pragma once

#include "core/text.h"

typedef struct {
    const char *key, *value;
} Blank;

// Appends templates/library/NAME with each @key@ replaced. `blanks` ends with a null key.
void template_fill(Text *text, const char *name, const Blank *blanks);
