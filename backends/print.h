// The one printer of statement trees. It decides nothing.
#pragma once

#include "backends/dialect.h"
#include "core/base/text.h"

typedef struct {
    Text *text;
    Dialect dialect;
    const Spelling *spelling;
    Precision precision;

    // Stripped text has no comments and no names made from formulas, so it depends on little but what it
    // computes.
    bool is_stripped;
    int indent;
    size_t line_start;
    bool line_goes_on; // see join_line
    bool is_static;    // a host function's entry
} Printer;

void print_function(Printer *printer, const Function *function, const char *name);

// For print.c, from names.c and print_expr.c:
void print_settle_names(const Printer *printer, const Function *function);
void print_expr(Printer *printer, const Expr *expr);
const char *print_type_name(Printer *printer, ValueType type);
