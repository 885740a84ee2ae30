// Statements and functions. Expressions are in print_expr.c.
#include "backends/print.h"

enum { FULL_LINE = 72 }; // characters, after which no parameter is added

static void start_line(Printer *printer) {
    if (!printer->line_goes_on) text_format(printer->text, "%*s", 4 * printer->indent, "");
    printer->line_goes_on = false;
}

static void print_line(Printer *printer, const char *before, const Expr *expr, const char *after) {
    start_line(printer);
    text_add(printer->text, before);
    if (expr) print_expr(printer, expr);
    text_format(printer->text, "%s\n", after);
}

static void print_statement(Printer *printer, const Statement *statement);

static void print_block(Printer *printer, const StatementList *block) {
    printer->indent++;
    VEC_EACH (statement, *block) print_statement(printer, *statement);
    printer->indent--;
}

static void print_array(Printer *printer, const Statement *statement) {
    const char *type = print_type_name(printer, statement->variable->type), *name = statement->variable->name;
    start_line(printer);
    if (printer->dialect == DIALECT_CUDA) {
        text_format(printer->text, "extern __shared__ float4 sc_shared[];\n");
        start_line(printer);
        text_format(printer->text, "%s *const %s = (%s *)sc_shared;\n", type, name, type);
    } else {
        text_format(printer->text, "%s%s %s[%d] __attribute__((aligned(%d)));\n",
                    printer->spelling->shared_space, type, name, statement->count,
                    printer->spelling->vectors ? 64 : 16);
    }
}

static void print_for(Printer *printer, const Statement *loop) {
    const char *counter = loop->variable->name;
    if (loop->count > 0) {
        start_line(printer);
        text_format(printer->text, "#pragma unroll %d\n", loop->count);
    }
    start_line(printer);
    text_format(printer->text, "for (int %s = ", counter);
    print_expr(printer, loop->value);
    text_add(printer->text, "; ");
    print_expr(printer,
               &(Expr){.kind = EXPR_OP, .op = OP_LT, .count = 2, .arguments = {loop->variable, loop->limit}});
    text_format(printer->text, is_constant(loop->step, 1) ? "; %s++" : "; %s += ", counter);
    if (!is_constant(loop->step, 1)) print_expr(printer, loop->step);
    text_add(printer->text, ") {\n");
}

static void print_assignment(Printer *printer, const Expr *variable, const Expr *value) {
    bool adds = value->kind == EXPR_OP && value->op == OP_ADD && value->arguments[0] == variable;
    print_line(printer, arena_format(printer->text->arena, adds ? "%s += " : "%s = ", variable->name),
               adds ? value->arguments[1] : value, ";");
}

static bool fits_one_line(const Statement *branch) {
    if (branch->body.count != 1 || branch->otherwise.count > 0) return false;
    StatementKind kind = branch->body.items[0]->kind;
    return kind == STATEMENT_ASSIGN || kind == STATEMENT_DO || kind == STATEMENT_BREAK ||
           kind == STATEMENT_RETURN;
}

static void print_statement(Printer *printer, const Statement *statement) {
    Arena *arena = printer->text->arena;
    const Expr *variable = statement->variable;
    switch (statement->kind) {
    case STATEMENT_LET:
        print_line(printer,
                   arena_format(arena, "%s%s %s = ", variable->assigned ? "" : "const ",
                                print_type_name(printer, variable->type), variable->name),
                   statement->value, ";");
        return;
    case STATEMENT_ASSIGN: print_assignment(printer, variable, statement->value); return;
    case STATEMENT_ARRAY: print_array(printer, statement); return;
    case STATEMENT_DO: print_line(printer, "", statement->value, ";"); return;
    case STATEMENT_BREAK: print_line(printer, "break", NULL, ";"); return;
    case STATEMENT_RETURN: print_line(printer, "return", NULL, ";"); return;
    case STATEMENT_BARRIER: print_line(printer, printer->spelling->barrier, NULL, ";"); return;
    case STATEMENT_COMMENT: print_line(printer, "// ", NULL, statement->text); return;
    case STATEMENT_IF:
        print_line(printer, "if (", statement->value, fits_one_line(statement) ? ")" : ") {");
        if (!fits_one_line(statement)) break;
        printer->text->bytes[printer->text->length - 1] = ' ';
        printer->line_goes_on = true;
        print_statement(printer, statement->body.items[0]);
        return;
    case STATEMENT_WHILE: print_line(printer, "while (", statement->value, ") {"); break;
    case STATEMENT_FOR: print_for(printer, statement); break;
    }
    print_block(printer, &statement->body);
    if (statement->otherwise.count > 0) print_line(printer, "} else {", NULL, "");
    print_block(printer, &statement->otherwise);
    print_line(printer, "}", NULL, "");
}

// A flag arrives as an int, since OpenCL has no bool parameters.
static void print_parameter(Printer *printer, const Expr *variable) {
    ValueType type = variable->type;
    const char *name = type.form == FORM_FLAG ? "int" : print_type_name(printer, type);
    if (type.form != FORM_POINTER)
        text_format(printer->text, "const %s %s", name, variable->name);
    else
        text_format(printer->text, "%s%s%s *%s %s", printer->spelling->global_space,
                    type.writable ? "" : "const ", name, printer->spelling->restricted, variable->name);
}

static const char *word_member(const Printer *printer, Form form) {
    if (form == FORM_SCALAR) return printer->precision == PRECISION_F64 ? "f64" : "f32";
    return form == FORM_POINTER ? "pointer" : form == FORM_WIDE ? "i64" : "i32";
}

// Several share a line, but one with a formula has a line to itself.
static void print_parameters(Printer *printer, const Function *function) {
    Text *text = printer->text;
    size_t line = 0; // where the one being filled starts, or 0
    VEC_EACH (parameter, function->parameters) {
        if (!line || parameter->formula || text->length - line > FULL_LINE) {
            text_add(text, "\n   ");
            line = text->length;
        }
        text_add(text, " ");
        print_parameter(printer, parameter->variable);
        text_add(text, parameter + 1 < function->parameters.items + function->parameters.count ? "," : ") {");
        if (parameter->formula) text_format(text, " // %s", parameter->formula), line = 0;
    }
    text_add(text, function->parameters.count ? "\n" : ") {\n");
}

// gcc heeds `restrict` only on parameters.
static void print_host_body(Printer *printer, const Function *function, const char *name) {
    Text *text = printer->text;
    text_format(text, "static __attribute__((noinline)) void %s_body(const int *low, const int *high%s", name,
                function->parameters.count ? "," : "");
    print_parameters(printer, function);
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (function->low[axis]->needed)
            text_format(text, "    const int %s = low[%d], %s = high[%d];\n", function->low[axis]->name, axis,
                        function->high[axis]->name, axis);
    print_block(printer, &function->body);
    text_add(text, "}\n\n");
}

static void print_host_function(Printer *printer, const Function *function, const char *name) {
    Text *text = printer->text;
    print_host_body(printer, function, name);
    text_format(text, "static void %s_cells(const sc_word *words, const int *low, const int *high) {\n",
                name);
    text_format(text, "    %s_body(low, high", name);
    for (int i = 0; i < function->parameters.count; i++)
        text_format(text, ",%swords[%d].%s", i % 5 ? " " : "\n        ", i,
                    word_member(printer, function->parameters.items[i].variable->type.form));
    text_add(text, ");\n");
    text_format(text, "}\n\nvoid %s(const sc_word *words, const int *low, const int *high, int threads) {\n",
                name);
    text_format(text,
                "    sc_share(%s_cells, words, low, high, threads, (const int[]){%d, %d, %d}, %.0f);\n}\n",
                name, function->grain[0], function->grain[1], function->grain[2], function->cell_bytes);
}

static void print_device_function(Printer *printer, const Function *function, const char *name) {
    Text *text = printer->text;
    if (printer->dialect == DIALECT_OPENCL)
        text_format(text, "__kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void\n",
                    function->threads);
    else if (function->resident > 0)
        text_format(text, "extern \"C\" __global__ void __launch_bounds__(%d, %d)\n", function->threads,
                    function->resident);
    else
        text_format(text, "extern \"C\" __global__ void __launch_bounds__(%d)\n", function->threads);
    text_format(text, "%s(", name);
    print_parameters(printer, function);
    print_block(printer, &function->body);
    text_add(text, "}\n");
}

void print_function(Printer *printer, const Function *function, const char *name) {
    printer->precision = function->precision;
    if (printer->dialect == DIALECT_OMP)
        print_host_function(printer, function, name);
    else
        print_device_function(printer, function, name);
}
