// Prints the host functions of a standalone file, which check their arguments and launch kernels.
#pragma once

#include "backends/standalone/kernels.h"
#include "backends/standalone/scalars.h"

void print_host_functions(Text *text, const Interface *interface, const StandaloneKernels *kernels,
                          ScalarNeeds *needs);
