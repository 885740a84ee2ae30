// Which fields follow which: a coefficient that is worked out from the solution, as opposed to a material.
#pragma once

#include "gen/evaluate/builtins/builtins.h"

BuiltinFunction builtin_follows, builtin_shift_followers;

// Answers, in every kernel of the finished plan, the questions that those two have left open.
void followers_settle(Evaluator *ev);
