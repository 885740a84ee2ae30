// Finds lowering's mistakes before a device's compiler does, and those that no such compiler would.
#include "gen/lower/common/tree.h"

typedef struct {
    Arena *arena;
    const char *fault;
    bool some_threads_left;
} TreeChecker;

static void fail(TreeChecker *checker, const char *fault, const char *name) {
    if (!checker->fault) checker->fault = arena_format(checker->arena, "%s%s", fault, name ? name : "");
}

// Returns whether the value may differ between the threads of a work-group.
static bool check_expr(TreeChecker *checker, const Expr *expr, bool divergent) {
    if (!expr) return false;
    if (expr->kind == EXPR_VARIABLE && !expr->in_scope)
        fail(checker, "a variable is out of scope: ", expr->name);
    bool is_call = expr->kind == EXPR_CALL;
    if (is_call && expr->call == CALL_LANE_SHIFT && (divergent || checker->some_threads_left))
        fail(checker, "not every thread reaches a lane shift", NULL);
    bool varies = expr->divergent || (is_call && (expr->call == CALL_THREAD || expr->call == CALL_READ));
    for (int i = 0; i < expr->count; i++) varies |= check_expr(checker, expr->arguments[i], divergent);
    return varies;
}

static void check_block(TreeChecker *checker, const StatementList *block, bool divergent);

static void check_statement(TreeChecker *checker, const Statement *statement, bool divergent) {
    bool varies = check_expr(checker, statement->value, divergent);
    varies |= check_expr(checker, statement->limit, divergent);
    Expr *variable = statement->variable;
    if (statement->kind == STATEMENT_ASSIGN) {
        check_expr(checker, variable, divergent);
        if (variable->type.form != statement->value->type.form)
            fail(checker, "types differ in ", variable->name);
    } else if (variable) {
        variable->in_scope = true;
        variable->divergent = varies || variable->assigned;
    }
    if (statement->kind == STATEMENT_RETURN) checker->some_threads_left |= divergent;
    if (statement->kind == STATEMENT_BARRIER && (divergent || checker->some_threads_left))
        fail(checker, "not every thread reaches a barrier", NULL);
    check_block(checker, &statement->body, divergent || varies);
    check_block(checker, &statement->otherwise, divergent || varies);
    if (statement->kind == STATEMENT_FOR && variable) variable->in_scope = false;
}

static void check_block(TreeChecker *checker, const StatementList *block, bool divergent) {
    VEC_EACH (statement, *block) check_statement(checker, *statement, divergent);
    VEC_EACH (statement, *block)
        if ((*statement)->variable && (*statement)->kind != STATEMENT_ASSIGN)
            (*statement)->variable->in_scope = false;
}

const char *tree_check(Arena *arena, const Function *function) {
    TreeChecker checker = {.arena = arena};
    VEC_EACH (parameter, function->parameters) parameter->variable->in_scope = true;
    for (int axis = 0; axis < MAX_AXES && function->low[axis]; axis++)
        function->low[axis]->in_scope = function->high[axis]->in_scope = true;
    check_block(&checker, &function->body, false);
    return checker.fault;
}
