// Prints a frozen Program as C data.
#pragma once

#include "core/program.h"
#include "core/text.h"

// Appends the definition of `static const Program program`, with only the nodes that it uses.
void print_program_data(Text *text, const Program *program);
