// What `print`, `expect`, `record` and `write` share.
#pragma once

#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/values/scope.h"

void add_holes(Evaluator *ev, Scalars *scalars, Template text);
// The item's value: that of `name = value`, or of the name itself. Fails if an earlier item has its name.
const Value *evaluate_item(Evaluator *ev, AstItemList items, int number, View view);
// Which of the extensions, a list that ends with NULL, the path has.
int output_format(Evaluator *ev, Template path, const char *statement, const char *const extensions[]);
