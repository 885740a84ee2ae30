// Prints a frozen Program as C data. Every member that the runtime reads must be printed here.
#include "backends/library/program_data.h"

#include "backends/library/initialiser.h"

typedef struct {
    Initialiser out;
    const Program *program;
    NodeList *used;        // if not NULL, each node that is named is added to it
    const NodeId *numbers; // if not NULL, each node's number among those that are printed
} Printer;

#define OP_NAME(tag, ...) "OP_" #tag,
static const char *const op_names[] = {OPERATIONS(OP_NAME)};
static const char *const type_names[] = {NAMED(TYPE_TRUTH), NAMED(TYPE_INT), NAMED(TYPE_REAL)};
static const char *const precision_names[] = {NAMED(PRECISION_F32), NAMED(PRECISION_F64)};
static const char *const storage_names[] = {NAMED(STORAGE_TRUTH), NAMED(STORAGE_F16), NAMED(STORAGE_F32),
                                            NAMED(STORAGE_F64)};
static const char *const role_names[] = {NAMED(FIELD_DECLARED), NAMED(FIELD_SCRATCH), NAMED(FIELD_TEMPORARY)};
static const char *const reduce_names[] = {NAMED(REDUCE_SUM), NAMED(REDUCE_MIN), NAMED(REDUCE_MAX)};
static const char *const argument_names[] = {NAMED(ARGUMENT_REAL), NAMED(ARGUMENT_INT), NAMED(ARGUMENT_TRUTH),
                                             NAMED(ARGUMENT_SEED)};
static const char *const routine_names[] = {NAMED(ROUTINE_START),  NAMED(ROUTINE_RUN),
                                            NAMED(ROUTINE_FINISH), NAMED(ROUTINE_KERNEL),
                                            NAMED(ROUTINE_PROC),   NAMED(ROUTINE_DERIVE)};
static const char *const instruction_names[] = {
    NAMED(INSTRUCTION_ASSIGN),     NAMED(INSTRUCTION_GRID),    NAMED(INSTRUCTION_LAUNCH),
    NAMED(INSTRUCTION_JUMP),       NAMED(INSTRUCTION_BRANCH),  NAMED(INSTRUCTION_REPEAT),
    NAMED(INSTRUCTION_END_REPEAT), NAMED(INSTRUCTION_STEP),    NAMED(INSTRUCTION_PRINT),
    NAMED(INSTRUCTION_EXPECT),     NAMED(INSTRUCTION_WRITE),   NAMED(INSTRUCTION_RECORD),
    NAMED(INSTRUCTION_LOAD),       NAMED(INSTRUCTION_RELEASE), NAMED(INSTRUCTION_RETURN)};

// These print a member of `*item` under its own name.
#define INTEGER(member) initialiser_integer(&p->out, #member, item->member)
#define INTEGERS(member) initialiser_integers(&p->out, #member, item->member, COUNT_OF(item->member))
#define BOOL(member) initialiser_bool(&p->out, #member, item->member)
#define STRING(member) initialiser_string(&p->out, #member, item->member)
#define ENUMERATOR(member, names) INITIALISER_ENUMERATOR(&p->out, #member, names, item->member)
#define NODE(member) print_node_id(p, #member, item->member)
#define NODES(member) print_node_ids(p, #member, item->member, COUNT_OF(item->member))
#define LIST(member, Type, print, numbered)                                                                  \
    print_list(p, #member, #Type, item->member.items, sizeof(Type), item->member.count, print, numbered)

typedef void ItemPrinter(Printer *p, const void *item);

static void open_item(Printer *p, int number, bool numbered) {
    initialiser_break(&p->out);
    initialiser_open(&p->out, NULL, numbered ? arena_format(p->out.text->arena, "[%d] = ", number) : "");
}

// Items that are referred to by number are `numbered`.
static void print_list(Printer *p, const char *member, const char *type, const void *items, size_t size,
                       int count, ItemPrinter *print, bool numbered) {
    if (!initialiser_open_list(&p->out, member, type, count)) return;
    for (int i = 0; i < count; i++) {
        open_item(p, i, numbered);
        p->out.indent++;
        print(p, (const char *)items + (size_t)i * size);
        p->out.indent--;
        initialiser_close(&p->out);
    }
    initialiser_close_list(&p->out);
}

static NodeId node_number(Printer *p, NodeId id) {
    if (p->used) VEC_PUSH(p->out.text->arena, *p->used, id);
    return p->numbers ? p->numbers[id] : id;
}

static void print_node_id(Printer *p, const char *member, NodeId id) {
    initialiser_integer(&p->out, member, node_number(p, id));
}

static void print_node_ids(Printer *p, const char *member, const NodeId *ids, int count) {
    int numbers[MAX_OPERANDS + MAX_AXES];
    for (int i = 0; i < count; i++) numbers[i] = node_number(p, ids[i]);
    initialiser_integers(&p->out, member, numbers, count);
}

// ---- Data

static void print_grid(Printer *p, const Grid *item) {
    initialiser_break(&p->out);
    initialiser_open(&p->out, "grid", "");
    INTEGER(dims);
    initialiser_open(&p->out, "periodic", "");
    for (int axis = 0; axis < MAX_AXES; axis++) initialiser_bool(&p->out, NULL, item->periodic[axis]);
    initialiser_close(&p->out);
    NODES(cells);
    NODES(origin);
    NODES(extent);
    initialiser_open(&p->out, "known_cells", "");
    for (int axis = 0; axis < MAX_AXES; axis++) initialiser_integer(&p->out, NULL, item->known_cells[axis]);
    initialiser_close(&p->out);
    initialiser_close(&p->out);
}

static void print_site(Printer *p, const void *site) {
    const Site *item = site;
    STRING(file);
    INTEGER(line);
    INTEGER(column);
    STRING(excerpt);
}

static void print_level(Printer *p, const void *level) {
    const Level *item = level;
    INTEGERS(halvings);
    INTEGERS(least_cells);
}

static void print_array(Printer *p, const void *array) {
    const Array *item = array;
    STRING(name);
    ENUMERATOR(storage, storage_names);
    INTEGER(level);
    INTEGER(axes);
    initialiser_real(&p->out, "bias", item->bias);
    BOOL(only_for_fusing);
    INTEGER(field);
}

static void print_field(Printer *p, const void *field) {
    const Field *item = field;
    STRING(name);
    ENUMERATOR(role, role_names);
    INTEGER(site);
    INTEGER(first_array);
    INTEGER(components);
    INTEGER(rank);
    INTEGERS(shape);
}

static void print_parameter(Printer *p, const void *parameter) {
    const Parameter *item = parameter;
    STRING(name);
    INTEGER(first_slot);
    INTEGER(components);
    INTEGER(rank);
    INTEGERS(shape);
    INTEGER(initialiser);
}

static void print_table(Printer *p, const void *table) {
    const Table *item = table;
    INTEGER(count);
    if (item->count == 0) return;
    initialiser_open(&p->out, "entries", "(const double[])");
    for (int i = 0; i < item->count; i++) initialiser_real(&p->out, NULL, item->entries[i]);
    initialiser_close(&p->out);
}

static void print_slots(Printer *p) {
    if (!initialiser_open_list(&p->out, "slots", "const char *", p->program->slots.count)) return;
    VEC_EACH (slot, p->program->slots) initialiser_string(&p->out, NULL, *slot);
    initialiser_close_list(&p->out);
}

// ---- Kernels

static void print_store(Printer *p, const void *store) {
    const Store *item = store;
    INTEGER(array);
    NODE(value);
    INTEGER(into);
    NODE(kept);
}

static void print_reduction(Printer *p, const void *reduction) {
    const Reduction *item = reduction;
    ENUMERATOR(kind, reduce_names);
    NODE(value);
    INTEGER(target);
}

static void print_argument(Printer *p, const void *argument) {
    const Argument *item = argument;
    ENUMERATOR(kind, argument_names);
    NODE(scalar);
}

static void print_swap(Printer *p, const void *swap) {
    const Swap *item = swap;
    INTEGER(a);
    INTEGER(b);
}

static void print_kernel(Printer *p, const void *kernel) {
    const Kernel *item = kernel;
    STRING(name);
    INTEGER(site);
    INTEGER(level);
    ENUMERATOR(precision, precision_names);
    NODES(low);
    NODES(high);
    NODE(where);
    INTEGER(kept_axes);
    BOOL(copies_rest);
    NODE(rough);
    BOOL(rough_covers_where);
    LIST(stores, Store, print_store, false);
    LIST(reductions, Reduction, print_reduction, false);
    LIST(arguments, Argument, print_argument, true);
    LIST(swaps, Swap, print_swap, false);
}

// ---- The plan

static void print_assignment(Printer *p, const void *assignment) {
    const Assignment *item = assignment;
    INTEGER(slot);
    NODE(value);
}

static void print_column(Printer *p, const void *column) {
    const Column *item = column;
    STRING(name);
    NODE(value);
}

static void print_string_part(Printer *p, const void *part) {
    const StringPart *item = part;
    STRING(text);
    NODE(value);
    if (item->flags[0]) STRING(flags);
    INTEGER(width);
    INTEGER(precision);
    if (item->letter) initialiser_code(&p->out, "letter", (char[]){'\'', item->letter, '\'', '\0'});
}

static void print_write_item(Printer *p, const void *write_item) {
    const WriteItem *item = write_item;
    STRING(name);
    INTEGER(field);
}

static void print_write(Printer *p, const Write *item) {
    initialiser_break(&p->out);
    initialiser_open(&p->out, "write", "&(const Write)");
    INTEGER(slice_axis);
    NODE(slice_index);
    NODE(time);
    NODES(range);
    NODE(scale);
    NODE(fps);
    STRING(colormap);
    INTEGER(hide);
    INTEGER(lic);
    p->out.indent++;
    LIST(items, WriteItem, print_write_item, false);
    p->out.indent--;
    initialiser_close(&p->out);
}

static void print_mesh(Printer *p, const MeshLoad *item) {
    initialiser_break(&p->out);
    initialiser_open(&p->out, "mesh", "&(const MeshLoad)");
    NODES(center);
    NODE(size);
    NODE(scale);
    NODES(rotate);
    BOOL(is_distance);
    NODE(band);
    initialiser_close(&p->out);
}

static void print_instruction(Printer *p, const void *instruction) {
    const Instruction *item = instruction;
    ENUMERATOR(kind, instruction_names);
    INTEGER(site);
    INTEGER(ref);
    INTEGER(target);
    NODE(value);
    LIST(assignments, Assignment, print_assignment, false);
    LIST(columns, Column, print_column, false);
    LIST(text, StringPart, print_string_part, false);
    if (item->write) print_write(p, item->write);
    if (item->mesh) print_mesh(p, item->mesh);
}

static void print_routine(Printer *p, const void *routine) {
    const Routine *item = routine;
    STRING(name);
    ENUMERATOR(kind, routine_names);
    INTEGER(first);
    INTEGER(last);
}

// ---- The graph

static void print_place(Printer *p, const AxisMap at[MAX_AXES]) {
    initialiser_open(&p->out, "at", "");
    for (int axis = 0; axis < MAX_AXES; axis++)
        initialiser_code(&p->out, NULL,
                         arena_format(p->out.text->arena, "{%d, %d, %d}", at[axis].scale, at[axis].offset,
                                      at[axis].divisor));
    initialiser_close(&p->out);
}

static void print_node(Printer *p, const void *node) {
    const Node *item = node;
    ENUMERATOR(op, op_names);
    ENUMERATOR(type, type_names);
    NODES(operands);
    INTEGER(ref);
    INTEGER(axis);
    INTEGER(level);
    BOOL(high);
    if (item->op == OP_LOAD || item->op == OP_INDEX) print_place(p, item->at);
    if (item->op == OP_CONST) {
        initialiser_open(&p->out, "number", "");
        initialiser_real(&p->out, NULL, item->number.value);
        initialiser_integer(&p->out, NULL, item->number.numerator);
        initialiser_integer(&p->out, NULL, item->number.denominator);
        initialiser_close(&p->out);
    }
    BOOL(cell_wise);
    STRING(name);
    INTEGER(site);
}

static void print_all_but_graph(Printer *p) {
    const Program *item = p->program;
    initialiser_break(&p->out);
    STRING(name);
    ENUMERATOR(real, precision_names);
    print_grid(p, &item->grid);
    LIST(levels, Level, print_level, true);
    LIST(fields, Field, print_field, true);
    LIST(arrays, Array, print_array, true);
    LIST(parameters, Parameter, print_parameter, false);
    LIST(tables, Table, print_table, true);
    print_slots(p);
    LIST(kernels, Kernel, print_kernel, true);
    LIST(routines, Routine, print_routine, false);
    LIST(instructions, Instruction, print_instruction, true);
    LIST(sites, Site, print_site, true);
}

// Most of the graph is left over from the passes. A trial print finds the nodes that are still named.
static NodeList nodes_in_use(Arena *arena, const Program *program) {
    Text trial = {.arena = arena};
    NodeList roots = {0};
    print_all_but_graph(&(Printer){.out.text = &trial, .program = program, .used = &roots});
    return graph_reachable(&program->graph, arena, roots.items, roots.count);
}

void print_program_data(Text *text, const Program *program) {
    NodeList used = nodes_in_use(text->arena, program);
    NodeId *numbers = ARENA_NEW(text->arena, NodeId, program->graph.nodes.count);
    Node *nodes = ARENA_NEW(text->arena, Node, used.count + 1); // the first stands for NO_NODE
    for (int i = 0; i < used.count; i++) {
        numbers[used.items[i]] = i + 1;
        nodes[i + 1] = *graph_node(&program->graph, used.items[i]);
    }
    Printer printer = {
        .out = {.text = text, .line_start = text->length}, .program = program, .numbers = numbers};
    initialiser_open(&printer.out, NULL, "static const Program program = ");
    print_all_but_graph(&printer);
    print_list(&printer, "graph.nodes", "Node", nodes, sizeof *nodes, used.count + 1, print_node, true);
    initialiser_close(&printer.out);
    text_add(text, ";\n");
}
