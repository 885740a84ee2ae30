// Operations that go through vectors component by component.
#include "gen/evaluate/values/value.h"

enum { MOST_MAPPED = 3 };

static void need_same_shape(Evaluator *ev, const Value *a, const Value *b) {
    bool same = a->kind == b->kind && a->count == b->count;
    for (int i = 0; same && a->kind == VALUE_RECORD && i < a->count; i++)
        same = a->members[i] == b->members[i];
    if (!same) fail(ev, "the shapes differ: %s and %s", value_describe(ev, a), value_describe(ev, b));
}

static const Value *map_groups(Evaluator *ev, const Value *const values[], int count, bool records_too,
                               LeafFunction *apply, const void *data) {
    spend(ev, 1);
    const Value *group = NULL;
    bool is_group[MOST_MAPPED];
    for (int k = 0; k < count; k++) {
        is_group[k] = values[k]->kind == VALUE_VECTOR || (records_too && values[k]->kind == VALUE_RECORD);
        if (is_group[k] && group) need_same_shape(ev, group, values[k]);
        if (is_group[k]) group = values[k];
    }
    if (!group) return apply(ev, values, data);
    const Value **items = ARENA_NEW(ev->arena, const Value *, group->count);
    for (int i = 0; i < group->count; i++) {
        const Value *parts[MOST_MAPPED];
        for (int k = 0; k < count; k++) parts[k] = is_group[k] ? values[k]->items[i] : values[k];
        items[i] = map_groups(ev, parts, count, records_too, apply, data);
    }
    return value_group(ev, items, group->members, group->count);
}

const Value *value_map(Evaluator *ev, const Value *const values[], int count, LeafFunction *apply,
                       const void *data) {
    return map_groups(ev, values, count, false, apply, data);
}

static NodeId operand_of(Evaluator *ev, Op op, const Value *leaf) {
    if (op_table[op].op_class == CLASS_LOGIC)
        return value_as_truth(ev, leaf,
                              op == OP_NOT   ? "the operand of `not`"
                              : op == OP_AND ? "each side of `and`"
                                             : "each side of `or`");
    if (leaf->kind == VALUE_FUNCTION || leaf->kind == VALUE_BUILTIN)
        fail(ev, "an operand here is %s, not a number; call it with `(...)`", value_describe(ev, leaf));
    return value_as_number(ev, leaf, "each operand");
}

static const Value *apply_to_leaves(Evaluator *ev, const Value *const leaves[], const void *data) {
    Op op = *(const Op *)data;
    NodeId a = operand_of(ev, op, leaves[0]);
    NodeId b = op_table[op].operands == 2 ? operand_of(ev, op, leaves[1]) : NO_NODE;
    if (op == OP_MUL && (formula_is(ev, a, 0) || formula_is(ev, b, 0))) return value_whole(ev, 0); // even NaN
    return value_leaf(ev, formula_op(ev, op, a, b));
}

const Value *value_apply(Evaluator *ev, Op op, const Value *a, const Value *b) {
    return value_map(ev, (const Value *[]){a, b}, b ? 2 : 1, apply_to_leaves, &op);
}

static const Value *select_leaves(Evaluator *ev, const Value *const leaves[], const void *data) {
    (void)data;
    NodeId condition = value_as_truth(ev, leaves[0], "the condition of `?:`");
    bool truths = leaves[1]->kind == VALUE_TRUTH && leaves[2]->kind == VALUE_TRUTH;
    const char *what = "each branch of a `?:` whose condition is no constant";
    NodeId yes = truths ? leaves[1]->formula : value_as_number(ev, leaves[1], what);
    NodeId no = truths ? leaves[2]->formula : value_as_number(ev, leaves[2], what);
    return value_leaf(ev, graph_op(&ev->formulas, OP_SELECT, condition, yes, no));
}

const Value *value_select(Evaluator *ev, const Value *condition, const Value *yes, const Value *no) {
    bool records = yes->kind == VALUE_RECORD && no->kind == VALUE_RECORD;
    return map_groups(ev, (const Value *[]){condition, yes, no}, 3, records, select_leaves, NULL);
}

static const Value *wrap_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    if (!value_is_leaf(leaves[0]))
        fail(ev, "this needs a number or a vector of them, but has %s", value_describe(ev, leaves[0]));
    return value_leaf(ev, formula_wrap(ev, *(const Deferred *)data, leaves[0]->formula));
}

const Value *value_wrap(Evaluator *ev, const Value *value, Deferred deferred) {
    return map_groups(ev, &value, 1, true, wrap_leaf, &deferred);
}

static bool spread(Evaluator *ev, ValueList *leaves, const Value *value, const Value *target) {
    spend(ev, 1);
    if (value_is_leaf(target)) {
        VEC_PUSH(ev->arena, *leaves, value);
        return value_is_leaf(value);
    }
    if (!value_is_leaf(value) && (value->kind != VALUE_VECTOR || value->count != target->count)) return false;
    for (int i = 0; i < target->count; i++)
        if (!spread(ev, leaves, value_is_leaf(value) ? value : value->items[i], target->items[i]))
            return false;
    return true;
}

ValueList value_spread_over(Evaluator *ev, const Value *value, const Value *target, const char *target_name) {
    ValueList leaves = {0};
    if (!spread(ev, &leaves, value, target))
        fail(ev, "`%s` is %s, but this value is %s", target_name, value_describe(ev, target),
             value_describe(ev, value));
    return leaves;
}
