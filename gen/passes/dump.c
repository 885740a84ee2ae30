// A readable listing of a kernel: a line for each node, numbered within the kernel.
#include "gen/passes/pass.h"
#include "gen/passes/passes.h"

#include <inttypes.h>

typedef struct {
    Text *text;
    const Program *program;
    NodeMap number_of;
} Dump;

static const char *const type_names[] = {[TYPE_TRUTH] = "truth", [TYPE_INT] = "int", [TYPE_REAL] = "real"};

static const char *array_name(const Dump *dump, int array) {
    return dump->program->arrays.items[array].name;
}

static void add_value(Dump *dump, const char *before, NodeId id) {
    const Node *node = graph_node(&dump->program->graph, id);
    Number number = node->number;
    if (node->op != OP_CONST)
        text_format(dump->text, "%s%%%d", before, node_map_get(&dump->number_of, id));
    else if (node->type == TYPE_TRUTH)
        text_format(dump->text, "%s%s", before, number.value != 0 ? "true" : "false");
    else if (number.denominator > 1)
        text_format(dump->text, "%s%" PRId64 "/%" PRId64, before, number.numerator, number.denominator);
    else
        text_format(dump->text, "%s%.17g", before, number.value);
}

static void add_map(Dump *dump, const char *before, AxisMap map, int axis) {
    if (map.scale == 0)
        text_format(dump->text, "%s-", before);
    else if (map.scale == 1 && map.divisor == 1)
        text_format(dump->text, "%s%d", before, map.offset);
    else
        text_format(dump->text, "%s(%d i%c %+d) / %d", before, map.scale, "xyz"[axis], map.offset,
                    map.divisor);
}

static void add_details(Dump *dump, const Node *node) {
    char axis = "xyz"[node->axis];
    switch (node->op) {
    case OP_SLOT: text_format(dump->text, " %s", dump->program->slots.items[node->ref]); break;
    case OP_CELLS: text_format(dump->text, " %c of level %d", axis, node->level); break;
    case OP_ARGUMENT:
    case OP_TABLE: text_format(dump->text, " #%d", node->ref); break;
    case OP_AT_FACE:
        text_format(dump->text, " %s %c, distance %d", node->high ? "high" : "low", axis, node->ref);
        break;
    case OP_INDEX:
        text_format(dump->text, " %c", axis);
        add_map(dump, "[", node->at[node->axis], node->axis);
        text_add(dump->text, "]");
        break;
    case OP_LOAD:
        text_format(dump->text, " %s[", array_name(dump, node->ref));
        for (int i = 0; i < dump->program->grid.dims; i++) add_map(dump, i ? ", " : "", node->at[i], i);
        text_add(dump->text, "]");
        break;
    default: break;
    }
}

static void add_nodes(Dump *dump, const Kernel *kernel) {
    Arena *arena = dump->text->arena;
    NodeList roots = kernel_roots(kernel, arena);
    VEC_EACH (argument, kernel->arguments) VEC_PUSH(arena, roots, argument->scalar);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        VEC_PUSH(arena, roots, kernel->low[axis]);
        VEC_PUSH(arena, roots, kernel->high[axis]);
    }
    NodeList nodes = graph_reachable(&dump->program->graph, arena, roots.items, roots.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&dump->program->graph, *id);
        if (node->op == OP_CONST) continue;
        node_map_set(&dump->number_of, *id, dump->number_of.count + 1);
        add_value(dump, "  ", *id);
        text_format(dump->text, " = %s %s", type_names[node->type], op_table[node->op].name);
        add_details(dump, node);
        for (int i = 0; i < op_table[node->op].operands; i++)
            add_value(dump, i ? ", " : " ", node->operands[i]);
        if (node->name) text_format(dump->text, "  # %s", node->name);
        text_add(dump->text, "\n");
    }
}

static void add_line(Dump *dump, const char *label, NodeId id) {
    if (id == NO_NODE) return;
    text_format(dump->text, "  %s", label);
    add_value(dump, " ", id);
    text_add(dump->text, "\n");
}

static void add_results(Dump *dump, const Kernel *kernel) {
    static const char *const reduce_names[] = {
        [REDUCE_SUM] = "sum", [REDUCE_MIN] = "minimum", [REDUCE_MAX] = "maximum"};
    VEC_EACH (store, kernel->stores) {
        text_format(dump->text, "  store %s =", array_name(dump, store->array));
        add_value(dump, " ", store->value);
        if (store->kept != NO_NODE) add_value(dump, " else ", store->kept);
        bool elsewhere = store->into != store->array &&
                         (kernel->swaps.count || dump->program->arrays.items[store->into].field < 0);
        if (elsewhere) text_format(dump->text, " into %s", array_name(dump, store->into));
        text_add(dump->text, "\n");
    }
    VEC_EACH (reduction, kernel->reductions) add_line(dump, reduce_names[reduction->kind], reduction->value);
    if (kernel->copies_rest) text_add(dump->text, "  copy the cells outside the box\n");
    VEC_EACH (swap, kernel->swaps)
        text_format(dump->text, "  swap %s, %s\n", array_name(dump, swap->a), array_name(dump, swap->b));
}

void dump_kernel(Text *text, const Program *program, const Kernel *kernel) {
    Dump dump = {text, program, {.arena = text->arena}};
    text_format(text, "kernel %s: %s, level %d\n", kernel->name,
                kernel->precision == PRECISION_F32 ? "f32" : "f64", kernel->level);
    add_nodes(&dump, kernel);
    for (int i = 0; i < kernel->arguments.count; i++)
        add_line(&dump, arena_format(text->arena, "argument #%d =", i), kernel->arguments.items[i].scalar);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        add_line(&dump, arena_format(text->arena, "box i%c >=", "xyz"[axis]), kernel->low[axis]);
        add_line(&dump, arena_format(text->arena, "box i%c <", "xyz"[axis]), kernel->high[axis]);
    }
    add_line(&dump, "where", kernel->where);
    add_line(&dump, kernel->near_mask_covers_where ? "near a mask or left out" : "near a mask",
             kernel->near_mask);
    add_results(&dump, kernel);
}
