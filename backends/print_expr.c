#include "backends/print.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int bits_of(const Printer *printer) {
    return printer->precision == PRECISION_F64 ? 64 : 32;
}

static char lane_letter(Form form) {
    return form == FORM_REAL ? 'f' : form == FORM_INT ? 'i' : 'm';
}

static const char *stored_type(Printer *printer, Storage storage, int width) {
    static const char *const single[] = {"unsigned char", "unsigned short", "float", "double"};
    static const char *const packed[] = {"uchar", "ushort", "float", "double"};
    return width > 1 ? arena_format(printer->text->arena, "%s%d", packed[storage], width) : single[storage];
}

const char *print_type_name(Printer *printer, ValueType type) {
    bool vectors = printer->spelling->vectors;
    if (vectors && is_lanes(type.form))
        return arena_format(printer->text->arena, "sc_%c%d", lane_letter(type.form), bits_of(printer));
    switch (type.form) {
    case FORM_FLAG:
    case FORM_TRUTH: return vectors ? "int" : "bool";
    case FORM_OFFSET: return "sc_offset";
    case FORM_WIDE: return "sc_wide";
    case FORM_SCALAR:
    case FORM_REAL:
        return stored_type(printer, printer->precision == PRECISION_F64 ? STORAGE_F64 : STORAGE_F32, 1);
    case FORM_SUM: return stored_type(printer, STORAGE_F64, 1);
    case FORM_PACK:
    case FORM_POINTER: return stored_type(printer, type.storage, type.width);
    default: return "int";
    }
}

// The fewest digits that read back as the same bits.
static void print_real(Printer *printer, double value, bool is_f64, bool unbracketed) {
    if (!isfinite(value)) {
        const char *name = isnan(value) ? "SC_NAN" : value > 0 ? "SC_INFINITY" : "-SC_INFINITY";
        text_format(printer->text, is_f64 ? "(double)%s" : value < 0 ? "(%s)" : "%s", name);
        return;
    }
    char digits[40];
    for (int count = 6; count <= 17; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (is_f64 ? strtod(digits, NULL) == value : strtof(digits, NULL) == (float)value) break;
    }
    text_format(printer->text, signbit(value) && !unbracketed ? "(%s%s%s)" : "%s%s%s", digits,
                strpbrk(digits, ".e") ? "" : ".0", is_f64 ? "" : "f");
}

static void print_constant(Printer *printer, const Expr *expr, bool unbracketed) {
    Form form = expr->type.form;
    bool splat = printer->spelling->vectors && is_lanes(form);
    if (splat) text_format(printer->text, "sc_splat_%c%d(", lane_letter(form), bits_of(printer));
    if (form == FORM_REAL || form == FORM_SCALAR || form == FORM_SUM)
        print_real(printer, expr->number, form == FORM_SUM || printer->precision == PRECISION_F64,
                   unbracketed || splat);
    else
        text_format(printer->text, expr->number < 0 && !unbracketed && !splat ? "(%lld)" : "%lld",
                    (long long)expr->number);
    if (splat) text_add(printer->text, ")");
}

static Storage storage_in(const Expr *expr) {
    for (int i = 0; i < expr->count; i++) {
        ValueType type = expr->arguments[i]->type;
        if (type.form == FORM_POINTER || type.form == FORM_PACK) return type.storage;
    }
    return expr->type.storage;
}

static void print_nested(Printer *printer, const Expr *expr, bool unbracketed);

static void print_field(Printer *printer, const Expr *expr, char field) {
    static const char *const kinds[] = {[REDUCE_SUM] = "sum", [REDUCE_MIN] = "min", [REDUCE_MAX] = "max"};
    Text *text = printer->text;
    Expr *const *arguments = expr->arguments;
    switch (field) {
    case 'N': text_format(text, "%d", bits_of(printer)); break;
    case 'T': text_add(text, print_type_name(printer, expr->type)); break;
    case 'A': text_add(text, print_type_name(printer, arguments[expr->count - 1]->type)); break;
    case 'S': text_add(text, storage_name(storage_in(expr))); break;
    case 'G':
        text_add(text, arguments[0]->type.shared ? printer->spelling->shared_space
                                                 : printer->spelling->global_space);
        break;
    case 'x': text_add_bytes(text, &"xyzw"[(int)arguments[0]->number], 1); break;
    case 'e': text_add_bytes(text, &"xyzw"[(int)arguments[1]->number], 1); break;
    case 'K': text_add(text, kinds[(int)arguments[0]->number]); break;
    case 'O': text_add(text, op_table[expr->op].name); break;
    case 'L': text_format(text, "%c", lane_letter(expr->type.form)); break;
    default:
        for (int i = 0; i < expr->count; i++) {
            if (i > 0) text_add(text, ", ");
            print_nested(printer, arguments[i], true);
        }
    }
}

// Whether an argument stands between delimiters, and so needs no brackets of its own.
static bool is_delimited(const char *pattern, const char *field) {
    bool opens = field - pattern >= 3 && (field[-1] == '[' || field[-1] == '(' || field[-2] == ',' ||
                                          strncmp(field - 3, " = ", 3) == 0);
    return opens && field[2] && strchr(",)]", field[2]);
}

static bool is_bracketed(const char *pattern) {
    int depth = 0;
    for (const char *at = pattern; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (depth == 0) return at > pattern && at[1] == '\0';
    }
    return false;
}

// How tightly C's operator binds, if that is plain to a reader and draws no warning; else 0.
static int binding_of(const Printer *printer, const Expr *expr) {
    static const int bindings[OP_COUNT] = {
        [OP_SELECT] = 1, [OP_OR] = 2,  [OP_AND] = 2, [OP_LT] = 3,  [OP_LE] = 3, [OP_EQ] = 3,
        [OP_NE] = 3,     [OP_ADD] = 4, [OP_SUB] = 4, [OP_MUL] = 5, [OP_DIV] = 5};
    bool is_cast = expr->kind == EXPR_CALL &&
                   (expr->call == CALL_CAST || expr->call == CALL_THREAD || expr->call == CALL_WORK_GROUP);
    if (expr->kind != EXPR_OP) return is_cast ? 6 : 0;
    if (printer->spelling->vectors && expr->type.form == FORM_TRUTH && bindings[expr->op] < 3) return 0;
    return expr->type.form == FORM_REAL && printer->spelling->real_ops[expr->op] ? 0 : bindings[expr->op];
}

// Brackets go only where C then builds the same tree: a + (b + c) keeps them.
static bool binds_first(const Printer *printer, const Expr *expr, int operand) {
    const Expr *inner = expr->arguments[operand];
    int outer = expr->kind == EXPR_OP ? binding_of(printer, expr) : 0, own = binding_of(printer, inner);
    return outer > 0 && (own > outer ||
                         (own == outer && operand == 0 && (own > 3 || (own == 2 && inner->op == expr->op))));
}

static void print_pattern(Printer *printer, const Expr *expr, const char *pattern, bool unbracketed) {
    int stripped = unbracketed && is_bracketed(pattern);
    const char *end = pattern + strlen(pattern) - stripped;
    for (const char *at = pattern + stripped; at < end; at++) {
        if (*at != '$') {
            text_add_bytes(printer->text, at, 1);
        } else if (*++at >= '0' && *at <= '9') {
            bool is_all = at - 1 == pattern && at + 1 == end;
            print_nested(printer, expr->arguments[*at - '0'],
                         is_all ? unbracketed
                                : is_delimited(pattern, at - 1) || binds_first(printer, expr, *at - '0'));
        } else {
            print_field(printer, expr, *at);
        }
    }
}

// Single elements and values that are stored as they are need none of the general forms' casts.
static const char *call_pattern(const Printer *printer, const Expr *expr) {
    Storage own = printer->precision == PRECISION_F64 ? STORAGE_F64 : STORAGE_F32;
    if ((expr->call == CALL_DECODE || expr->call == CALL_ENCODE) && storage_in(expr) == own) return "$0";
    if (expr->call == CALL_READ && expr->type.width <= 1) return "$0[$1]";
    if (expr->call == CALL_WRITE && expr->arguments[2]->type.width <= 1) return "($0[$1] = $2)";
    return dialect_call(printer->spelling, expr->call);
}

static bool is_negation(const Expr *expr) {
    return expr->kind == EXPR_OP && expr->op == OP_NEG;
}

// The signs of an fma's operands are part of the instruction, but not every compiler sees that.
static void print_fma(Printer *printer, const Expr *expr) {
    static const char *const patterns[2][2] = {{"sc_fma_f$N($*)", "sc_fms_f$N($*)"},
                                               {"sc_fnma_f$N($*)", "sc_fnms_f$N($*)"}};
    Expr plain = *expr;
    bool negated[3];
    for (int i = 0; i < 3; i++) {
        negated[i] = is_negation(expr->arguments[i]);
        if (negated[i]) plain.arguments[i] = expr->arguments[i]->arguments[0];
    }
    print_pattern(printer, &plain, patterns[negated[0] != negated[1]][negated[2]], false);
}

static void print_nested(Printer *printer, const Expr *expr, bool unbracketed) {
    if (expr->kind == EXPR_VARIABLE) {
        text_add(printer->text, expr->name);
    } else if (expr->kind == EXPR_CONSTANT) {
        print_constant(printer, expr, unbracketed);
    } else if (expr->kind == EXPR_CALL) {
        print_pattern(printer, expr, call_pattern(printer, expr), unbracketed);
    } else if (expr->op == OP_FMA) {
        print_fma(printer, expr);
    } else {
        print_pattern(printer, expr, dialect_op(printer->spelling, expr), unbracketed);
    }
}

void print_expr(Printer *printer, const Expr *expr) {
    print_nested(printer, expr, true);
}
