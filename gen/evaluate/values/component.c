// Picks a vector's component: by a constant, or from a table by a scalar.
#include "gen/evaluate/values/expression.h"

#include <string.h>

static int intern_table(Evaluator *ev, Table table) {
    Program *program = ev->program;
    spend(ev, program->tables.count / 8);
    for (int i = 0; i < program->tables.count; i++) {
        const Table *other = &program->tables.items[i];
        if (other->count == table.count &&
            !memcmp(other->entries, table.entries, sizeof(double) * (size_t)table.count))
            return i;
    }
    VEC_PUSH(ev->arena, program->tables, table);
    return program->tables.count - 1;
}

static const Value *look_up_leaf(Evaluator *ev, const Value **rows, int count, NodeId index) {
    double *entries = ARENA_NEW(ev->arena, double, count);
    bool truths = true;
    for (int i = 0; i < count; i++) {
        entries[i] = value_as_constant(ev, rows[i], "each entry of a table").value;
        truths &= rows[i]->kind == VALUE_TRUTH;
    }
    NodeId entry = formula_checked(ev, OP_TABLE, intern_table(ev, (Table){entries, count}), index);
    return value_leaf(ev, truths ? formula_op(ev, OP_NE, entry, graph_real(&ev->formulas, 0)) : entry);
}

// Rows that are vectors or records become a table for each column.
static const Value *look_up(Evaluator *ev, const Value **rows, int count, NodeId index) {
    spend(ev, 1 + count / 8);
    const Value *first = rows[0];
    if (first->kind != VALUE_VECTOR && first->kind != VALUE_RECORD)
        return look_up_leaf(ev, rows, count, index);
    const Value **items = ARENA_NEW(ev->arena, const Value *, first->count);
    const Value **column = ARENA_NEW(ev->arena, const Value *, count);
    for (int k = 0; k < first->count; k++) {
        for (int i = 0; i < count; i++) {
            if (rows[i]->kind != first->kind || rows[i]->count != first->count ||
                (first->members && rows[i]->members[k] != first->members[k]))
                fail(ev, "the rows of a table must all have one shape");
            column[i] = rows[i]->items[k];
        }
        items[k] = look_up(ev, column, count, index);
    }
    return value_group(ev, items, first->members, first->count);
}

const Value *pick_component(Evaluator *ev, const Value *vector, const Value *index) {
    if (!vector->count) fail(ev, "an empty vector has no components");
    if (index->known == KNOWN_WHEN_RUNNING && value_is_leaf(index)) {
        if (vector->known != KNOWN_WHEN_COMPILING)
            fail(ev,
                 "an index must be a constant, but this is known only when running; only a constant vector "
                 "takes such an index. A `for` over `range(n)` is unrolled, and gives constants");
        return look_up(ev, vector->items, vector->count, value_as_number(ev, index, "an index"));
    }
    int64_t i = value_as_whole(ev, index, "an index");
    if (i < 0 || i >= vector->count)
        fail(ev, "there is no component %lld: this vector's are 0 to %d", (long long)i, vector->count - 1);
    return vector->items[i];
}
