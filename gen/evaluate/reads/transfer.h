// What reads need to know of the step from one level to the next.
#pragma once

#include "gen/evaluate/reads/resolve.h"

// A scalar: 1 if this halving along the axis meets an odd count, else 0.
NodeId cells_left_over(Resolver *r, int axis, int halving);
