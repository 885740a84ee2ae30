// The one printer of statement trees. It decides nothing.
#pragma once

#include "backends/dialect.h"
#include "core/base/text.h"

typedef struct {
    Text *text;
    Dialect dialect;
    const Spelling *spelling;
    Precision precision;

    int indent;
    bool line_goes_on; // the next statement follows an `if` on its line
} Printer;

void print_function(Printer *printer, const Function *function, const char *name);

// For print.c, from print_expr.c:
void print_expr(Printer *printer, const Expr *expr);
const char *print_type_name(Printer *printer, ValueType type);
