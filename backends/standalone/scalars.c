#include "backends/standalone/scalars.h"

#include <string.h>

enum { ENTRIES_PER_LINE = 4 };

const char *cells_text(const Interface *interface, int level, int axis) {
    if (axis >= interface->program->grid.dims) return "1";
    int halvings = interface->program->levels.items[level].halvings[axis];
    return halvings ? arena_format(interface->arena, "(call.cells[%d] >> %d)", axis, halvings)
                    : arena_format(interface->arena, "call.cells[%d]", axis);
}

static const char *operation_text(ScalarBlock *block, const Node *node, const ScalarText *operands) {
    static const char *const infix[OP_COUNT] = {
        [OP_ADD] = "+",          [OP_SUB] = "-", [OP_MUL] = "*",
        [OP_DIV] = "/",          [OP_LT] = "<",  [OP_LE] = "<=",
        [OP_EQ] = "==",          [OP_NE] = "!=", [OP_AND] = "!= 0 && 0 !=",
        [OP_OR] = "!= 0 || 0 !="};
    Arena *arena = block->interface->arena;
    const char *a = operands[0].value, *b = operands[1].value, *c = operands[2].value;
    if (infix[node->op]) return arena_format(arena, "%s %s %s", a, infix[node->op], b);
    switch (node->op) {
    case OP_NEG: return arena_format(arena, "-%s", a);
    case OP_NOT: return arena_format(arena, "%s == 0", a);
    case OP_TO_REAL: return arena_format(arena, "%s + 0.0", a);
    case OP_ON_GRID: return a;
    case OP_WHOLE: return arena_format(arena, "rint(%s) + 0.0", a);
    case OP_SELECT:
    case OP_GUARD: return arena_format(arena, "%s != 0 ? %s : %s", a, b, c);
    case OP_TABLE:
        block->needs->tables[node->ref] = true;
        return arena_format(arena, "sc_table%d[(int)sc_clamped(rint(%s), 0, %d)]", node->ref, a,
                            block->interface->program->tables.items[node->ref].count - 1);
    default:
        block->needs->math.used[PRECISION_F64][node->op] = true;
        return arena_format(arena, "sc_host_%s_f64(%s%s%s%s%s)", op_table[node->op].name, a, b ? ", " : "",
                            b ? b : "", c ? ", " : "", c ? c : "");
    }
}

// Every operand is worked out, but a fault counts only in one that is needed.
static const char *fault_text(const ScalarBlock *block, const Node *node, const ScalarText *operands) {
    Text fault = {.arena = block->interface->arena};
    bool is_choice = node->op == OP_SELECT || node->op == OP_GUARD;
    for (int i = 0; i < op_table[node->op].operands; i++) {
        if (!operands[i].fault) continue;
        text_add(&fault, fault.length ? " || " : "");
        if (i > 0 && (is_choice || node->op == OP_AND || node->op == OP_OR))
            text_format(&fault, "(%s %s 0 && %s)", operands[0].value,
                        i == 2 || node->op == OP_OR ? "==" : "!=", operands[i].fault);
        else
            text_add(&fault, operands[i].fault);
    }
    const char *before = fault.length ? " || " : "";
    if (node->op == OP_WHOLE) text_format(&fault, "%s!sc_is_whole(%s)", before, operands[0].value);
    if (node->op == OP_ON_GRID) text_format(&fault, "%s%s == 0", before, operands[1].value);
    if (node->op == OP_TABLE)
        text_format(&fault, "%s!sc_is_index(%s, %d)", before, operands[0].value,
                    block->interface->program->tables.items[node->ref].count);
    return fault.length ? text_string(&fault) : NULL;
}

static ScalarText print_node(ScalarBlock *block, const Node *node) {
    Arena *arena = block->interface->arena;
    if (node->op == OP_CONST) return (ScalarText){.value = c_double(arena, node->number.value)};
    if (node->op == OP_SLOT) return (ScalarText){.value = block->slots[node->ref]};
    if (node->op == OP_CELLS)
        return (ScalarText){.value = arena_format(arena, "(double)%s",
                                                  cells_text(block->interface, node->level, node->axis))};
    ScalarText operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_table[node->op].operands; i++)
        operands[i] = block->values.items[node_map_get(&block->known, node->operands[i]) - 1];
    ScalarText named = {.value = names_take(&block->names, node->name ? node->name : "scalar")};
    text_format(block->text, "        const double %s = %s;\n", named.value,
                operation_text(block, node, operands));
    const char *fault = fault_text(block, node, operands);
    if (!fault) return named;
    named.fault = names_take(&block->names, "fault");
    text_format(block->text, "        const int %s = %s;\n", named.fault, fault);
    return named;
}

ScalarText scalar_print(ScalarBlock *block, NodeId id) {
    Arena *arena = block->known.arena = block->interface->arena;
    const Graph *graph = &block->interface->program->graph;
    NodeList nodes = graph_reachable(graph, arena, &id, 1);
    VEC_EACH (each, nodes) {
        if (node_map_get(&block->known, *each)) continue;
        VEC_PUSH(arena, block->values, print_node(block, graph_node(graph, *each)));
        node_map_set(&block->known, *each, block->values.count);
    }
    return block->values.items[node_map_get(&block->known, id) - 1];
}

// The kernels in the same file have these functions too, for vectors or for the GPU.
static void add_with_host_names(Text *text, const char *source) {
    for (const char *at = source; *at; at++) {
        bool is_lower = strncmp(at, "sc_", 3) == 0;
        if (is_lower || strncmp(at, "SC_", 3) == 0) {
            text_add(text, is_lower ? "sc_host_" : "SC_HOST_");
            at += 2;
        } else {
            text_add_bytes(text, at, 1);
        }
    }
}

void scalar_print_needs(Text *text, const Program *program, const ScalarNeeds *needs) {
    Text math = {.arena = text->arena};
    math_append(&math, &needs->math);
    add_with_host_names(text, text_string(&math));
    for (int t = 0; t < program->tables.count; t++) {
        if (!needs->tables[t]) continue;
        text_format(text, "\nstatic const double sc_table%d[] = {", t);
        for (int i = 0; i < program->tables.items[t].count; i++)
            text_format(text, "%s%s,", i % ENTRIES_PER_LINE ? " " : "\n    ",
                        c_double(text->arena, program->tables.items[t].entries[i]));
        text_add(text, "\n};\n");
    }
}
