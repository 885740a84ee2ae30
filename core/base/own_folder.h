// Where this code is installed, for finding what lies beside it.
#pragma once

#include <limits.h>
#include <stdbool.h>

// The folder of the shared library that this is in, or else of the program.
bool own_folder(char folder[PATH_MAX]);
