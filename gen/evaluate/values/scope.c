// Declares and finds names. A scope only grows, so a view of it stays true.
#include "gen/evaluate/values/scope.h"

#include "gen/evaluate/builtins/builtins.h"

enum { FEW_BINDINGS = 12 };

NameScope *scope_new(Evaluator *ev, View outer) {
    NameScope *scope = ARENA_NEW(ev->arena, NameScope, 1);
    scope->outer = outer;
    return scope;
}

View scope_view(NameScope *scope) {
    return (View){scope, scope->bindings.count};
}

// Returns 1 + the number of the name's last binding, or 0.
static int last_binding(const NameScope *scope, const Name *name) {
    if (scope->index) return node_map_get(scope->index, name->id);
    int found = scope->bindings.count;
    while (found && scope->bindings.items[found - 1].name != name) found--;
    return found;
}

static void add(Evaluator *ev, NameScope *scope, NameBinding binding) {
    binding.hidden = last_binding(scope, binding.name);
    if (!scope->bindings.items) { // most scopes hold one or two names
        scope->bindings.items = ARENA_NEW(ev->arena, NameBinding, 2);
        scope->bindings.capacity = 2;
    }
    VEC_PUSH(ev->arena, scope->bindings, binding);
    if (scope->bindings.count <= FEW_BINDINGS) return;
    int first = scope->index ? scope->bindings.count - 1 : 0;
    if (!scope->index) scope->index = ARENA_NEW(ev->arena, NodeMap, 1);
    scope->index->arena = ev->arena;
    for (int i = first; i < scope->bindings.count; i++)
        node_map_set(scope->index, scope->bindings.items[i].name->id, i + 1);
}

static const NameBinding *scope_own(const NameScope *scope, const Name *name) {
    int found = last_binding(scope, name);
    return found && !scope->bindings.items[found - 1].imported ? &scope->bindings.items[found - 1] : NULL;
}

void scope_declare(Evaluator *ev, NameScope *scope, NameBinding binding) {
    const NameBinding *earlier = scope_own(scope, binding.name);
    if (earlier)
        fail_at(ev, binding.range, "%s is already declared, on line %d", binding.name->quoted,
                range_line_column(earlier->range).line);
    if (scope->is_file) refuse_grid_name(ev, binding.name, binding.range);
    add(ev, scope, binding);
}

void scope_bind(Evaluator *ev, NameScope *scope, const Name *name, Range range, const Value *value) {
    scope_declare(ev, scope, (NameBinding){.name = name, .range = range, .value = value});
}

void scope_import(Evaluator *ev, NameScope *scope, const NameScope *library) {
    spend(ev, library->bindings.count);
    VEC_EACH (binding, library->bindings) {
        if (binding->imported || scope_own(scope, binding->name)) continue;
        NameBinding copy = *binding;
        copy.imported = true;
        add(ev, scope, copy);
    }
}

static void declare_broken(Evaluator *ev, NameScope *scope, const Name *name, Range range) {
    if (!scope_own(scope, name)) add(ev, scope, (NameBinding){.name = name, .range = range});
}

void scope_declare_broken(Evaluator *ev, NameScope *scope, const AstStatement *statement) {
    AstStatementKind kind = statement->kind;
    if (kind == STATEMENT_CONST || kind == STATEMENT_PARAM || kind == STATEMENT_LET || kind == STATEMENT_VAR)
        VEC_EACH (item, statement->items) declare_broken(ev, scope, item->name, item->range);
    VEC_EACH (field, statement->fields) declare_broken(ev, scope, (*field)->name, (*field)->range);
    if (statement->definition)
        declare_broken(ev, scope, statement->definition->name, statement->definition->range);
}

const NameBinding *scope_find(View view, const Name *name) {
    for (; view.scope; view = view.scope->outer) {
        int found = last_binding(view.scope, name);
        while (found > view.visible) found = view.scope->bindings.items[found - 1].hidden;
        if (found) return &view.scope->bindings.items[found - 1];
    }
    return NULL;
}

void scope_suggest(View view, Suggestion *suggestion) {
    for (; view.scope; view = view.scope->outer)
        for (int i = 0; i < view.visible; i++)
            spelling_consider(suggestion, view.scope->bindings.items[i].name->text);
}
