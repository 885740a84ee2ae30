// From scheduled groups to statement trees.
#pragma once

#include "core/ir/plan.h"

typedef struct Function Function;

// These fill in all of the code but its entry and source.
Function lower_chain(Arena *arena, const Chain *chain, const struct Schedule *schedule, Dialect dialect,
                     KernelCode *code);
// A function for each group; that of a group without a schedule is empty. Groups with one chain share a tree.
Function *lower_plan(Arena *arena, Plan *plan);
