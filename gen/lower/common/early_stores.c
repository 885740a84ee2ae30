// C compilers leave stores where they are written. With all of them at the end, a long kernel would hold
// every result until then, and run out of registers.
#include "gen/lower/common/tree.h"

static bool is_store(const Statement *statement) {
    if (statement->kind != STATEMENT_DO) return false;
    Intrinsic call = statement->value->call;
    return call == CALL_STORE || call == CALL_NONTEMPORAL || call == CALL_NONTEMPORAL_UNALIGNED ||
           call == CALL_PREFETCH_TO_WRITE;
}

static bool reads_memory(const Expr *expr) {
    bool reads = expr->type.form == FORM_POINTER;
    for (int i = 0; i < expr->count; i++) reads |= reads_memory(expr->arguments[i]);
    return reads;
}

static bool mentions(const Expr *expr, const Expr *variable) {
    bool found = expr == variable;
    for (int i = 0; i < expr->count; i++) found |= mentions(expr->arguments[i], variable);
    return found;
}

// A kernel's stores all go to different places, so their own order is free.
static bool may_pass(const Statement *store, const Statement *earlier) {
    return is_store(earlier) || (earlier->kind == STATEMENT_LET && !reads_memory(earlier->value) &&
                                 !mentions(store->value, earlier->variable));
}

void tree_store_early(StatementList *block) {
    for (int i = 0; i < block->count; i++) {
        Statement *statement = block->items[i];
        tree_store_early(&statement->body);
        tree_store_early(&statement->otherwise);
        if (!is_store(statement) || statement->value->call == CALL_PREFETCH_TO_WRITE) continue;
        int place = i;
        for (; place > 0 && may_pass(statement, block->items[place - 1]); place--)
            block->items[place] = block->items[place - 1];
        block->items[place] = statement;
    }
}
