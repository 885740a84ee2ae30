// A *rule* is a function that the runtime and standalone files must both follow, so it stands once, in a
// header of this folder. The runtime compiles those headers, and standalone files embed the pieces that they
// use, as backends/helpers.h describes. So a rule is written in what C99 and C++ have in common.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SC_RULE static inline __attribute__((unused))
