// Greedy sharing of common subexpressions among sums: the pair of members that most lists have in common
// becomes one new member, until no pair occurs twice. Each list keeps its sum. So (a, b, c) and (d, -a, -b)
// become (e, c) and (d, -e), with e = a + b.
#pragma once

#include "core/base/arena.h"

// Members are numbers from 1, negated for a negative sign. (a, b) and (-a, -b) are the same pair.
typedef VEC(int) Members;

// Gives the new member that stands for the two; it must be greater than any so far.
typedef int PairMaker(void *context, int a, int b);

// Changes the lists in place; a pair goes where its first member was.
void share_pairs(Arena *arena, Members *lists, int list_count, PairMaker *make_pair, void *context);
