// Working out scalars and strings while the plan runs.
#include "runtime/state.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_at_site(const Program *program, int site, Error *error, Status status, const char *format, ...) {
    char cause[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const Site *at = site >= 0 && site < program->sites.count ? &program->sites.items[site] : NULL;
    if (!at || !at->file) return error_set(error, status, "%s", cause);
    const char *excerpt = at->excerpt ? at->excerpt : "";
    error_set(error, status, "%s:%d:%d: error: %s%s%s", at->file, at->line, at->column, cause,
              *excerpt ? "\n" : "", excerpt);
    error->located = true;
    return false;
}

// Devices differ in the sign that they give a NaN.
static double printable(double value) {
    return isnan(value) ? NAN : value;
}

// ---- Scalars

typedef struct {
    Simulation *simulation;
    Error *error;
    bool failed;
    bool compared_nan;
} Evaluation;

static double table_entry(Evaluation *evaluation, const Node *node, double index) {
    const Table *table = &evaluation->simulation->program->tables.items[node->ref];
    int64_t whole = 0;
    if (nearly_whole(index, &whole) && whole >= 0 && whole < table->count) return table->entries[whole];
    evaluation->failed = true;
    return error_at_site(evaluation->simulation->program, node->site, evaluation->error, STATUS_WRONG_RESULT,
                         "the index is %.15g, but it must be a whole number from 0 to %d", printable(index),
                         table->count - 1);
}

static double whole_number(Evaluation *evaluation, const Node *node, double value) {
    int64_t whole = 0;
    if (nearly_whole(value, &whole)) return (double)whole;
    evaluation->failed = true;
    Status status = isfinite(value) ? STATUS_BAD_INPUT : STATUS_WRONG_RESULT;
    const char *problem = !isfinite(value) ? "but a whole number is needed"
                          : value == floor(value)
                              ? "which is too large"
                              : "but a whole number is needed; `round`, `floor` or `ceil` gives one";
    return error_at_site(evaluation->simulation->program, node->site, evaluation->error, status,
                         "this is %.15g, %s", printable(value), problem);
}

static double coordinate_on_grid(Evaluation *evaluation, const Node *node, double coordinate, bool holds) {
    if (holds) return coordinate;
    const Simulation *simulation = evaluation->simulation;
    double low = simulation->origin[node->ref];
    evaluation->failed = true;
    return error_at_site(
        simulation->program, node->site, evaluation->error, STATUS_WRONG_RESULT,
        "the point lies outside the grid: its %c is %.9g, and the grid reaches from %.9g to %.9g",
        "xyz"[node->ref], printable(coordinate), low, low + simulation->extent[node->ref]);
}

// False if it has yet to be worked out.
static bool look_up(const Simulation *simulation, NodeId id, double *value) {
    const Node *node = graph_node(&simulation->program->graph, id);
    if (node->op == OP_CONST)
        *value = node->number.value;
    else if (node->op == OP_SLOT)
        *value = simulation->slots[node->ref];
    else if (node->op == OP_CELLS)
        *value = (double)level_cells(simulation->program, simulation->grid, node->level, node->axis);
    else if (simulation->scalars[id].evaluation == simulation->evaluation)
        *value = simulation->scalars[id].value;
    else
        return false;
    return true;
}

// Gives an operand that it must wait for, or else NO_NODE and the value.
static NodeId operate(Evaluation *evaluation, const Node *node, double *value) {
    const Simulation *simulation = evaluation->simulation;
    double operands[MAX_OPERANDS] = {0};
    if (!look_up(simulation, node->operands[0], &operands[0])) return node->operands[0];
    bool first_holds = operands[0] != 0;
    int chosen = 0; // the operand that is the value
    switch (node->op) {
    case OP_SELECT:
    case OP_GUARD: chosen = first_holds ? 1 : 2; break;
    case OP_AND: chosen = first_holds; break;
    case OP_OR: chosen = !first_holds; break;
    case OP_TABLE: *value = table_entry(evaluation, node, operands[0]); return NO_NODE;
    case OP_ON_GRID:
        if (!look_up(simulation, node->operands[1], &operands[1])) return node->operands[1];
        *value = coordinate_on_grid(evaluation, node, operands[0], operands[1] != 0);
        return NO_NODE;
    case OP_WHOLE: *value = whole_number(evaluation, node, operands[0]); return NO_NODE;
    default:
        for (int i = 1; i < op_table[node->op].operands; i++)
            if (!look_up(simulation, node->operands[i], &operands[i])) return node->operands[i];
        if (op_table[node->op].op_class == CLASS_COMPARE && isunordered(operands[0], operands[1]))
            evaluation->compared_nan = true;
        *value = op_apply(node->op, PRECISION_F64, operands);
        return NO_NODE;
    }
    return look_up(simulation, node->operands[chosen], value) ? NO_NODE : node->operands[chosen];
}

// A chain of operations may be far longer than the stack is deep, so each node notes which one waits for it.
static double evaluate(Evaluation *evaluation, NodeId root) {
    Simulation *simulation = evaluation->simulation;
    double value = 0;
    if (look_up(simulation, root, &value)) return value;
    simulation->scalars[root].user = NO_NODE;
    for (NodeId id = root; id != NO_NODE && !evaluation->failed;) {
        KnownScalar *known = &simulation->scalars[id];
        NodeId needed = operate(evaluation, graph_node(&simulation->program->graph, id), &known->value);
        if (needed != NO_NODE)
            simulation->scalars[needed].user = id;
        else
            known->evaluation = simulation->evaluation;
        id = needed != NO_NODE ? needed : known->user;
    }
    return evaluation->failed ? 0 : simulation->scalars[root].value;
}

bool scalar_value(Simulation *simulation, NodeId id, double *value, Error *error) {
    Evaluation evaluation = {.simulation = simulation, .error = error};
    simulation->evaluation++;
    *value = evaluate(&evaluation, id);
    return !evaluation.failed;
}

bool scalar_condition(Simulation *simulation, NodeId id, int site, bool *holds, Error *error) {
    Evaluation evaluation = {.simulation = simulation, .error = error};
    simulation->evaluation++;
    *holds = evaluate(&evaluation, id) != 0;
    if (evaluation.failed) return false;
    return !evaluation.compared_nan ||
           error_at_site(simulation->program, site, error, STATUS_WRONG_RESULT,
                         "this condition compares a NaN: the run has gone non-finite");
}

// ---- Strings

// The format is put together from printf's own flags and letters, never from a spec's text.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void add_number(Text *text, const StringPart *part, double value) {
    int64_t whole = 0;
    bool as_whole =
        (part->letter == 'd' || (!part->letter && value == floor(value))) && nearly_whole(value, &whole);
    char format[16] = "%";
    size_t length = 1;
    for (const char *flag = as_whole ? "-+ 0" : "-+ 0#"; *flag; flag++)
        if (memchr(part->flags, *flag, strnlen(part->flags, sizeof part->flags))) format[length++] = *flag;
    int width = MAX(part->width, 0);
    if (as_whole) {
        snprintf(format + length, sizeof format - length, "*.*lld");
        text_format(text, format, width, part->letter ? part->precision : -1, (long long)whole);
    } else {
        char letter = part->letter && strchr("eEfgG", part->letter) ? part->letter : 'g';
        snprintf(format + length, sizeof format - length, "*.*%c", letter);
        text_format(text, format, width, part->precision, printable(value));
    }
}
#pragma GCC diagnostic pop

const char *template_string(Simulation *simulation, const Template *parts, Error *error) {
    Text *text = &simulation->text;
    text->length = 0;
    text_add(text, "");
    VEC_EACH (part, *parts) {
        if (part->text) text_add(text, part->text);
        if (part->value == NO_NODE) continue;
        double value = 0;
        if (!scalar_value(simulation, part->value, &value, error)) return NULL;
        add_number(text, part, value);
    }
    return text_string(text);
}
