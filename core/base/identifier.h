// A spec's names and paths, made safe for generated code.
#pragma once

#include "core/base/arena.h"

// ASCII letters, digits and single underscores, starting with a letter; Greek letters are spelled out.
// It may still be a keyword: callers add a prefix or suffix.
const char *name_as_identifier(Arena *arena, const char *name);

// Printable ASCII that cannot end or continue a `//` comment.
const char *name_as_comment(Arena *arena, const char *text);
