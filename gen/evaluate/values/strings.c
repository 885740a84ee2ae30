// Strings, whose holes become the parts of a Template.
#include "gen/evaluate/values/expression.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { WIDEST_FORMAT = 100 };

static void add_text(Evaluator *ev, Template *text, const char *bytes) {
    StringPart *last = text->count ? &text->items[text->count - 1] : NULL;
    if (!last || last->value) {
        VEC_PUSH(ev->arena, *text, (StringPart){.text = bytes, .width = -1, .precision = -1});
        return;
    }
    last->text = arena_format(ev->arena, "%s%s", last->text, bytes);
    size_t length = strlen(last->text);
    spend(ev, (int64_t)length / 64);
    if (length > LIMIT_STRING_BYTES)
        give_up(ev, "this string is too long: the limit is %d bytes", LIMIT_STRING_BYTES);
}

static void add_number(Evaluator *ev, Template *text, StringPart format, NodeId formula) {
    add_text(ev, text, "");
    format.text = text->items[text->count - 1].text;
    format.value = formula;
    text->items[text->count - 1] = format;
}

Template template_of(Evaluator *ev, const char *text) {
    Template result = {0};
    add_text(ev, &result, text);
    return result;
}

static int read_count(const char **at) {
    int count = isdigit((unsigned char)**at) ? 0 : -1;
    for (; isdigit((unsigned char)**at) && count <= WIDEST_FORMAT; ++*at) count = 10 * count + **at - '0';
    return count;
}

static StringPart read_format(Evaluator *ev, const AstExpr *hole) {
    StringPart format = {.precision = -1};
    const char *at = hole->text ? hole->text : "";
    for (; *at && strchr("-+ #0", *at); at++)
        if (!strchr(format.flags, *at)) format.flags[strlen(format.flags)] = *at;
    format.width = read_count(&at);
    if (*at == '.') {
        at++;
        format.precision = isdigit((unsigned char)*at) ? read_count(&at) : 0;
    }
    if (*at && strchr("deEfgG", *at)) format.letter = *at++;
    if (format.width > WIDEST_FORMAT || format.precision > WIDEST_FORMAT)
        fail_at(ev, hole->focus, "a format's width and precision may be at most %d", WIDEST_FORMAT);
    if (*at)
        fail_at(ev, hole->focus,
                "this is no format; write a printf format without the `%%`, such as `04`, `.3f` or "
                "`10.2e`, with one of the letters d, e, f and g");
    return format;
}

static void add_value(Evaluator *ev, Template *text, StringPart format, const Value *value) {
    spend(ev, 1);
    if (value->kind == VALUE_STRING) {
        VEC_EACH (part, *value->text) {
            spend(ev, 1);
            add_text(ev, text, part->text);
            if (part->value) add_number(ev, text, *part, part->value);
        }
    } else if (value->kind == VALUE_TYPE) {
        add_text(ev, text, storage_name(value_as_storage(ev, value)));
    } else if (value->kind == VALUE_VECTOR) {
        add_text(ev, text, "[");
        for (int i = 0; i < value->count; i++) {
            if (i) add_text(ev, text, ", ");
            add_value(ev, text, format, value->items[i]);
        }
        add_text(ev, text, "]");
    } else {
        add_number(ev, text, format, value_as_scalar(ev, value, "a value in a string"));
    }
}

const Value *evaluate_string(Evaluator *ev, const AstExpr *expr, View view) {
    Value *string = value_new(ev, VALUE_STRING);
    string->text = ARENA_NEW(ev->arena, Template, 1);
    add_text(ev, string->text, "");
    VEC_EACH (each, expr->parts) {
        const AstExpr *part = *each;
        if (part->kind == EXPR_TEXT) {
            add_text(ev, string->text, part->text);
            continue;
        }
        StringPart format = read_format(ev, part);
        const Value *value = evaluate(ev, part->left, view);
        if (part->text && value->kind == VALUE_STRING) fail_at(ev, part->focus, "only numbers take a format");
        add_value(ev, string->text, format, value);
        if (value->known > string->known) string->known = value->known;
    }
    return string;
}

Template value_as_template(Evaluator *ev, const Value *value, const char *what) {
    if (value->kind != VALUE_STRING)
        fail(ev, "%s must be a string, but is %s; write it between quotes, with values as in \"{t}\"", what,
             value_describe(ev, value));
    Template copy = {0};
    add_value(ev, &copy, (StringPart){0}, value);
    return copy;
}

// Enough of printf for a constant in a file's name.
static void format_constant(Text *text, const StringPart *part, double number) {
    char letter = part->letter ? part->letter : number == floor(number) && fabs(number) < 1e15 ? 'd' : 'g';
    int width = strchr(part->flags, '0') && part->width > 0 ? part->width : 0;
    int precision = letter == 'd' ? 0 : part->precision < 0 ? 6 : part->precision;
    if (letter == 'd' || letter == 'f')
        text_format(text, "%0*.*f", width, precision, number);
    else if (tolower(letter) == 'e')
        text_format(text, letter == 'e' ? "%0*.*e" : "%0*.*E", width, precision, number);
    else
        text_format(text, letter == 'g' ? "%0*.*g" : "%0*.*G", width, precision, number);
}

const char *value_as_text(Evaluator *ev, const Value *value, const char *what) {
    Template parts = value_as_template(ev, value, what);
    if (value->known != KNOWN_WHEN_COMPILING)
        fail(ev, "%s must be a constant, but is known only when running", what);
    Text text = {.arena = ev->arena};
    VEC_EACH (part, parts) {
        text_add(&text, part->text);
        if (part->value) format_constant(&text, part, formula_node(ev, part->value)->number.value);
    }
    return text_string(&text);
}
