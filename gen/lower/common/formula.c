#include "gen/lower/common/formula.h"

#include "core/base/identifier.h"
#include "core/base/text.h"
#include "gen/passes/scalars.h"

#include <string.h>

// A formula is cut short after so many operations, since a graph may stand for one of exponential length.
enum { MOST_OPERATIONS = 16, LONGEST_NAME = 32, MOST_SOURCES = 3 };

const char *kernel_title(Arena *arena, const Program *program, const Kernel *kernel) {
    const Site *site = &program->sites.items[kernel->site];
    return name_as_comment(
        arena, arena_format(arena, "%s, from %s:%d", kernel->name, basename(site->file), site->line));
}

typedef struct {
    const Program *program;
    Text formula;
    Text words;   // the same as a name
    Text sources; // the first few of the spec's names in it, each after a space
    int operations, source_count;
} FormulaWriter;

static void put(FormulaWriter *writer, const char *symbol, const char *word) {
    text_add(&writer->formula, symbol);
    text_format(&writer->words, " %s", word);
}

static const char *spec_name(const Program *program, const Node *node) {
    static const char *const counts[] = {"nx", "ny", "nz"};
    if (node->name) return node->name;
    return node->op == OP_SLOT    ? program->slots.items[node->ref]
           : node->op == OP_CELLS ? counts[node->axis]
                                  : NULL;
}

static bool is_number(const Graph *graph, NodeId id, double value) {
    return graph_node(graph, id)->op == OP_CONST && graph_node(graph, id)->number.value == value;
}

// The node as a person would write it: a * (1 / b) is a / b, and what the passes wrap around a scalar, to
// round it to f32 or to keep it within an int, is left out.
static Node as_read(const Graph *graph, NodeId id) {
    Node node = *graph_node(graph, id);
    const NodeId *own = graph_node(graph, id)->operands;
    const Node *first = graph_node(graph, own[0]);
    if (node.name) return node;
    if (node.op == OP_SELECT && first->op == OP_EQ && first->operands[0] == first->operands[1])
        return as_read(graph, own[1]);
    if (node.op == OP_MIN && first->op == OP_MAX && is_number(graph, own[1], INT32_MAX))
        return as_read(graph, first->operands[0]);
    const NodeId *large = graph_node(graph, first->operands[0])->operands;
    if (node.op == OP_SELECT && first->op == OP_IS_FINITE &&
        (is_number(graph, large[0], F32_SPLITTER) || is_number(graph, large[1], F32_SPLITTER)))
        return as_read(graph, own[2]);
    for (int i = 0; i < 2 && node.op == OP_MUL; i++) {
        const Node *factor = graph_node(graph, own[i]);
        if (factor->op == OP_DIV && !factor->name && is_number(graph, factor->operands[0], 1))
            return (Node){OP_DIV, .operands = {own[1 - i], factor->operands[1]}};
    }
    return node;
}

// Operators that bind less tightly than `context` get brackets.
static void write_formula(FormulaWriter *writer, NodeId id, int context) {
    static const struct {
        int binding;
        const char *symbols[3], *words[3]; // before each operand
    } operators[OP_COUNT] = {[OP_SELECT] = {1, {"", " ? ", " : "}, {"if", "then", "else"}},
                             [OP_OR] = {2, {"", " or "}, {"", "or"}},
                             [OP_AND] = {3, {"", " and "}, {"", "and"}},
                             [OP_NOT] = {4, {"not "}, {"not"}},
                             [OP_LT] = {5, {"", " < "}, {"", "below"}},
                             [OP_LE] = {5, {"", " <= "}, {"", "at most"}},
                             [OP_EQ] = {5, {"", " == "}, {"", "is"}},
                             [OP_NE] = {5, {"", " != "}, {"", "is not"}},
                             [OP_ADD] = {6, {"", " + "}, {"", "plus"}},
                             [OP_SUB] = {6, {"", " - "}, {"", "minus"}},
                             [OP_MUL] = {7, {"", " * "}, {"", "times"}},
                             [OP_DIV] = {7, {"", " / "}, {"", "over"}},
                             [OP_NEG] = {8, {"-"}, {"minus"}},
                             [OP_POW] = {9, {"", "^"}, {"", "to the"}}};
    Arena *arena = writer->formula.arena;
    const Node read = as_read(&writer->program->graph, id), *node = &read;
    const char *name = spec_name(writer->program, node);
    int binding = operators[node->op].binding;
    if (name) {
        put(writer, name, name);
        const char *listed = arena_format(arena, " %s ", name);
        if (!strstr(text_string(&writer->sources), listed) && writer->source_count++ < MOST_SOURCES)
            text_add(&writer->sources, listed);
    } else if (node->op == OP_CONST) {
        static const char *const halves[] = {"zero", "half", "one", NULL, "two", NULL, "three", NULL, "four"};
        const char *word = "const";
        for (int i = 0; i < COUNT_OF(halves); i++)
            if (halves[i] && 2 * node->number.value == i) word = halves[i];
        put(writer, arena_format(arena, "%.10g", node->number.value), word);
    } else if (++writer->operations > MOST_OPERATIONS) {
        put(writer, "...", "...");
    } else if (node->op == OP_MUL && node->operands[0] == node->operands[1] &&
               context < operators[OP_POW].binding) {
        write_formula(writer, node->operands[0], operators[OP_POW].binding + 1);
        put(writer, "^2", "squared");
    } else {
        if (!binding) put(writer, op_table[node->op].name, op_table[node->op].name);
        if (!binding || binding < context) put(writer, "(", "");
        for (int i = 0; i < op_table[node->op].operands; i++) {
            put(writer,
                binding ? operators[node->op].symbols[i]
                : i     ? ", "
                        : "",
                binding ? operators[node->op].words[i] : "");
            bool chains = i == 0 && node->op != OP_POW && node->op != OP_SELECT;
            write_formula(writer, node->operands[i], binding ? binding + !chains : 0);
        }
        if (!binding || binding < context) put(writer, ")", "");
    }
}

ScalarLabel scalar_label(Arena *arena, const Program *program, NodeId scalar) {
    const char *name = spec_name(program, graph_node(&program->graph, scalar));
    if (name) return (ScalarLabel){.name = name};
    FormulaWriter writer = {program, {.arena = arena}, {.arena = arena}, .sources = {.arena = arena}};
    write_formula(&writer, scalar, 0);
    name = name_as_identifier(arena, text_string(&writer.words));
    if (strlen(name) > LONGEST_NAME) name = arena_format(arena, "from %s", text_string(&writer.sources));
    return (ScalarLabel){name, name_as_comment(arena, text_string(&writer.formula))};
}
