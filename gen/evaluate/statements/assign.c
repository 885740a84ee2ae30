// Assignments: to scalars, to fields, and those that make up a kernel.
#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/lattices/links.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/statements/statements.h"
#include "gen/evaluate/values/expression.h"

enum { MOST_NAMED_TARGETS = 3 };

// The assignments of one kernel, or of one statement.
typedef struct {
    Update update;
    Action scalars;
    NodeMap assigned; // 1 + each array or slot
} AssignmentBatch;

static void need_axes_of(Evaluator *ev, int array, NodeId formula, const char *what) {
    unsigned extra = formula_summary(ev, formula).axes & ~ev->program->arrays.items[array].axes;
    if (extra)
        fail(ev, "%s varies along %s, but `%s` lies only along %s; a reduction with `over` removes an axis",
             what, axes_text(ev, extra), field_of_array(ev, array)->name,
             axes_text(ev, ev->program->arrays.items[array].axes));
}

static void add_store(Evaluator *ev, AssignmentBatch *batch, int array, NodeId formula) {
    const Array *arrays = ev->program->arrays.items;
    int first = batch->update.stores.count ? batch->update.stores.items[0].array : array;
    if (arrays[first].level != arrays[array].level || arrays[first].axes != arrays[array].axes)
        fail(ev,
             "`%s` and `%s` differ in their %s, so one kernel can't assign both; give each a statement of a "
             "proc",
             field_of_array(ev, first)->name, field_of_array(ev, array)->name,
             arrays[first].axes != arrays[array].axes ? "axes" : "level");
    need_axes_of(ev, array, formula, "this value");
    VEC_PUSH(ev->arena, batch->update.stores, (Store){.array = array, .value = formula});
}

static void add_leaf(Evaluator *ev, AssignmentBatch *batch, const Value *target, const Value *value,
                     const char *name) {
    bool is_field = target->variable == VARIABLE_ARRAY;
    if (is_field ? batch->scalars.assignments.count : batch->update.stores.count)
        fail(ev, "one statement can't assign both fields and scalars; give each its own");
    if (node_map_get(&batch->assigned, target->ref + 1))
        fail(ev, "`%s` is assigned twice",
             is_field ? array_label(ev->arena, ev->program, target->ref) : name);
    node_map_set(&batch->assigned, target->ref + 1, 1);
    const char *what = arena_format(ev->arena, "the value for `%s`", name);
    NodeId formula =
        target->kind == VALUE_TRUTH ? value_as_truth(ev, value, what) : value_as_number(ev, value, what);
    if (is_field)
        add_store(ev, batch, target->ref, formula);
    else
        VEC_PUSH(ev->arena, batch->scalars.assignments,
                 (Assignment){target->ref, value_as_scalar(ev, value, what)});
}

static void add_values(Evaluator *ev, AssignmentBatch *batch, const Value *target, const Value *value,
                       const char *name) {
    ValueList targets = value_leaves(ev, target, name), values = value_spread_over(ev, value, target, name);
    for (int i = 0; i < targets.count; i++) add_leaf(ev, batch, targets.items[i], values.items[i], name);
}

static const Value *evaluate_target(Evaluator *ev, const AstExpr *expr, View view, bool in_kernel) {
    const char *text = range_text(ev->arena, expr->range);
    if (expr->kind == EXPR_SHIFT)
        fail_at(
            ev, expr->range,
            "a kernel assigns only its own cell, so a target can't be shifted; parentheses pick a component");
    const Value *target = evaluate(ev, expr, view);
    if (!value_is_leaf(target) && target->kind != VALUE_VECTOR)
        fail(ev, "`%s` is %s, and can't be assigned", text, value_describe(ev, target));
    ValueList leaves = value_leaves(ev, target, "a target");
    VEC_EACH (each, leaves) {
        const Value *leaf = *each;
        if (leaf->variable == VARIABLE_SLOT && in_kernel)
            fail(ev,
                 "`%s` is a scalar, and a kernel assigns only fields and masks; assign it in a proc or in "
                 "`run`",
                 text);
        if (!leaf->variable)
            fail(ev, "`%s` is %s, and can't be assigned; only a field, mask, `param` or `var` can", text,
                 leaf->known == KNOWN_WHEN_COMPILING ? "a constant"
                 : leaf->known == KNOWN_PER_CELL     ? "a formula"
                                                     : "worked out from others");
    }
    return target;
}

// A kernel's reads see the values from before it, so naming what it has assigned would mislead.
static void refuse_stale(Evaluator *ev, const NodeMap *assigned, const Value *value) {
    if (!assigned->count || !value) return;
    for (int i = 0; i < value->count; i++) refuse_stale(ev, assigned, value->items[i]);
    if (!value_is_leaf(value)) return;
    NodeList stack = {0};
    NodeMap seen = {.arena = ev->arena};
    VEC_PUSH(ev->arena, stack, value->formula);
    while (stack.count) {
        NodeId id = stack.items[--stack.count];
        const Deferred *deferred = formula_deferred(ev, id);
        if (node_map_get(&seen, id) || (deferred && deferred->kind == DEFERRED_HELD)) continue;
        node_map_set(&seen, id, 1);
        spend(ev, 1);
        const Node *node = formula_node(ev, id);
        bool is_link = deferred && (deferred->kind == DEFERRED_STREAM || deferred->kind == DEFERRED_LINK);
        int array = node->op == OP_LOAD ? node->ref : is_link ? deferred->array : -1;
        if (array >= 0 && node_map_get(assigned, array + 1))
            fail(ev,
                 "`%s` is assigned above, but this would read its old value, as every read in a kernel does; "
                 "name the old or the new value with a `let` before the assignment",
                 array_label(ev->arena, ev->program, array));
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (node->operands[i]) VEC_PUSH(ev->arena, stack, node->operands[i]);
    }
}

// `condition` keeps the old value where it is false; it may be NULL.
static void add_statement(Evaluator *ev, AssignmentBatch *batch, const AstStatement *statement, View view,
                          const Value *condition, bool in_kernel) {
    int count = statement->targets.count;
    if (count != statement->values.count)
        fail_at(ev, statement->range, "there %s %d target%s but %d value%s", count == 1 ? "is" : "are", count,
                plural(count), statement->values.count, plural(statement->values.count));
    ValueList targets = {0}, values = {0};
    for (int i = 0; i < count; i++) {
        const Value *target = evaluate_target(ev, statement->targets.items[i], view, in_kernel);
        const Value *value = evaluate(ev, statement->values.items[i], view);
        refuse_stale(ev, &batch->assigned, value);
        if (statement->op || condition)
            value_spread_over(ev, value, target, range_text(ev->arena, statement->targets.items[i]->range));
        if (statement->op) value = evaluate_operator(ev, statement->op, target, value);
        VEC_PUSH(ev->arena, targets, target);
        VEC_PUSH(ev->arena, values, value);
    }
    for (int i = 0; i < count; i++) {
        const Value *target = targets.items[i], *value = values.items[i];
        ev->at.here = statement->values.items[i]->range;
        ValueList leaves = value_leaves(ev, target, "a target");
        bool by_where = !in_kernel && leaves.count && leaves.items[0]->variable == VARIABLE_ARRAY;
        if (condition && by_where) batch->update.where = condition->formula;
        if (condition && !by_where) value = value_select(ev, condition, value, target);
        add_values(ev, batch, target, value, range_text(ev->arena, statement->targets.items[i]->range));
    }
}

static const Value *evaluate_where(Evaluator *ev, const AstExpr *where, View view) {
    if (!where) return NULL;
    const Value *condition = evaluate(ev, where, view);
    value_as_truth(ev, condition, "`where`");
    return condition;
}

static void launch_batch(Evaluator *ev, const AssignmentBatch *batch) {
    if (batch->update.stores.count)
        need_axes_of(ev, batch->update.stores.items[0].array, batch->update.where, "this `where`");
    launch_and_refill(ev, &batch->update);
    follow_fresh_start(ev, &batch->update);
}

static const char *name_from_targets(Evaluator *ev, const Update *update) {
    const char *name = "set";
    int named = 0;
    for (int i = 0; i < update->stores.count && named < MOST_NAMED_TARGETS; i++) {
        const Field *field = field_of_array(ev, update->stores.items[i].array);
        if (i && field == field_of_array(ev, update->stores.items[i - 1].array)) continue;
        name = arena_format(ev->arena, "%s_%s", name, field->name);
        named++;
    }
    return name;
}

static AssignmentBatch new_batch(Evaluator *ev, const char *name) {
    return (AssignmentBatch){.update.name = name, .scalars.kind = ACTION_ASSIGN, .assigned.arena = ev->arena};
}

void compile_assignment(Evaluator *ev, const AstStatement *statement, View view) {
    AssignmentBatch batch = new_batch(ev, NULL);
    add_statement(ev, &batch, statement, view, evaluate_where(ev, statement->condition, view), false);
    ev->at.here = statement->range;
    batch.update.name = name_from_targets(ev, &batch.update);
    launch_batch(ev, &batch);
    if (!batch.scalars.assignments.count) return;
    Scalars scalars = {0};
    VEC_EACH (assignment, batch.scalars.assignments) VEC_PUSH(ev->arena, scalars, &assignment->value);
    resolve_scalars(ev, scalars);
    add_action(ev, batch.scalars);
}

void assign_field(Evaluator *ev, int field, const Value *value, const char *kernel_name) {
    AssignmentBatch batch = new_batch(ev, kernel_name);
    add_values(ev, &batch, ev->fields.items[field]->value, value, ev->program->fields.items[field].name);
    launch_batch(ev, &batch);
}

// Marks the value as taken before any later assignment. A field stays one that can be streamed.
static const Value *hold(Evaluator *ev, const Value *value) {
    spend(ev, 1);
    if (value->known == KNOWN_WHEN_COMPILING || value->kind == VALUE_STRING) return value;
    Value *held = value_new(ev, value->kind);
    *held = *value;
    if (value_is_leaf(value)) {
        held->formula = formula_defer(ev, (Deferred){.kind = DEFERRED_HELD}, value->formula, NO_NODE);
        return held;
    }
    held->items = ARENA_NEW(ev->arena, const Value *, value->count);
    for (int i = 0; i < value->count; i++) held->items[i] = hold(ev, value->items[i]);
    return held;
}

static void add_kernel_statement(Evaluator *ev, AssignmentBatch *batch, const AstStatement *statement,
                                 NameScope *scope, bool holds) {
    if (statement->kind == STATEMENT_ASSIGN) {
        const Value *condition = evaluate_where(ev, statement->condition, scope_view(scope));
        refuse_stale(ev, &batch->assigned, condition);
        add_statement(ev, batch, statement, scope_view(scope), condition, true);
        return;
    }
    if (statement->kind != STATEMENT_LET)
        fail_at(ev, statement->range,
                "a kernel holds only `let`s and assignments; choose with `?:`, or put this in a `proc`");
    VEC_EACH (item, statement->items) {
        const Value *value = evaluate(ev, item->value, scope_view(scope));
        refuse_stale(ev, &batch->assigned, value);
        name_formulas(ev, value, item->name);
        scope_bind(ev, scope, item->name, item->range, holds ? hold(ev, value) : value);
    }
}

void compile_kernel(Evaluator *ev, Closure *kernel) {
    const Definition *definition = kernel->definition;
    begin_statement(ev, definition->range);
    need_grid(ev, "a kernel");
    AssignmentBatch batch = new_batch(ev, definition->name->text);
    const Value *condition = evaluate_where(ev, definition->where, kernel->view);
    if (condition) batch.update.where = condition->formula;
    // Only what follows an assignment is checked, so the usual kernel, which ends in its only one, holds
    // nothing.
    bool holds = false;
    for (int i = 0; i + 1 < definition->body.count; i++)
        holds |= definition->body.items[i]->kind == STATEMENT_ASSIGN;
    NameScope *scope = scope_new(ev, kernel->view);
    VEC_EACH (statement, definition->body) add_kernel_statement(ev, &batch, *statement, scope, holds);
    ev->at.here = definition->range;
    launch_batch(ev, &batch);
}
