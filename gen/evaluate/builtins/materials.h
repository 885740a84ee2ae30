// The material in a stored coefficient: after `k = rock * T^2`, the factor `rock`, which belongs to the
// place. All nodes are of the Program's graph.
#pragma once

#include "gen/evaluate/evaluator.h"

// `follows` says for each field whether it follows the solution. Gives NO_NODE unless all the kernels that
// work the array out from such fields agree on a factor that differs from cell to cell.
NodeId material_of(Evaluator *ev, int array, const bool *follows);
// A read of the array, with the material of the same cell in place of each load.
NodeId material_in_place(Evaluator *ev, NodeId read, int array, NodeId material);
