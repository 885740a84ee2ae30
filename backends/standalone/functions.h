// Prints the host functions of a standalone file, which check their arguments and launch kernels.
#pragma once

#include "backends/standalone/kernels.h"

const char *standalone_functions(const Interface *interface, const StandaloneKernels *kernels);
