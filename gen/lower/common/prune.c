// Lowering declares freely; this drops what was never used, so that generated code is short and free of
// warnings.
#include "gen/lower/common/tree.h"

// These return whether they marked anything new.
static bool mark_expr(Expr *expr) {
    if (!expr) return false;
    bool grew = expr->kind == EXPR_VARIABLE && !expr->needed;
    expr->needed = true;
    for (int i = 0; i < expr->count; i++) grew |= mark_expr(expr->arguments[i]);
    return grew;
}

static bool is_kept(const Statement *statement);

static bool has_work(const StatementList *block) {
    VEC_EACH (statement, *block)
        if ((*statement)->kind != STATEMENT_COMMENT && is_kept(*statement)) return true;
    return false;
}

static bool is_kept(const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_LET:
    case STATEMENT_ASSIGN:
    case STATEMENT_ARRAY: return statement->variable->needed;
    case STATEMENT_IF:
    case STATEMENT_FOR: return has_work(&statement->body) || has_work(&statement->otherwise);
    default: return true;
    }
}

static bool mark_block(const StatementList *block) {
    bool grew = false;
    for (int i = block->count - 1; i >= 0; i--) {
        const Statement *statement = block->items[i];
        grew |= mark_block(&statement->body);
        grew |= mark_block(&statement->otherwise);
        if (!is_kept(statement)) continue;
        grew |= mark_expr(statement->value);
        grew |= mark_expr(statement->limit);
        grew |= mark_expr(statement->step);
    }
    return grew;
}

// Variables have distinct names, so a branch on a constant can join the block around it.
static void append_settled(Arena *arena, StatementList *settled, const StatementList *block) {
    VEC_EACH (item, *block) {
        Statement *statement = *item;
        if (statement->kind == STATEMENT_IF && statement->value->kind == EXPR_CONSTANT) {
            append_settled(arena, settled,
                           statement->value->number != 0 ? &statement->body : &statement->otherwise);
            continue;
        }
        StatementList body = {0}, otherwise = {0};
        append_settled(arena, &body, &statement->body);
        append_settled(arena, &otherwise, &statement->otherwise);
        statement->body = body;
        statement->otherwise = otherwise;
        VEC_PUSH(arena, *settled, statement);
    }
}

static void sweep(StatementList *block) {
    int kept = 0;
    VEC_EACH (statement, *block) {
        if (!is_kept(*statement)) continue;
        sweep(&(*statement)->body);
        sweep(&(*statement)->otherwise);
        block->items[kept++] = *statement;
    }
    block->count = kept;
}

void tree_prune(Arena *arena, Function *function) {
    StatementList settled = {0};
    append_settled(arena, &settled, &function->body);
    function->body = settled;
    while (mark_block(&function->body)) continue;
    sweep(&function->body);
    int kept = 0;
    VEC_EACH (parameter, function->parameters)
        if (parameter->variable->needed) function->parameters.items[kept++] = *parameter;
    function->parameters.count = kept;
}
