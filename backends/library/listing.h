// Lists a frozen program and its code as text, in the form that core/ir/schema.h describes.
#pragma once

#include "core/ir/schema.h"

// With only the nodes that the program uses.
const char *listing_text(Arena *arena, Listing listing);
