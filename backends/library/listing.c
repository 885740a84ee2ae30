#include "backends/library/listing.h"

#include "backends/library/c_text.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { LINE_COLUMNS = 100, INDENT = 2 };

typedef struct {
    Text text;
    size_t line_start;
    int depth;
    bool is_first;         // nothing has come since the last bracket or name
    NodeList *used;        // if not NULL, each node that is named is added to it
    const NodeId *numbers; // if not NULL, each node's number among those that are listed
} Lister;

static void new_line(Lister *lister, int depth) {
    text_add(&lister->text, "\n");
    lister->line_start = lister->text.length;
    text_format(&lister->text, "%*s", INDENT * depth, "");
    lister->is_first = true;
}

static void add_word(Lister *lister, const char *word) {
    if (!lister->is_first && lister->text.length - lister->line_start + strlen(word) >= LINE_COLUMNS)
        new_line(lister, lister->depth + 1);
    text_format(&lister->text, lister->is_first ? "%s" : " %s", word);
    lister->is_first = strchr("{[(=:", word[strlen(word) - 1]);
}

static void close_bracket(Lister *lister, const char *bracket) {
    text_add(&lister->text, bracket);
    lister->is_first = false;
}

static const char *quoted(Arena *arena, const char *string) {
    Text text = {.arena = arena};
    for (const unsigned char *at = (const unsigned char *)string; at && *at; at++)
        text_format(&text, *at < ' ' || *at == '\'' || *at == '%' ? "%%%02X" : "%c", *at);
    return arena_format(arena, "'%s'", text_string(&text));
}

static bool is_zero(const char *at, size_t bytes) {
    while (bytes && !at[bytes - 1]) bytes--;
    return bytes == 0;
}

static void list_value(Lister *lister, const DataType *type, const char *at);

static void list_items(Lister *lister, const DataMember *member, const char *items, size_t count) {
    bool one_a_line = member->holding != HOLDS_ARRAY && member->type->kind == DATA_STRUCT;
    add_word(lister, "[");
    lister->depth++;
    for (size_t i = 0; i < count; i++) {
        if (one_a_line) new_line(lister, lister->depth);
        if (member->holding == HOLDS_NUMBERED_LIST)
            add_word(lister, arena_format(lister->text.arena, "%zu:", i));
        list_value(lister, member->type, items + i * member->type->size);
    }
    lister->depth--;
    close_bracket(lister, "]");
}

static void list_member(Lister *lister, const DataMember *member, const char *whole) {
    const DataType *type = member->type;
    bool is_list = member->holding == HOLDS_LIST || member->holding == HOLDS_NUMBERED_LIST;
    const char *items = whole + member->offset;
    if (is_list || member->holding == HOLDS_POINTER) items = *(const char *const *)items;
    size_t count = is_list ? (size_t) * (const int *)(whole + member->count) : items ? member->count : 0;
    bool may_drop_zeros = !is_list && member->holding != HOLDS_POINTER && type->kind != DATA_ENUM;
    while (may_drop_zeros && count && is_zero(items + (count - 1) * type->size, type->size)) count--;
    if (count == 0) return;
    if (type->kind == DATA_STRUCT && !lister->is_first) new_line(lister, lister->depth + 1);
    add_word(lister, arena_format(lister->text.arena, "%s=", member->name));
    lister->depth += type->kind == DATA_STRUCT;
    if (is_list || member->holding == HOLDS_ARRAY)
        list_items(lister, member, items, count);
    else
        list_value(lister, type, items);
    lister->depth -= type->kind == DATA_STRUCT;
}

static const char *scalar_text(Lister *lister, const DataType *type, const char *at) {
    Arena *arena = lister->text.arena;
    if (type->kind == DATA_STRING) return quoted(arena, *(const char *const *)at);
    if (type->kind == DATA_REAL) return shortest_digits(arena, *(const double *)at);
    int64_t value = data_get_integer(type, at);
    if (type->kind == DATA_ENUM) return type->label((int)value);
    if (type->kind == DATA_NODE && lister->used) VEC_PUSH(arena, *lister->used, (NodeId)value);
    if (type->kind == DATA_NODE && lister->numbers) value = lister->numbers[value];
    return arena_format(arena, "%" PRId64, value);
}

static void list_value(Lister *lister, const DataType *type, const char *at) {
    if (!type->members) {
        const char *word = scalar_text(lister, type, at);
        assert(word && "core/ir/schema.c lacks an enumerator");
        add_word(lister, word);
        return;
    }
    add_word(lister, type->kind == DATA_TUPLE ? "(" : "{");
    for (const DataMember *member = type->members; member->name; member++)
        if (type->kind == DATA_TUPLE)
            list_value(lister, member->type, at + member->offset);
        else
            list_member(lister, member, at);
    close_bracket(lister, type->kind == DATA_TUPLE ? ")" : "}");
}

// Most of the graph is left over from the passes. A trial without it finds the nodes that are still named.
const char *listing_text(Arena *arena, Listing listing) {
    const Graph graph = listing.program.graph;
    NodeList roots = {0};
    listing.program.graph.nodes.count = 0;
    list_value(&(Lister){.text.arena = arena, .used = &roots}, &listing_type, (const char *)&listing);

    NodeList used = graph_reachable(&graph, arena, roots.items, roots.count);
    NodeId *numbers = ARENA_NEW(arena, NodeId, graph.nodes.count);
    Node *nodes = ARENA_NEW(arena, Node, used.count + 1); // the first stands for NO_NODE
    for (int i = 0; i < used.count; i++) {
        numbers[used.items[i]] = i + 1;
        nodes[i + 1] = *graph_node(&graph, used.items[i]);
    }
    listing.program.graph.nodes.items = nodes;
    listing.program.graph.nodes.count = used.count + 1;
    Lister lister = {.text.arena = arena, .is_first = true, .numbers = numbers};
    list_value(&lister, &listing_type, (const char *)&listing);
    return text_string(&lister.text);
}
