// Checks the entries of a file in the classic form, and rewrites its formulas in the language's own terms.
#include "gen/evaluate/declarations/classic.h"

#include "core/base/integer.h"

#include <string.h>

typedef struct {
    int cells[MAX_AXES];
} Offset;

typedef struct {
    Evaluator *ev;
    Classic classic;
    AstItemList outputs;
    VEC(Offset) lookup;
} Reading;

int items_find(AstItemList items, const Name *name) {
    VEC_EACH (item, items)
        if (item->name == name) return (int)(item - items.items);
    return -1;
}

static void check_keys(Evaluator *ev, AstItemList items, const char *const keys[]) {
    VEC_EACH (item, items) {
        if (name_among(item->name, keys) < 0)
            fail_at(ev, item->range, "the classic form has no %s here%s", item->name->quoted,
                    suggest_among(ev->arena, item->name->text, keys));
        if (items_find(items, item->name) != item - items.items)
            fail_at(ev, item->range, "%s is given twice", item->name->quoted);
    }
}

static AstExpr *value_for(Evaluator *ev, AstItemList items, Range whole, const char *key) {
    VEC_EACH (item, items)
        if (name_is(item->name, key)) return item->value;
    fail_at(ev, whole, "the classic form needs `%s` here too", key);
}

static AstExprList as_list(Evaluator *ev, const AstExpr *literal, const char *what) {
    if (literal->kind != EXPR_VECTOR) fail_at(ev, literal->range, "this must be %s", what);
    if (literal->parts.count > LIMIT_FIELD_COMPONENTS)
        fail_at(ev, literal->range, "this list is too long: the limit is %d", LIMIT_FIELD_COMPONENTS);
    return literal->parts;
}

static AstExpr *as_formula(Evaluator *ev, const AstExpr *literal, const char *what) {
    if (literal->kind != EXPR_TEXT) fail_at(ev, literal->range, "this must be %s, in quotes", what);
    AstExpr *formula = parse_quoted(literal->focus, &ev->names, &ev->diagnostics);
    if (!formula) fail_quietly(ev);
    return formula;
}

static AstItemList read_names(Evaluator *ev, const AstExpr *literal) {
    AstExprList list = as_list(ev, literal, "a list of names, such as [\"a\", \"b\"]");
    AstItemList names = {0};
    VEC_EACH (each, list) {
        const AstExpr *name = as_formula(ev, *each, "a field's name");
        if (name->kind != EXPR_NAME) fail_at(ev, name->range, "this is no name");
        if (items_find(names, name->name) >= 0)
            fail_at(ev, name->range, "%s is listed twice", name->name->quoted);
        VEC_PUSH(ev->arena, names, (AstItem){name->name, name->range, NULL});
    }
    return names;
}

// ---- Offsets

static int as_cells(Evaluator *ev, const AstExpr *written) {
    bool is_negated = written->kind == EXPR_UNARY && written->op == OPERATOR_NEGATE;
    const AstExpr *size = is_negated ? written->left : written;
    if (size->kind != EXPR_NUMBER || !number_is_whole(size->number) || size->number.value > LIMIT_OFFSET)
        fail_at(ev, written->range, "an offset is a whole number of at most %d cells", LIMIT_OFFSET);
    return (int)(is_negated ? -size->number.value : size->number.value);
}

static const char *offset_text(const Reading *reading, Offset offset) {
    Text text = {.arena = reading->ev->arena};
    for (int axis = 0; axis < reading->classic.dims; axis++)
        text_format(&text, "%s%d", axis ? ", " : "(", offset.cells[axis]);
    text_add(&text, ")");
    return text_string(&text);
}

static bool is_in_lookup(const Reading *reading, Offset offset) {
    spend(reading->ev, reading->lookup.count / 16);
    VEC_EACH (listed, reading->lookup)
        if (!memcmp(listed, &offset, sizeof offset)) return true;
    return false;
}

static void read_lookup(Reading *reading, const AstExpr *literal) {
    Evaluator *ev = reading->ev;
    Classic *classic = &reading->classic;
    AstExprList list = as_list(ev, literal, "a list of offsets, such as ((0, 0, 0), (1, 0, 0))");
    if (!list.count) fail_at(ev, literal->range, "`lookup` needs at least one offset");
    classic->lookup = literal->range;
    VEC_EACH (each, list) {
        AstExprList written = as_list(ev, *each, "an offset, such as (1, 0, 0)");
        if (!classic->dims) classic->dims = written.count;
        if (written.count != classic->dims || written.count < 1 || written.count > MAX_AXES)
            fail_at(ev, (*each)->range, "every offset has one number for each of the same 1 to 3 axes");
        Offset offset = {{0}};
        for (int axis = 0; axis < classic->dims; axis++) {
            offset.cells[axis] = as_cells(ev, written.items[axis]);
            raise_to(&classic->reach[axis][SIDE_LOW], -offset.cells[axis]);
            raise_to(&classic->reach[axis][SIDE_HIGH], offset.cells[axis]);
        }
        if (is_in_lookup(reading, offset))
            fail_at(ev, (*each)->range, "the offset %s is in `lookup` twice", offset_text(reading, offset));
        VEC_PUSH(ev->arena, reading->lookup, offset);
    }
}

// Turns `a[i][j][k]` into `a[i, j, k]`, and gives `a`. A name alone has the offset zero.
static AstExpr *join_indices(Reading *reading, AstExpr *read, Offset *offset) {
    Evaluator *ev = reading->ev;
    int dims = reading->classic.dims, count = 0;
    AstExprList indices = {ARENA_NEW(ev->arena, AstExpr *, dims), dims, dims};
    AstExpr *name = read;
    for (; name->kind == EXPR_SHIFT && name->parts.count == 1 && count < dims; name = name->left) {
        int axis = dims - ++count;
        indices.items[axis] = name->parts.items[0];
        offset->cells[axis] = as_cells(ev, indices.items[axis]);
    }
    if (name->kind != EXPR_NAME || (count && count != dims))
        fail_at(ev, read->range, "a field's name takes %d offset%s here, as in `a%.*s`", dims, plural(dims),
                3 * dims, "[0][0][0]");
    if (count) *read = (AstExpr){.kind = EXPR_SHIFT, .range = read->range, .left = name, .parts = indices};
    return name;
}

// ---- Formulas

static void rewrite_read(Reading *reading, AstExpr *read) {
    Evaluator *ev = reading->ev;
    Classic *classic = &reading->classic;
    Offset offset = {{0}};
    const AstExpr *name = join_indices(reading, read, &offset);
    int field = items_find(classic->fields, name->name);
    spend(ev, 1 + (classic->fields.count + classic->parameters.count) / 16);
    if (field >= classic->inputs || (field < 0 && name != read))
        fail_at(ev, name->range, "%s is read as a field, but is not in `bpin`", name->name->quoted);
    if (field >= 0 && !is_in_lookup(reading, offset))
        fail_at(ev, read->range, "the offset %s is missing from `lookup`", offset_text(reading, offset));
    if (field < 0 && items_find(classic->parameters, name->name) < 0)
        VEC_PUSH(ev->arena, classic->parameters, (AstItem){name->name, name->range, NULL});
}

// C's `sqrtf`, `fabs` and the like become the language's functions.
static void rename_function(Evaluator *ev, AstExpr *callee) {
    static const char *const functions[] = {"abs",  "min",  "max",  "sqrt",  "floor", "ceil",
                                            "exp",  "log",  "sin",  "cos",   "tan",   "pow",
                                            "sinh", "cosh", "tanh", "atan2", "hypot", NULL};
    if (callee->kind != EXPR_NAME) fail_at(ev, callee->range, "only a function can be called, by its name");
    const char *text = callee->name->text;
    int length = (int)strlen(text);
    for (int cut = 0; cut < 4 && length > 2; cut++) {
        int front = cut & 1, back = cut >> 1;
        if ((front && text[0] != 'f') || (back && text[length - 1] != 'f')) continue;
        const Name *plain =
            names_intern(&ev->names, arena_format(ev->arena, "%.*s", length - front - back, text + front));
        if (name_among(plain, functions) >= 0) callee->name = plain;
    }
}

// It keeps a stack of its own, as a sum may be very long.
static void rewrite_formula(Reading *reading, AstExpr *formula) {
    Evaluator *ev = reading->ev;
    AstExprList stack = {0};
    VEC_PUSH(ev->arena, stack, formula);
    while (stack.count) {
        AstExpr *expr = stack.items[--stack.count];
        switch (expr->kind) {
        case EXPR_NUMBER: break;
        case EXPR_NAME:
        case EXPR_SHIFT: rewrite_read(reading, expr); break;
        case EXPR_CALL:
            rename_function(ev, expr->left);
            VEC_EACH (argument, expr->items) VEC_PUSH(ev->arena, stack, argument->value);
            break;
        case EXPR_UNARY:
        case EXPR_BINARY:
        case EXPR_COMPARISON:
        case EXPR_CONDITIONAL:
            if (expr->right) VEC_PUSH(ev->arena, stack, expr->right);
            VEC_PUSH(ev->arena, stack, expr->left);
            if (expr->condition) VEC_PUSH(ev->arena, stack, expr->condition);
            break;
        default:
            fail_at(ev, expr->range,
                    "the classic form takes only arithmetic on numbers, names and functions");
        }
    }
}

static void read_assignment(Reading *reading, const AstExpr *literal, AstItemList *assigned) {
    Evaluator *ev = reading->ev;
    if (literal->kind != EXPR_RECORD)
        fail_at(ev, literal->range, "`calc` is {\"lvalue\": ..., \"rvalue\": ...}, or a list of those");
    check_keys(ev, literal->items, (const char *const[]){"lvalue", "rvalue", NULL});
    const AstExpr *left = value_for(ev, literal->items, literal->range, "lvalue");
    Offset offset = {{0}};
    AstExpr *target = join_indices(reading, as_formula(ev, left, "a field's name"), &offset);
    if (offset.cells[0] || offset.cells[1] || offset.cells[2])
        fail_at(ev, left->range, "a kernel assigns only its own cell, so an `lvalue` can't have an offset");
    if (items_find(reading->outputs, target->name) < 0)
        fail_at(ev, target->range, "%s is assigned, but is not in `bpout`", target->name->quoted);
    VEC_PUSH(ev->arena, *assigned, (AstItem){target->name, target->range, NULL});
    AstExpr *value = as_formula(ev, value_for(ev, literal->items, literal->range, "rvalue"), "a formula");
    rewrite_formula(reading, value);
    VEC_PUSH(ev->arena, reading->classic.assignment->targets, target);
    VEC_PUSH(ev->arena, reading->classic.assignment->values, value);
}

static void read_calc(Reading *reading, AstExpr *literal) {
    Evaluator *ev = reading->ev;
    reading->classic.assignment =
        ARENA_MAKE(ev->arena, AstStatement, .kind = STATEMENT_ASSIGN, .range = literal->range);
    AstExprList list =
        literal->kind == EXPR_VECTOR ? as_list(ev, literal, "a list") : (AstExprList){&literal, 1, 1};
    AstItemList assigned = {0};
    VEC_EACH (each, list) read_assignment(reading, *each, &assigned);
    VEC_EACH (output, reading->outputs)
        if (items_find(assigned, output->name) < 0)
            fail_at(ev, output->range, "%s is in `bpout`, but `calc` never assigns it", output->name->quoted);
    if (!list.count) fail_at(ev, literal->range, "`calc` assigns nothing");
}

Classic classic_read(Evaluator *ev, AstBlock entries) {
    AstItemList items = {0};
    Range start = entries.items[0]->range;
    VEC_EACH (entry, entries) VEC_PUSH(ev->arena, items, (*entry)->items.items[0]);
    check_keys(ev, items, classic_keys);
    const AstExpr *kind = value_for(ev, items, start, "kind");
    if (kind->kind != EXPR_TEXT || strcmp(kind->text, "stencil") != 0)
        fail_at(ev, kind->range, "the only `kind` is \"stencil\"");

    Reading reading = {ev, .classic.fields = read_names(ev, value_for(ev, items, start, "bpin"))};
    Classic *classic = &reading.classic;
    classic->inputs = classic->fields.count;
    reading.outputs = read_names(ev, value_for(ev, items, start, "bpout"));
    VEC_EACH (output, reading.outputs)
        if (items_find(classic->fields, output->name) < 0) VEC_PUSH(ev->arena, classic->fields, *output);
    read_lookup(&reading, value_for(ev, items, start, "lookup"));
    read_calc(&reading, value_for(ev, items, start, "calc"));
    return *classic;
}
