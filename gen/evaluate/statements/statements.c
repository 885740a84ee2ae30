// Blocks, loops, branches and calls, as instructions.
#include "gen/evaluate/statements/statements.h"

#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/values/expression.h"

static void land_all(Evaluator *ev, const JumpList *jumps) {
    VEC_EACH (jump, jumps->breaks) land_here(ev, *jump);
}

// Adds a jump to `jumps` that is taken if the condition has this truth. A reduction after an `and` or `or`
// is launched only if it is needed.
static void jump_if(Evaluator *ev, NodeId condition, bool truth, JumpList *jumps) {
    Node node = *formula_node(ev, condition);
    bool splits = op_table[node.op].op_class == CLASS_LOGIC && formula_summary(ev, condition).has_reduction;
    descend(ev);
    if (splits && node.op == OP_NOT) {
        jump_if(ev, node.operands[0], !truth, jumps);
    } else if (splits) {
        JumpList settled = {0};
        bool decisive = node.op == OP_OR;
        jump_if(ev, node.operands[0], decisive, decisive == truth ? jumps : &settled);
        jump_if(ev, node.operands[1], truth, jumps);
        land_all(ev, &settled);
    } else {
        NodeId stays = resolve_scalar(ev, truth ? formula_op(ev, OP_NOT, condition, NO_NODE) : condition);
        VEC_PUSH(ev->arena, jumps->breaks,
                 plan_add(ev, (Instruction){.kind = INSTRUCTION_BRANCH, .value = stays}));
    }
    ascend(ev);
}

static const Value *evaluate_condition(Evaluator *ev, const Expr *expr, View view) {
    const Value *condition = evaluate(ev, expr, view);
    value_as_truth(ev, condition, "a condition");
    if (condition->known == KNOWN_PER_CELL)
        fail(ev, "this condition differs from cell to cell; use `where` or `?:`, or reduce it, as in "
                 "`maximum(...) > 0`");
    return condition;
}

static void compile_if(Evaluator *ev, const Statement *statement, View view) {
    const Value *condition = evaluate_condition(ev, statement->condition, view);
    if (condition->known == KNOWN_WHEN_COMPILING) {
        compile_block(
            ev, value_as_whole(ev, condition, "a condition") ? statement->body : statement->otherwise, view);
        return;
    }
    JumpList if_false = {0};
    jump_if(ev, condition->formula, false, &if_false);
    compile_block(ev, statement->body, view);
    int past = statement->otherwise.count ? plan_add(ev, (Instruction){.kind = INSTRUCTION_JUMP}) : -1;
    land_all(ev, &if_false);
    compile_block(ev, statement->otherwise, view);
    if (past >= 0) land_here(ev, past);
}

static void compile_loop_body(Evaluator *ev, const Statement *statement, View view, JumpList *loop) {
    JumpList *outer = ev->at.loop;
    ev->at.loop = loop;
    compile_block(ev, statement->body, view);
    ev->at.loop = outer;
    ev->at.here = statement->range;
}

static void close_loop(Evaluator *ev, Landmark *loop, int jump) {
    loop->site = ev->program->instructions.items[jump].site;
    VEC_PUSH(ev->arena, ev->result->loops, loop);
    ev->landmark = loop->before;
}

static void compile_while(Evaluator *ev, const Statement *statement, View view) {
    int start = ev->program->instructions.count;
    const Value *condition = evaluate_condition(ev, statement->condition, view);
    JumpList loop = {0};
    if (condition->formula != graph_truth(&ev->formulas, true)) jump_if(ev, condition->formula, false, &loop);
    Landmark *landmark = landmark_add(ev, (Landmark){LANDMARK_LOOP, "while", statement->range, .ref = -1});
    compile_loop_body(ev, statement, view, &loop);
    close_loop(ev, landmark, plan_add(ev, (Instruction){.kind = INSTRUCTION_JUMP, .target = start}));
    land_all(ev, &loop);
}

static NodeId evaluate_count(Evaluator *ev, const Expr *expr, View view, const char *what) {
    return formula_whole(ev, value_as_scalar(ev, evaluate(ev, expr, view), what), what);
}

// `index` is the slot that counts up with each round, or -1.
static void compile_counted(Evaluator *ev, const Statement *statement, View view, NodeId count, int index) {
    int counter = slot_add(ev, "remaining");
    int start = plan_add(ev, (Instruction){.kind = INSTRUCTION_REPEAT, .ref = counter, .value = count});
    JumpList loop = {0};
    Landmark *landmark = landmark_add(
        ev, (Landmark){LANDMARK_LOOP, index < 0 ? "repeat" : "for", statement->range, .ref = counter});
    compile_loop_body(ev, statement, view, &loop);
    if (index >= 0)
        plan_assign(ev, index,
                    resolve_scalar(
                        ev, formula_op(ev, OP_ADD, formula_slot(ev, index), graph_real(&ev->formulas, 1))));
    int end =
        plan_add(ev, (Instruction){.kind = INSTRUCTION_END_REPEAT, .ref = counter, .target = start + 1});
    close_loop(ev, landmark, end);
    land_here(ev, start);
    land_all(ev, &loop);
    VEC_PUSH(ev->arena, ev->repeat_ends, (RepeatEnd){start, end, ev->at.call_depth});
}

static void compile_repeat(Evaluator *ev, const Statement *statement, View view) {
    compile_counted(ev, statement, view,
                    resolve_scalar(ev, evaluate_count(ev, statement->value, view, "a count")), -1);
}

static void compile_range_loop(Evaluator *ev, const Statement *statement, View view) {
    const Item *name = &statement->items.items[0];
    NodeId first = evaluate_count(ev, statement->value->left, view, "the start of a loop");
    NodeId last = evaluate_count(ev, statement->value->right, view, "the end of a loop");
    NodeId count = formula_op(ev, OP_SUB, last, formula_op(ev, OP_SUB, first, graph_real(&ev->formulas, 1)));
    resolve_scalars(ev, (Scalars){(NodeId *[]){&first, &count}, 2, 2});
    int index = slot_add(ev, name->name->text);
    plan_assign(ev, index, first);
    Scope *scope = scope_new(ev, view);
    scope_bind(ev, scope, name->name, name->range, value_leaf(ev, formula_slot(ev, index)));
    const Landmark *before = ev->landmark;
    landmark_add(ev, (Landmark){LANDMARK_SCALARS, name->name->text, name->range, .ref = index, .count = 1});
    compile_counted(ev, statement, scope_view(scope), count, index);
    ev->landmark = before;
}

static void compile_unrolled_loop(Evaluator *ev, const Statement *statement, View view) {
    const Item *name = &statement->items.items[0];
    const Value *values = evaluate(ev, statement->value, view);
    value_need_vector(ev, values, "what follows `in`");
    const Landmark *before = ev->landmark;
    values = bind_argument(ev, name, values);
    JumpList loop = {0};
    for (int i = 0, errors = ev->diagnostics.errors.count;
         i < values->count && errors == ev->diagnostics.errors.count; i++) {
        Scope *scope = scope_new(ev, view);
        scope_bind(ev, scope, name->name, name->range, values->items[i]);
        const Landmark *round =
            landmark_add(ev, (Landmark){LANDMARK_ROUND, "for", statement->range, .ref = i});
        compile_loop_body(ev, statement, scope_view(scope), &loop);
        ev->landmark = round->before;
    }
    ev->landmark = before;
    land_all(ev, &loop);
}

static Instruction moved_by(Instruction instruction, int distance) {
    if (instruction_jumps(instruction.kind)) instruction.target += distance;
    return instruction;
}

// It is compiled once, as if it were called from nowhere, and its launches are copied after that.
static void call_kernel(Evaluator *ev, Function *kernel) {
    Program *program = ev->program;
    if (kernel->is_broken) fail_quietly(ev);
    if (kernel->is_compiled) {
        int start = program->instructions.count;
        VEC_EACH (launch, kernel->launches)
            VEC_PUSH(ev->arena, program->instructions, moved_by(*launch, start));
        spend(ev, kernel->launches.count);
        return;
    }
    int first = program->instructions.count;
    EvaluatorPosition position = ev->at;
    ev->at.call = NULL;
    kernel->is_broken = true;
    compile_kernel(ev, kernel);
    kernel->is_broken = false;
    kernel->is_compiled = true;
    ev->at = position;
    for (int i = first; i < program->instructions.count; i++)
        VEC_PUSH(ev->arena, kernel->launches, moved_by(program->instructions.items[i], -first));
}

static Range block_span(Range start, Block block) {
    if (block.count) start.end = block.items[block.count - 1]->range.end;
    return start;
}

static const Landmark *inline_proc(Evaluator *ev, const Function *proc, const Expr *call, View view) {
    int mark = ev->in_use.count;
    JumpList *loop = ev->at.loop;
    const Definition *definition = proc->definition;
    const Landmark *entry = landmark_add(
        ev, (Landmark){LANDMARK_CALL, definition->name->text, call ? call->range : definition->range,
                       .text = block_span(definition->range, definition->body)});
    Scope *parameters = call ? enter_function(ev, proc, call, view, bind_argument) : NULL;
    ev->at.loop = NULL;
    compile_block(ev, definition->body, parameters ? scope_view(parameters) : proc->view);
    ev->at.loop = loop;
    if (call) leave_call(ev);
    ev->landmark = entry->before;
    pool_give_back(ev, mark);
    return entry;
}

static const Function *former_proc(const Evaluator *ev, const Function *proc) {
    const NameBinding *former = scope_find(scope_view(ev->former_procs), proc->definition->name);
    return former && former->value && former->value->kind == VALUE_FUNCTION ? former->value->function : proc;
}

// The plan jumps over this version of the call. Returns the jump that leaves it.
static int add_former_call(Evaluator *ev, const Function *proc, const Expr *call, View view) {
    int over = plan_add(ev, (Instruction){.kind = INSTRUCTION_JUMP});
    ev->takes_former_procs = true;
    inline_proc(ev, former_proc(ev, proc), call, view);
    ev->takes_former_procs = false;
    ev->at.here = call->range;
    int out = plan_add(ev, (Instruction){.kind = INSTRUCTION_JUMP});
    land_here(ev, over);
    return out;
}

static void call_proc(Evaluator *ev, const Function *proc, const Expr *call, View view) {
    bool is_shipped = proc->definition->range.source->is_library;
    if (!is_shipped || !call || call->range.source->is_library || ev->takes_former_procs) {
        inline_proc(ev, is_shipped && ev->takes_former_procs ? former_proc(ev, proc) : proc, call, view);
        return;
    }
    int number = ev->result->library_calls.count;
    VEC_PUSH(ev->arena, ev->result->library_calls, NULL);
    bool was_interrupted = ev->former_procs && number == ev->request->resumption.interrupted_call;
    int out = was_interrupted ? add_former_call(ev, proc, call, view) : -1;
    const Landmark *entry = inline_proc(ev, proc, call, view);
    ev->result->library_calls.items[number] = entry;
    if (was_interrupted) land_here(ev, out);
}

void compile_call(Evaluator *ev, Function *function, const Expr *call, View view) {
    if (function->definition->kind == DEFINES_PROC) {
        call_proc(ev, function, call, view);
    } else {
        if (call && call->items.count)
            fail_at(ev, call->range,
                    "a kernel takes no arguments; it reads params, and a `proc` takes arguments");
        call_kernel(ev, function);
    }
    if (function->is_step) plan_add(ev, (Instruction){.kind = INSTRUCTION_STEP});
}

static bool is_action(const Value *value) {
    return value->kind == VALUE_FUNCTION && (value->function->definition->kind == DEFINES_PROC ||
                                             value->function->definition->kind == DEFINES_KERNEL);
}

static void compile_call_statement(Evaluator *ev, const Expr *expr, View view) {
    if (expr->kind == EXPR_COMPARISON && expr->op == OPERATOR_EQUAL)
        fail_at(ev, expr->focus, "this compares and does nothing else; to assign, write `=`");
    const Value *callee = evaluate(ev, expr->kind == EXPR_CALL ? expr->left : expr, view);
    if (!is_action(callee))
        fail_at(ev, expr->range,
                "this works out a value and does nothing with it; only a kernel or a proc is called as a "
                "statement");
    if (expr->kind != EXPR_CALL) fail(ev, "to call it, write `%s()`", range_text(ev->arena, expr->range));
    compile_call(ev, callee->function, expr, view);
}

static void declare_locals(Evaluator *ev, Scope *scope, const Statement *statement) {
    VEC_EACH (item, statement->items) {
        const Value *value = evaluate(ev, item->value, scope_view(scope));
        if (statement->kind == STATEMENT_VAR)
            value = store_variable(ev, item, value);
        else if (value->kind == VALUE_STRING)
            value = bind_argument(ev, item, value);
        else if (value->known == KNOWN_WHEN_RUNNING)
            fail_at(ev, item->range,
                    "%s is a scalar, and a `let` would work it out again at each use; write `var %s` to work "
                    "it out now",
                    item->name->quoted, item->name->text);
        name_formulas(ev, value, item->name);
        scope_bind(ev, scope, item->name, item->range, value);
    }
}

static void compile_break(Evaluator *ev) {
    if (!ev->at.loop) fail(ev, "`break` is not inside a loop%s", ev->at.call ? " of this proc" : "");
    VEC_PUSH(ev->arena, ev->at.loop->breaks, plan_add(ev, (Instruction){.kind = INSTRUCTION_JUMP}));
}

static void compile_statement(Evaluator *ev, void *data) {
    const Statement *statement = ((ScopedStatement *)data)->statement;
    Scope *scope = ((ScopedStatement *)data)->scope;
    View view = scope_view(scope);
    begin_statement(ev, statement->range);
    // A library's text may come with a checkpoint, and that from anyone.
    if (statement->range.source->is_library &&
        (statement->kind == STATEMENT_WRITE || statement->kind == STATEMENT_RECORD))
        fail(ev, "a library may not write files");
    switch (statement->kind) {
    case STATEMENT_CONST: declare_constants(ev, scope, statement); return;
    case STATEMENT_LET:
    case STATEMENT_VAR: declare_locals(ev, scope, statement); return;
    case STATEMENT_FIELD: declare_fields(ev, scope, statement); return;
    case STATEMENT_CALL: compile_call_statement(ev, statement->value, view); return;
    case STATEMENT_ASSIGN: compile_assignment(ev, statement, view); return;
    case STATEMENT_REPEAT: compile_repeat(ev, statement, view); return;
    case STATEMENT_FOR:
        (statement->value->kind == EXPR_RANGE ? compile_range_loop : compile_unrolled_loop)(ev, statement,
                                                                                            view);
        return;
    case STATEMENT_WHILE: compile_while(ev, statement, view); return;
    case STATEMENT_IF: compile_if(ev, statement, view); return;
    case STATEMENT_BREAK: compile_break(ev); return;
    case STATEMENT_PRINT: compile_print(ev, statement, view); return;
    case STATEMENT_EXPECT: compile_expect(ev, statement, view); return;
    case STATEMENT_WRITE: compile_write(ev, statement, view); return;
    case STATEMENT_RECORD: compile_record(ev, statement, view); return;
    case STATEMENT_RETURN:
        fail(ev, "only a function has a `return`; a proc hands results back in the vars that it is given");
    case STATEMENT_DEFINITION:
        if (statement->definition->kind == DEFINES_KERNEL) break;
        declare_function(ev, scope, statement->definition);
        return;
    default: break;
    }
    fail(ev, "this declaration belongs at the top level%s",
         statement->kind == STATEMENT_PARAM ? "; here, use `var`" : "");
}

void compile_block(Evaluator *ev, Block block, View outer) {
    Scope *scope = scope_new(ev, outer);
    int mark = ev->in_use.count;
    const Landmark *before = ev->landmark;
    descend(ev);
    VEC_EACH (statement, block) {
        ScopedStatement pending = {*statement, scope};
        // In an inlined proc the first error ends the call, as the rest would be reported at the same place.
        if (ev->at.call)
            compile_statement(ev, &pending);
        else if (!attempt(ev, compile_statement, &pending))
            scope_declare_broken(ev, scope, *statement);
    }
    ascend(ev);
    ev->landmark = before;
    pool_give_back(ev, mark);
}
