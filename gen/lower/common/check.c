// Finds lowering's mistakes before a device's compiler does, and those that no such compiler would.
#include "gen/lower/common/tree.h"

// Which threads of a work-group run a statement.
typedef enum { ALL_THREADS, WHOLE_WARPS, SOME_THREADS } Company;

typedef struct {
    Arena *arena;
    const char *fault;
    bool some_threads_left;
} TreeChecker;

static void fail(TreeChecker *checker, const char *fault, const char *name) {
    if (!checker->fault) checker->fault = arena_format(checker->arena, "%s%s", fault, name ? name : "");
}

// Returns whether the value may differ between the threads of a work-group.
static bool check_expr(TreeChecker *checker, const Expr *expr, Company company) {
    if (!expr) return false;
    if (expr->kind == EXPR_VARIABLE && !expr->in_scope)
        fail(checker, "a variable is out of scope: ", expr->name);
    bool is_call = expr->kind == EXPR_CALL;
    if (is_call && expr->call >= CALL_WARP_WIDE && expr->call <= CALL_LANE_SHIFT &&
        (company == SOME_THREADS || checker->some_threads_left))
        fail(checker, "not every thread of a warp reaches a call that needs them all", NULL);
    bool varies =
        expr->divergent ||
        (is_call && (expr->call == CALL_THREAD || expr->call == CALL_READ || expr->call == CALL_READ_WORD));
    for (int i = 0; i < expr->count; i++) varies |= check_expr(checker, expr->arguments[i], company);
    return varies;
}

static void check_block(TreeChecker *checker, const StatementList *block, Company company);

static void check_statement(TreeChecker *checker, const Statement *statement, Company company) {
    bool varies = check_expr(checker, statement->value, company);
    varies |= check_expr(checker, statement->limit, company);
    Expr *variable = statement->variable;
    if (statement->kind == STATEMENT_ASSIGN) {
        check_expr(checker, variable, company);
        if (variable->type.form != statement->value->type.form)
            fail(checker, "types differ in ", variable->name);
    } else if (variable) {
        variable->in_scope = true;
        variable->divergent = varies || variable->assigned;
    }
    if (statement->kind == STATEMENT_RETURN) checker->some_threads_left |= company != ALL_THREADS;
    if (statement->kind == STATEMENT_BARRIER && (company != ALL_THREADS || checker->some_threads_left))
        fail(checker, "not every thread reaches a barrier", NULL);
    if (varies && company != SOME_THREADS) company = statement->warps_agree ? WHOLE_WARPS : SOME_THREADS;
    check_block(checker, &statement->body, company);
    check_block(checker, &statement->otherwise, company);
    if (statement->kind == STATEMENT_FOR && variable) variable->in_scope = false;
}

static void check_block(TreeChecker *checker, const StatementList *block, Company company) {
    VEC_EACH (statement, *block) check_statement(checker, *statement, company);
    VEC_EACH (statement, *block)
        if ((*statement)->variable && (*statement)->kind != STATEMENT_ASSIGN)
            (*statement)->variable->in_scope = false;
}

const char *tree_check(Arena *arena, const Function *function) {
    TreeChecker checker = {.arena = arena};
    VEC_EACH (parameter, function->parameters) parameter->variable->in_scope = true;
    for (int axis = 0; axis < MAX_AXES && function->low[axis]; axis++)
        function->low[axis]->in_scope = function->high[axis]->in_scope = true;
    check_block(&checker, &function->body, ALL_THREADS);
    return checker.fault;
}
