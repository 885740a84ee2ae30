// Scopes: which name means what, where.
#pragma once

#include "gen/evaluate/values/value.h"

// A top-level `let`. Its value is kept unless it depends on a rule or an initialiser around its use.
typedef struct {
    const AstExpr *expr;
    View view;
    const Value *value;
    bool needs_context;
    int context; // the one that `value` belongs to, if it needs one
} Let;

// A binding has neither a value nor a let if its declaration failed.
typedef struct {
    const Name *name;
    Range range;
    const Value *value;
    Let *let;
    bool imported;   // by `use`
    bool is_default; // a parameter that the call left out
    int hidden;      // 1 + the number of the scope's earlier binding of this name, or 0
} NameBinding;

struct NameScope {
    View outer;
    bool is_file;
    VEC(NameBinding) bindings;
    NodeMap *index; // from a name's id to 1 + its last binding's number, once there are many
};

// This hands a statement to the work of `attempt`.
typedef struct {
    const AstStatement *statement;
    NameScope *scope;
} ScopedStatement;

NameScope *scope_new(Evaluator *ev, View outer);
View scope_view(NameScope *scope);

// Fails if the scope has declared the name already.
void scope_declare(Evaluator *ev, NameScope *scope, NameBinding binding);
void scope_bind(Evaluator *ev, NameScope *scope, const Name *name, Range range, const Value *value);
// Brings in the library's own names.
void scope_import(Evaluator *ev, NameScope *scope, const NameScope *library);
// After a failure: gives the statement's names a binding whose use fails without another message.
void scope_declare_broken(Evaluator *ev, NameScope *scope, const AstStatement *statement);

// Returns NULL if there is none.
const NameBinding *scope_find(View view, const Name *name);
void scope_suggest(View view, Suggestion *suggestion);
