#include "core/ir/dump.h"

#include "core/ir/gradient.h"
#include <inttypes.h>

typedef struct {
    Text *text;
    const Program *program;
    NodeMap number_of;
    int indent;
} Dump;

static const char *const type_names[] = {[TYPE_TRUTH] = "truth", [TYPE_INT] = "int", [TYPE_REAL] = "real"};

static const char *array_name(const Dump *dump, int array) {
    return dump->program->arrays.items[array].name;
}

static void add_value(Dump *dump, const char *before, NodeId id) {
    const Node *node = graph_node(&dump->program->graph, id);
    Number number = node->number;
    if (node->op == OP_SLOT)
        text_format(dump->text, "%s%s", before, dump->program->slots.items[node->ref]);
    else if (node->op != OP_CONST)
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
    case OP_CELLS: text_format(dump->text, " %c of level %d", axis, node->level); break;
    case OP_RANDOM: text_add(dump->text, node->is_coarse ? " coarse" : ""); break;
    case OP_FETCH: text_format(dump->text, " %s at", dump->program->arrays.items[node->ref].name); break;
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

// Lists the nodes that the roots need, unless they have been listed.
static void add_nodes(Dump *dump, NodeList roots) {
    NodeList nodes = graph_reachable(&dump->program->graph, dump->text->arena, roots.items, roots.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&dump->program->graph, *id);
        if (node->op == OP_CONST || node->op == OP_SLOT || node_map_get(&dump->number_of, *id)) continue;
        node_map_set(&dump->number_of, *id, dump->number_of.count + 1);
        text_format(dump->text, "%*s", dump->indent, "");
        add_value(dump, "", *id);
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

static void dump_kernel(Text *text, const Program *program, const Kernel *kernel) {
    Dump dump = {text, program, {.arena = text->arena}, 2};
    text_format(text, "kernel %s: %s, level %d\n", kernel->name,
                kernel->precision == PRECISION_F32 ? "f32" : "f64", kernel->level);
    if (kernel->sweep.direction)
        text_format(text, "  sweep %c%s\n", "xyz"[kernel->sweep.axis],
                    kernel -> sweep.direction < 0 ? " down" : "");
    add_nodes(&dump, kernel_scalars(program, kernel, text->arena));
    add_nodes(&dump, kernel_roots(kernel, text->arena));
    for (int i = 0; i < kernel->arguments.count; i++)
        add_line(&dump,
                 arena_format(text->arena, "argument #%d%s =", i,
                              kernel->arguments.items[i].is_awaited ? ", awaited" : ""),
                 kernel->arguments.items[i].scalar);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        add_line(&dump, arena_format(text->arena, "box i%c >=", "xyz"[axis]), kernel->low[axis]);
        add_line(&dump, arena_format(text->arena, "box i%c <", "xyz"[axis]), kernel->high[axis]);
    }
    add_line(&dump, "where", kernel->where);
    add_line(&dump, kernel->near_mask_covers_where ? "near a mask or left out" : "near a mask",
             kernel->near_mask);
    add_results(&dump, kernel);
    for (int point = 0, dims = program->grid.dims; point < kernel_point_count(kernel); point++) {
        for (int axis = 0; axis < dims; axis++)
            add_value(&dump, axis ? ", " : "  at ", kernel->points.items[point * dims + axis]);
        text_format(text, " into %s\n",
                    program->slots.items[kernel->point_targets.items[point * kernel->reductions.count]]);
    }
}

// ---- Routines

static const char *const action_names[] = {[ACTION_STAGE] = "stage",
                                           [ACTION_ASSIGN] = "assign",
                                           [ACTION_GRID] = "grid",
                                           [ACTION_STEP] = "step done",
                                           [ACTION_PRINT] = "print",
                                           [ACTION_EXPECT] = "expect",
                                           [ACTION_WRITE] = "write",
                                           [ACTION_RECORD] = "record",
                                           [ACTION_LOAD] = "load",
                                           [ACTION_RELEASE] = "release",
                                           [ACTION_COPY_FROM] = "copy a component to",
                                           [ACTION_COPY_TO] = "copy to a component from",
                                           [ACTION_DEPOSIT] = "deposit on",
                                           [ACTION_TAPE] = "tape:",
                                           [ACTION_BREAK] = "break",
                                           [ACTION_BLOCK] = "block",
                                           [ACTION_CALL] = "call",
                                           [ACTION_IF] = "if",
                                           [ACTION_REPEAT] = "repeat",
                                           [ACTION_LOOP] = "loop"};

static void add_variables(const Dump *dump, const char *before, Variables variables) {
    if (variables.arrays.count || variables.slots.count) text_add(dump->text, before);
    VEC_EACH (array, variables.arrays) text_format(dump->text, " %s", array_name(dump, *array));
    VEC_EACH (slot, variables.slots) text_format(dump->text, " %s", dump->program->slots.items[*slot]);
}

static void add_order(const Dump *dump, const TapeOrder *order) {
    static const char *const steps[] = {"begin",  "turn", "share",  "end",
                                        "rewind", "keep", "recall", "forget"};
    text_format(dump->text, " %s", steps[order->step]);
    add_variables(dump, "", order->from);
    add_variables(dump, order->step <= TAPE_END ? " as" : "", order->to);
    if (order->mark) text_format(dump->text, " mark %d", order->mark);
}

static void add_operands(Dump *dump, const Action *action) {
    const Program *program = dump->program;
    Text *text = dump->text;
    int levels = 0;
    for (const Action *around = action; action->exits && around != action->exits; around = around->parent)
        levels++;
    if (levels) text_format(text, " out of %d%s", levels, action->value ? " unless" : "");
    if (action->value) add_value(dump, " ", action->value);
    if (action->tape) add_order(dump, action->tape);
    if (action->name) text_format(text, " %s", action->name);
    if (action->kind == ACTION_STAGE) text_format(text, " %s", program->kernels.items[action->kernel].name);
    if (action->kind >= ACTION_COPY_FROM && action->kind <= ACTION_DEPOSIT)
        text_format(text, " %s", program->arrays.items[action->array].name);
    if (action->kind == ACTION_LOAD || action->kind == ACTION_RELEASE)
        text_format(text, " %s", program->fields.items[action->field].name);
    VEC_EACH (assignment, action->assignments)
        add_value(dump, arena_format(text->arena, " %s = ", program->slots.items[assignment->slot]),
                  assignment->value);
    VEC_EACH (part, action->text) {
        if (part->text && *part->text) text_format(text, " \"%s\"", part->text);
        if (part->value) add_value(dump, " ", part->value);
    }
    VEC_EACH (column, action->columns)
        add_value(dump, arena_format(text->arena, " %s = ", column->name), column->value);
    for (int i = 0; action->write && i < action->write->items.count; i++)
        text_format(text, " %s", program->fields.items[action->write->items.items[i].field].name);
}

static void add_children(Dump *dump, const Action *parent) {
    dump->indent += 2;
    for (const Action *action = parent->first; action; action = action->next) {
        dump->number_of = (NodeMap){.arena = dump->text->arena};
        add_nodes(dump, action_scalars(action, dump->text->arena));
        text_format(dump->text, "%*s%s", dump->indent, "", action_names[action->kind]);
        add_operands(dump, action);
        text_add(dump->text, "\n");
        add_children(dump, action);
    }
    dump->indent -= 2;
}

void dump_program(Text *text, const Program *program) {
    VEC_EACH (kernel, program->kernels) dump_kernel(text, program, kernel);
    VEC_EACH (routine, program->routines) {
        text_format(text, "routine %s\n", routine->name);
        add_children(&(Dump){text, .program = program}, routine->body);
    }
}

// ---- Plans

const char *loop_label(Arena *arena, const Program *program, const Action *loop) {
    const Site *site = &program->sites.items[loop->site];
    return arena_format(arena, "%s (%s:%d)",
                        loop->kind == ACTION_REPEAT ? "loop" : "repeated calls from outside", site->file,
                        site->line);
}

static void add_halo(Text *text, const Chain *chain, const char *label, const Halo *halo) {
    text_add(text, label);
    for (int axis = 0; axis < chain->program->grid.dims; axis++)
        text_format(text, " %d+%d", halo->low[axis], halo->high[axis]);
}

// `producer` is a stage, or FROM_MEMORY.
static void add_versions(Text *text, const Chain *chain, int producer) {
    const Array *arrays = chain->program->arrays.items;
    VEC_EACH (version, chain->versions) {
        if (version->producer != producer) continue;
        text_format(text, producer == FROM_MEMORY ? "  reads %s" : "    makes %s",
                    arrays[version->array].name);
        if (producer == FROM_MEMORY) add_halo(text, chain, ", reach", &version->reach);
        if (version->into != NOT_STORED) text_format(text, ", stored in %s", arrays[version->into].name);
        if (version->is_optional) text_add(text, " if it may be looked at");
        text_add(text, "\n");
    }
}

static void add_group(Text *text, const Plan *plan, const Group *group) {
    const Chain *chain = group->chain;
    text_format(text, "group %d", (int)(group - plan->groups.items));
    if (group->loop)
        text_format(text, ": %d steps%s, for the %s", chain->steps, group->skews ? " as a wavefront" : "",
                    loop_label(text->arena, plan->program, group->loop));
    text_add(text, group->is_rival ? ": a rival\n" : "\n");
    add_versions(text, chain, FROM_MEMORY);
    for (int stage = 0; stage < chain->stages.count; stage++) {
        text_format(text, "  stage %s", chain->stages.items[stage].kernel->name);
        if (group_is_fused(group)) add_halo(text, chain, ", halo", &chain->stages.items[stage].halo);
        for (int axis = 0; group->skews && axis < plan->program->grid.dims; axis++)
            text_format(text, axis ? " %d" : ", skew %d", group->skews[stage][axis]);
        text_add(text, "\n");
        add_versions(text, chain, stage);
    }
}

static void add_instruction(Text *text, const Plan *plan, const Instruction *instruction) {
    const Array *arrays = plan->program->arrays.items;
    int group = instruction->group, target = instruction->target;
    switch (instruction->kind) {
    case INSTRUCTION_ACT: text_add(text, action_names[instruction->action->kind]); break;
    case INSTRUCTION_SCALARS:
        text_format(text, "scalars of group %d", group);
        if (target != NO_TARGET) text_format(text, ", else %d", target);
        break;
    case INSTRUCTION_EXCHANGE: text_format(text, "exchange halos of group %d", group); break;
    case INSTRUCTION_LAUNCH: text_format(text, "launch group %d", group); break;
    case INSTRUCTION_SWAP:
        VEC_EACH (swap, plan->groups.items[group].chain->swaps)
            text_format(text, "%s %s, %s",
                        swap == plan->groups.items[group].chain->swaps.items ? "swap" : ";",
                        arrays[swap->a].name, arrays[swap->b].name);
        break;
    case INSTRUCTION_LAP: text_format(text, "end the lap of group %d", group); break;
    case INSTRUCTION_JUMP: text_format(text, "jump to %d", target); break;
    case INSTRUCTION_BRANCH: text_format(text, "test, else %d", target); break;
    case INSTRUCTION_REPEAT: text_format(text, "repeat, else %d", target); break;
    case INSTRUCTION_COUNT: text_format(text, "count %d, again from %d", instruction->rounds, target); break;
    case INSTRUCTION_RETURN: text_format(text, "return, counting %d", instruction->rounds); break;
    }
}

void dump_plan(Text *text, const Plan *plan) {
    const bool *is_launched = plan_launched_kernels(text->arena, plan);
    for (int i = 0; i < plan->groups.count; i++)
        if (i >= plan->program->kernels.count || is_launched[i])
            add_group(text, plan, &plan->groups.items[i]);
    VEC_EACH (routine, plan->program->routines) {
        text_format(text, "routine %s\n", routine->name);
        for (int at = plan->spans[routine->body->number].first; at < plan->spans[routine->body->number].end;
             at++) {
            text_format(text, "%4d  ", at);
            add_instruction(text, plan, &plan->instructions.items[at]);
            text_add(text, "\n");
        }
    }
}

void dump_routes(Text *text, const Plan *plan) {
    VEC_EACH (report, plan->loops)
        text_format(text, "%s%s: %s\n%s", report > plan->loops.items ? "\n" : "",
                    loop_label(text->arena, plan->program, report->loop),
                    loop_summary(text->arena, plan, report), report->table ? report->table : "");
    if (!plan->loops.count) text_add(text, "no loop has a schedule");
}
